package natsio

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// SinkBucket is the name of the key-value bucket in which sinks keep their state.
const SinkBucket = "CEPD_SINKS"

// removalMarkLife is how long the bucket keeps the mark of a removed key.
const removalMarkLife = time.Minute

// SinkStore holds one sink's state, which it does not look into: a ledger, and a set of alerts.
type SinkStore struct {
	conn   *Conn
	bucket jetstream.KeyValue
	sink   string
}

// OpenSinkStore creates the bucket if need be, with as many replicas as the records have. The name is one subject token.
func (r *Records) OpenSinkStore(ctx context.Context, sink string) (*SinkStore, error) {
	stream, err := r.conn.stream(ctx, RecordStream)
	if err != nil {
		return nil, err
	}
	bucket, err := r.conn.keyValue(ctx, jetstream.KeyValueConfig{
		Bucket: SinkBucket, Description: "How far the sinks of cepd have come",
		Replicas: stream.CachedInfo().Config.Replicas, LimitMarkerTTL: removalMarkLife,
	})
	if err != nil {
		return nil, err
	}
	return &SinkStore{conn: r.conn, bucket: bucket, sink: sink}, nil
}

func (s *SinkStore) ledgerKey() string { return s.sink + ".ledger" }

func (s *SinkStore) alertKey(name string) string { return s.sink + ".alert." + name }

// Ledger returns the ledger and its revision, which is 0 if there is none.
func (s *SinkStore) Ledger(ctx context.Context) (ledger []byte, revision uint64, err error) {
	entry, err := s.bucket.Get(ctx, s.ledgerKey())
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, 0, nil
	}
	if err != nil {
		return nil, 0, fmt.Errorf("read %s: %w", s.ledgerKey(), err)
	}
	return entry.Value(), entry.Revision(), nil
}

// SaveLedger replaces the ledger of the given revision, and returns the new one. It fails if another is stored.
func (s *SinkStore) SaveLedger(ctx context.Context, ledger []byte, revision uint64) (next uint64, err error) {
	if err := s.conn.Err(); err != nil {
		return 0, err
	}
	if revision == 0 {
		next, err = s.bucket.Create(ctx, s.ledgerKey(), ledger)
	} else {
		next, err = s.bucket.Update(ctx, s.ledgerKey(), ledger, revision)
	}
	if err != nil {
		return 0, fmt.Errorf("save %s: %w", s.ledgerKey(), err)
	}
	return next, nil
}

// Alerts returns all that are stored.
func (s *SinkStore) Alerts(ctx context.Context) (alerts [][]byte, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel() // which stops the watcher
	watcher, err := s.bucket.Watch(ctx, s.alertKey("*"), jetstream.IgnoreDeletes())
	if err != nil {
		return nil, fmt.Errorf("read alerts: %w", err)
	}
	for {
		select {
		case entry, open := <-watcher.Updates():
			if !open {
				return nil, errors.New("read alerts: the reading was cut off")
			}
			if entry == nil {
				return alerts, nil
			}
			alerts = append(alerts, entry.Value())
		case <-time.After(requestTimeout):
			return nil, errors.New("read alerts: NATS does not answer")
		}
	}
}

// SaveAlert stores an alert under a name of letters and digits.
func (s *SinkStore) SaveAlert(ctx context.Context, name string, alert []byte) error {
	if _, err := s.bucket.Put(ctx, s.alertKey(name), alert); err != nil {
		return fmt.Errorf("save an alert: %w", err)
	}
	return nil
}

// RemoveAlert forgets an alert.
func (s *SinkStore) RemoveAlert(ctx context.Context, name string) error {
	if err := s.bucket.Purge(ctx, s.alertKey(name), jetstream.PurgeTTL(removalMarkLife)); err != nil {
		return fmt.Errorf("remove an alert: %w", err)
	}
	return nil
}
