package natsio

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A stream with one replica stages each atomic batch in files of its own and syncs them, whatever its settings.
// That takes 4 to 40 ms on a disk that stores a plain publish in 0.08. So a few records are sent loose: one by one,
// fenced on the last commit like a batch, each with a header that says what a commit after it would have said.
// Whoever moves the fence can then read how far they got.
const (
	looseRecords = 32
	markHeader   = "Cepd-Mark"
	markFormat   = "%s %d %d %d %d %d"
)

// storeLoose stores the next record of j's last step, however many tries it takes. The last commit must hold all of j's decisions.
func (c *committer) storeLoose(ctx context.Context, record *nats.Msg, j Journal) error {
	after := j.Mark
	after.Left--
	for {
		failure := c.sendLoose(ctx, record, after)
		if failure == nil {
			c.fault.Clear()
			return nil
		}
		if !isFenceError(failure) {
			if err := c.fault.Wait(ctx, failure); err != nil {
				return err
			}
		}
		if reached, err := c.settle(ctx, j); err != nil || reached.Left == after.Left {
			return err
		}
	}
}

func (c *committer) sendLoose(ctx context.Context, record *nats.Msg, after Mark) error {
	if err := c.records.conn.Err(); err != nil {
		return err
	}
	var stamp int64
	if !after.Stamp.IsZero() {
		stamp = after.Stamp.UnixNano()
	}
	record.Header = nats.Header{
		jetstream.ExpectedLastSubjSeqHeader:     {strconv.FormatUint(c.sequence, 10)},
		jetstream.ExpectedLastSubjSeqSubjHeader: {c.subject},
		markHeader:                              {fmt.Sprintf(markFormat, c.unit, after.Decided, after.Messages, after.Position, stamp, after.Left)},
	}
	sequence, err := c.records.conn.publishAtomically(ctx, []*nats.Msg{record})
	if err == nil {
		c.noteStored(sequence)
	}
	return err
}

// settle moves the fence, so that a record which is still on its way is refused, and returns how far the records got.
func (c *committer) settle(ctx context.Context, j Journal) (Mark, error) {
	if err := c.store(ctx, nil, commit{Journal: j, LooseAfter: c.sequence}); err != nil {
		return Mark{}, err
	}
	for {
		reached, err := c.countLoose(ctx)
		if err == nil {
			c.fault.Clear()
			return reached, nil
		}
		if err := c.fault.Wait(ctx, err); err != nil {
			return Mark{}, err
		}
	}
}

// countLoose returns the last commit's mark, moved past the loose records before it that it did not know of.
func (c *committer) countLoose(ctx context.Context) (Mark, error) {
	reached := c.last.Mark
	if c.last.LooseAfter == 0 || c.last.LooseAfter+1 >= c.sequence {
		return reached, nil
	}
	err := c.records.eachHeader(ctx, c.last.LooseAfter+1, c.sequence, func(header nats.Header) {
		if m, ok := c.parseMark(header.Get(markHeader)); ok && reached.Before(m) {
			reached = m
		}
	})
	if err != nil {
		return Mark{}, fmt.Errorf("count the records after the commit: %w", err)
	}
	return reached, nil
}

// parseMark reads a header of this unit, and takes what that leaves out from the last commit.
func (c *committer) parseMark(header string) (Mark, bool) {
	var unit string
	var stamp int64
	m := c.last.Mark
	if _, err := fmt.Sscanf(header, markFormat, &unit, &m.Decided, &m.Messages, &m.Position, &stamp, &m.Left); err != nil {
		return m, false
	}
	if m.Position != c.last.Position {
		m.Stamp, m.Silence = time.Unix(0, stamp).UTC(), 0
	}
	return m, unit == c.unit && m.Decided == c.last.Decided && m.Left >= 0
}

// eachHeader visits the records from the sequence first up to end.
func (r *Records) eachHeader(ctx context.Context, first, end uint64, visit func(nats.Header)) error {
	stream, err := r.conn.stream(ctx, RecordStream)
	if err != nil {
		return err
	}
	consumer, remove, err := temporaryConsumer(ctx, stream, jetstream.ConsumerConfig{
		FilterSubject: recordSubjects, HeadersOnly: true, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: first,
	})
	if err != nil {
		return err
	}
	defer remove()
	messages, err := consumer.Messages(jetstream.PullMaxMessages(batchMessages))
	if err != nil {
		return err
	}
	defer messages.Stop()
	for delivered, pending := uint64(1), consumer.CachedInfo().NumPending; pending > 0 && ctx.Err() == nil; delivered++ {
		msg, err := messages.Next(jetstream.NextMaxWait(requestTimeout))
		if err != nil {
			return err
		}
		meta, err := msg.Metadata()
		switch {
		case err != nil:
			return err
		case meta.Sequence.Consumer != delivered:
			return errDeliveryLost
		case meta.Sequence.Stream >= end:
			return nil
		}
		visit(msg.Headers())
		pending = meta.NumPending
	}
	return ctx.Err()
}
