package natsio

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
)

const commitVersion = 1

// ErrFenced means that another process has claimed a writer's unit.
var ErrFenced = errors.New("another cepd has taken over this source, so this one stops")

var errCommitFormat = errors.New("this cepd cannot read the last commit")

// commit ends every batch of records, and says how far the unit's input has been dealt with.
type commit struct {
	Version int `json:"version"`
	// Writer and Batch let a writer whose answer was lost recognise its own commit.
	Writer string `json:"writer"`
	Batch  uint64 `json:"batch"`
	// LooseAfter, if set, is a sequence after which loose records may be stored that the journal does not count.
	LooseAfter uint64 `json:"looseAfter,omitempty"`
	// Batched says that no loose record follows, which spares the next writer the search for them.
	Batched bool `json:"batched,omitempty"`
	Journal
}

// committer stores a unit's batches exactly once, for as long as nobody else has written to its commit subject.
type committer struct {
	records *Records
	unit    string
	subject string
	fault   *Fault
	last    commit
	// sequence is where last is stored: the fence.
	sequence uint64
	// newest is where anything was last stored.
	newest uint64
	losses chan struct{}
}

// claim copies the unit's last commit, which fences off whoever wrote it. A writer at work may get in first a few times.
func (r *Records) claim(ctx context.Context, unit string, log *slog.Logger) (*committer, error) {
	const tries = 100
	c := &committer{
		records: r, unit: unit, subject: commitPrefix + unit, fault: NewFault("writing records", log), losses: make(chan struct{}, 1),
	}
	writer := rand.Text()
	for try := 1; ; try++ {
		last, sequence, err := c.read(ctx)
		if err != nil {
			return nil, err
		}
		last.Version, last.Writer, last.Batch = commitVersion, writer, 0
		if c.sequence = sequence; !last.Batched {
			last.LooseAfter = cmp.Or(last.LooseAfter, sequence)
		}
		if err = c.send(ctx, nil, last); err == nil {
			return c, nil
		}
		if !isFenceError(err) || try == tries {
			return nil, fmt.Errorf("claim %s: %w", c.subject, err)
		}
	}
}

// read returns the stored commit and its sequence, or zeros if there is none.
func (c *committer) read(ctx context.Context) (commit, uint64, error) {
	stream, err := c.records.conn.stream(ctx, RecordStream)
	if err != nil {
		return commit{}, 0, err
	}
	msg, err := stream.GetLastMsgForSubject(ctx, c.subject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return commit{}, 0, nil
	}
	if err != nil {
		return commit{}, 0, fmt.Errorf("read %s: %w", c.subject, err)
	}
	var stored commit
	err = json.Unmarshal(msg.Data, &stored)
	if stored.Version > commitVersion {
		return commit{}, 0, fmt.Errorf("%w on %s: it has format %d, from a newer cepd", errCommitFormat, c.subject, stored.Version)
	}
	if err != nil || stored.Version != commitVersion {
		return commit{}, 0, fmt.Errorf("%w on %s: it is not a commit; purge that subject to start afresh", errCommitFormat, c.subject)
	}
	return stored, msg.Sequence, nil
}

// store publishes records and their commit, however many tries it takes. It fails only when fenced or when ctx ends.
func (c *committer) store(ctx context.Context, records []*nats.Msg, next commit) error {
	next.Version, next.Writer, next.Batch = commitVersion, c.last.Writer, c.last.Batch+1
	next.Batched = c.records.replicated.Load()
	err := c.send(ctx, records, next)
	if isFenceError(err) { // not a fault to wait out: the stored commit explains it
		err = c.retry(ctx, records, next)
	}
	for ; err != nil; err = c.retry(ctx, records, next) {
		if errors.Is(err, ErrFenced) || errors.Is(err, errCommitFormat) {
			return err
		}
		if err := c.fault.Wait(ctx, err); err != nil {
			return err
		}
	}
	c.fault.Clear()
	return nil
}

// retry first finds out what became of the last try: a batch may have been stored although no answer came.
func (c *committer) retry(ctx context.Context, records []*nats.Msg, next commit) error {
	stored, sequence, err := c.read(ctx)
	switch {
	case err != nil:
		return err
	case sequence != 0 && stored.Writer != next.Writer:
		return ErrFenced
	case sequence != 0 && stored.Batch == next.Batch:
		c.last, c.sequence, c.newest = next, sequence, sequence
		return nil
	case sequence != c.sequence:
		c.sequence, c.newest = sequence, 0
		c.noteLoss()
	}
	return c.send(ctx, records, next)
}

func (c *committer) send(ctx context.Context, records []*nats.Msg, next commit) error {
	if err := c.records.conn.Err(); err != nil {
		return err
	}
	data, err := json.Marshal(next)
	if err != nil {
		return err
	}
	msg := &nats.Msg{Subject: c.subject, Data: data, Header: nats.Header{
		jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(c.sequence, 10)},
		jetstream.MsgRollup:                 {jetstream.MsgRollupSubject},
		jetstream.MsgTTLHeader:              {"never"},
	}}
	sequence, err := c.records.conn.publishAtomically(ctx, append(slices.Clip(records), msg))
	if err == nil {
		c.last, c.sequence = next, sequence
		c.noteStored(sequence)
	}
	return err
}

// noteStored notices a stream that has lost its end, as in a power cut, by a sequence that is given out twice.
func (c *committer) noteStored(sequence uint64) {
	if sequence <= c.newest {
		c.noteLoss()
	}
	c.newest = sequence
}

func (c *committer) noteLoss() { signal(c.losses) }

// publishAtomically stores all messages or none, and returns the sequence of the last.
func (c *Conn) publishAtomically(ctx context.Context, messages []*nats.Msg) (uint64, error) {
	if len(messages) == 1 { // a batch costs the server far more
		ack, err := c.js.PublishMsg(ctx, messages[0], jetstream.WithRetryAttempts(0))
		if err != nil {
			return 0, err
		}
		return ack.Sequence, nil
	}
	// Waiting for the first message's answer would add a round trip; a refusal shows in the commit's too.
	ack, err := jetstreamext.PublishMsgBatch(ctx, c.js, messages, jetstreamext.BatchFlowControl{AckTimeout: requestTimeout})
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}

func isFenceError(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence ||
		refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequenceConstant)
}
