package output

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/queue"
)

const (
	// batchRecords leaves room for the commit in the 1,000 messages to a batch that a server takes by default.
	batchRecords = 999
	batchBytes   = 8 << 20
	// unbatchedRecords is how many records are sent one by one. A stream with one replica stages each atomic batch in
	// files of its own and syncs them, whatever its settings. That takes 4 to 40 ms on a disk that stores a plain
	// publish in 0.08 ms.
	unbatchedRecords = 32
	// labelHeader holds a record's label.
	labelHeader = "Cepd-Mark"
)

// Unit is one unit's [journal.Output].
type Unit struct {
	records *Records
	// subject is where the commits go.
	subject string
}

// Unit returns the output of a unit, whose name is one subject token.
func (r *Records) Unit(name string) Unit { return Unit{records: r, subject: commitPrefix + name} }

func (u Unit) String() string { return u.subject }

// Limits implements [journal.Output].
func (u Unit) Limits() journal.Limits {
	bytes := u.records.batchBytes()
	records := min(int(u.records.batchMessages.Load())-1, bytes/connection.HeaderRoom)
	return journal.Limits{
		BatchRecords: records, BatchBytes: bytes, CommitBytes: u.records.conn.MaxPayload(), Unbatched: unbatchedRecords,
		// Replicas apply a batch from their log, and again after a failure. A single server stores its messages one by one,
		// and stops at the first that does not fit its disk or the account's limit.
		Atomic: u.records.replicated.Load(),
	}
}

// LastCommit implements [journal.Output].
func (u Unit) LastCommit(ctx context.Context) ([]byte, uint64, error) {
	return u.records.last(connection.PerRequest(ctx), u.subject)
}

// WriteBatch implements [journal.Output].
func (u Unit) WriteBatch(ctx context.Context, fence uint64, records []journal.Labelled, commit []byte) (uint64, error) {
	// The server's limit may have been lowered since the batch was made. Labelled records may be stored ahead of their commit.
	for int64(len(records)) >= u.records.batchMessages.Load() && records[0].Label != "" {
		if _, err := u.WriteRecord(ctx, fence, records[0]); err != nil {
			return 0, err
		}
		records = records[1:]
	}
	messages := make([]*nats.Msg, 0, len(records)+1)
	for _, record := range records {
		messages = append(messages, u.message(record))
	}
	return u.publish(ctx, append(messages, replacement(u.subject, commit, fence))...)
}

// WriteRecord implements [journal.Output].
func (u Unit) WriteRecord(ctx context.Context, fence uint64, record journal.Labelled) (uint64, error) {
	msg := u.message(record)
	msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(fence, 10))
	msg.Header.Set(jetstream.ExpectedLastSubjSeqSubjHeader, u.subject)
	return u.publish(ctx, msg)
}

func (u Unit) message(record journal.Labelled) *nats.Msg {
	kind := record.Kind
	if record.Shadow {
		kind = shadowKind
	}
	limit := min(u.records.conn.MaxPayload()-connection.HeaderRoom, u.records.batchBytes())
	msg := &nats.Msg{Subject: outPrefix + string(kind) + "." + record.Name, Data: truncate(record.JSON, limit), Header: nats.Header{}}
	if record.Label != "" {
		msg.Header.Set(labelHeader, record.Label)
	}
	return msg
}

// publish stores the messages as one batch, and returns the sequence of the last.
func (u Unit) publish(ctx context.Context, messages ...*nats.Msg) (uint64, error) {
	c := u.records.conn
	if err := c.Err(); err != nil {
		return 0, err
	}
	ctx = connection.PerRequest(ctx)
	if len(messages) == 1 { // a batch costs the server far more
		ack, err := c.JetStream.PublishMsg(ctx, messages[0], jetstream.WithRetryAttempts(0))
		if err != nil {
			return 0, u.records.writeError(err)
		}
		return ack.Sequence, nil
	}
	// Waiting for the first message's reply would add a round trip; a refusal shows in the commit's reply too.
	ack, err := jetstreamext.PublishMsgBatch(ctx, c.JetStream, messages, jetstreamext.BatchFlowControl{AckTimeout: connection.RequestTimeout})
	if err != nil {
		return 0, u.records.writeError(err)
	}
	return ack.Sequence, nil
}

// writeError learns what it can from a refusal.
func (r *Records) writeError(err error) error {
	if connection.IsWrongSequence(err) {
		return fmt.Errorf("%w: %w", journal.ErrFenceMoved, err)
	}
	if most := connection.BatchLimit(err); most >= leastBatchMessages {
		r.batchMessages.Store(int64(most))
	}
	if connection.IsFull(err) {
		queue.Signal(r.refused)
		return fmt.Errorf("stream %s: %w", RecordStream, connection.Explain(err))
	}
	return connection.Explain(err)
}

// Labels implements [journal.Output].
func (u Unit) Labels(ctx context.Context, first, end uint64, visit func(label string)) error {
	return u.records.labels(ctx, strings.TrimPrefix(u.subject, commitPrefix), first, end, visit)
}

// replacement returns a message that replaces the one on its subject, provided that has the given sequence. It never expires.
func replacement(subject string, data []byte, sequence uint64) *nats.Msg {
	return &nats.Msg{Subject: subject, Data: data, Header: nats.Header{
		jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(sequence, 10)},
		jetstream.MsgRollup:                 {jetstream.MsgRollupSubject},
		jetstream.MsgTTLHeader:              {"never"},
	}}
}

// last returns the newest message on a subject and its sequence, which is 0 if there is none.
func (r *Records) last(ctx context.Context, subject string) (data []byte, sequence uint64, err error) {
	stream, err := r.stream(ctx)
	if err != nil {
		return nil, 0, err
	}
	msg, err := stream.GetLastMsgForSubject(ctx, subject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, 0, nil
	}
	if err != nil {
		return nil, 0, fmt.Errorf("read %s: %w", subject, err)
	}
	return msg.Data, msg.Sequence, nil
}
