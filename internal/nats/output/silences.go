package output

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/stores"
)

// SilencesSubject has all silences as one value. They are kept in this stream so that their times are on the clock that
// stamps the records.
const SilencesSubject = commitPrefix + RecordStream + ".silences"

// Silences is the stored value of the silences at one moment.
type Silences struct {
	// Data is nil if there is none.
	Data []byte
	// Stored is when Data was stored, which tells it from any other. Read is when it was found to be the newest.
	Stored, Read time.Time

	sequence uint64
	created  time.Time
}

// Silences returns the newest value. It loads no data if that is still the known one, which may be zero.
func (r *Records) Silences(ctx context.Context, known Silences) (Silences, error) {
	stream, err := r.stream(ctx)
	if err != nil {
		return known, err
	}
	info := stream.CachedInfo()
	if !info.Created.Equal(known.created) || info.State.LastSeq < known.sequence {
		known = Silences{created: info.Created}
	}
	known.Read = info.TimeStamp
	msg, err := stream.GetMsg(ctx, known.sequence+1, jetstream.WithGetMsgSubject(SilencesSubject))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return known, nil
	}
	if err != nil {
		return known, fmt.Errorf("read %s: %w", SilencesSubject, err)
	}
	known.Data, known.Stored, known.sequence = msg.Data, msg.Time, msg.Sequence
	return known, nil
}

// SwapSilences replaces old, or fails with stores.ErrMoved.
func (r *Records) SwapSilences(ctx context.Context, old Silences, data []byte) error {
	_, err := r.conn.JetStream.PublishMsg(connection.PerRequest(ctx), replacement(SilencesSubject, data, old.sequence))
	if connection.IsWrongSequence(err) {
		return stores.ErrMoved
	}
	return connection.Explain(err)
}

// SilenceBytes returns how large the value of the silences may be.
func (r *Records) SilenceBytes() int { return min(r.conn.MaxPayload(), r.batchBytes()) }
