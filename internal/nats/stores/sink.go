package stores

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/nats/connection"
)

// SinkBucket is the name of the key-value bucket in which sinks keep their state.
const SinkBucket = "CEPD_SINKS"

// removalMarkerTTL is how long the bucket keeps the marker of a removed key.
const removalMarkerTTL = time.Minute

// sinkHistory keeps a key's earlier values until a purge removes them. NATS does not write down what it drops at this limit,
// so after a crash such a value would be back once the purge's marker had expired, and an ended alert would fire for ever.
const sinkHistory = jetstream.KeyValueMaxHistory

// Sink holds one sink's state: its progress, and sets of named values.
type Sink struct {
	conn   *connection.Conn
	bucket jetstream.KeyValue
	sink   string
}

// OpenSink creates the bucket if it is missing. The sink's name is one subject token.
func OpenSink(ctx context.Context, c *connection.Conn, sink string, replicas int) (*Sink, error) {
	bucket, err := OpenKeyValue(ctx, c, Bucket{
		Name: SinkBucket, Description: "How far the sinks of cepd have come", Share: connection.SinkShare,
		history: sinkHistory, replicas: replicas, markerTTL: removalMarkerTTL,
	})
	return &Sink{conn: c, bucket: bucket, sink: sink}, err
}

func (s *Sink) progressKey() string { return s.sink + ".ledger" }

// SinkSet is one of a sink's sets of values.
type SinkSet string

// The sets: the alerts that the receiver has been told are firing, and what silences have done.
const (
	Alerts   SinkSet = "alert"
	Silenced SinkSet = "silenced"
)

func (s *Sink) key(set SinkSet, name string) string { return s.sink + "." + string(set) + "." + name }

// Progress returns the progress and its revision, which is 0 if there is none.
func (s *Sink) Progress(ctx context.Context) (progress []byte, revision uint64, err error) {
	entry, err := s.bucket.Get(ctx, s.progressKey())
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, 0, nil
	}
	if err != nil {
		return nil, 0, fmt.Errorf("read %s: %w", s.progressKey(), err)
	}
	return entry.Value(), entry.Revision(), nil
}

// SaveProgress replaces the progress of the given revision, and returns the next revision. It fails if another revision is stored.
func (s *Sink) SaveProgress(ctx context.Context, progress []byte, revision uint64) (next uint64, err error) {
	if err := s.conn.Err(); err != nil {
		return 0, err
	}
	if revision == 0 {
		next, err = create(ctx, s.conn, s.bucket, s.progressKey(), progress)
	} else {
		next, err = s.bucket.Update(ctx, s.progressKey(), progress, revision)
	}
	if err != nil {
		return 0, fmt.Errorf("save %s in %s: %w", s.progressKey(), SinkBucket, connection.Explain(err))
	}
	return next, nil
}

// Values returns the newest value of each name in a set.
func (s *Sink) Values(ctx context.Context, set SinkSet) (values [][]byte, err error) {
	const pull, operationHeader = 256, "KV-Operation"
	byKey := map[string][]byte{} // a value that changes during the reading comes again
	stream, err := s.conn.Stream(ctx, "KV_"+SinkBucket)
	if err == nil {
		newest := jetstream.ConsumerConfig{FilterSubject: "$KV." + SinkBucket + "." + s.key(set, "*"), DeliverPolicy: jetstream.DeliverLastPerSubjectPolicy}
		err = connection.ReadAll(ctx, stream, newest, pull, func(msg jetstream.Msg) error {
			byKey[msg.Subject()] = msg.Data()
			if msg.Headers().Get(operationHeader) != "" || msg.Headers().Get(jetstream.MarkerReasonHeader) != "" { // it was removed
				delete(byKey, msg.Subject())
			}
			return nil
		})
	}
	if err != nil {
		return nil, fmt.Errorf("read alerts: %w", err)
	}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		values = append(values, byKey[key])
	}
	return values, nil
}

// ErrTooLarge means that a value is over the server's max_payload.
var ErrTooLarge = nats.ErrMaxPayload

// Save stores a value under a name of letters and digits. It can fail with ErrTooLarge.
func (s *Sink) Save(ctx context.Context, set SinkSet, name string, value []byte) error {
	if _, err := s.bucket.Put(ctx, s.key(set, name), value); err != nil {
		return fmt.Errorf("save an alert in %s: %w", SinkBucket, connection.Explain(err))
	}
	return nil
}

// Remove forgets a value.
func (s *Sink) Remove(ctx context.Context, set SinkSet, name string) error {
	if err := s.bucket.Purge(ctx, s.key(set, name), jetstream.PurgeTTL(removalMarkerTTL)); err != nil {
		return fmt.Errorf("remove an alert: %w", err)
	}
	return nil
}
