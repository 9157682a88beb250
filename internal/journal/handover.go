package journal

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/cepd/cepd/engine"
)

// HandoverSource is a unit's stream, as a change of partitions needs it.
type HandoverSource interface {
	Contains(Cursor) bool
	// End returns the cursor after the stream's last message.
	End(context.Context) (Cursor, error)
	// ReadUpTo hands visit the messages and the losses after a cursor, up to and including the position end.
	ReadUpTo(ctx context.Context, from Cursor, end uint64, visit func(Arrival) error) error
}

// Handover makes a change of a source's partitions safe to repeat after a crash. Its own commit fixes where the old
// units end, and counts the records that redistributing their state causes.
type Handover struct {
	// At is where the old units end and the new ones begin.
	At Cursor
	// History is the history of the new units.
	History string

	writer *Writer
	old    []*Journal
	// unsent picks the records that an earlier try has not stored. It is nil if that has stored them all.
	unsent *remainder
}

// HandoverOptions set a [Handover] up.
type HandoverOptions struct {
	// Name and Output are the handover's own, as if it were a unit.
	Name   string
	Output Output
	// Purpose is the same for each try at the same change.
	Purpose string
	Source  HandoverSource
	Old     []*Journal
	Log     *slog.Logger
}

// BeginHandover goes on with an earlier try, or else chooses the stream's end. At any earlier cursor, a partition that
// was quiet could have a watermark that makes another's backlog late. The caller must close the handover.
func BeginHandover(ctx context.Context, o HandoverOptions) (*Handover, error) {
	writer, p, err := Claim(ctx, o.Output, o.Name, o.Log)
	if err != nil {
		return nil, err
	}
	overtaken := slices.ContainsFunc(o.Old, func(j *Journal) bool { return j.Machine().Mark.Position > p.Position })
	if p.History != o.Purpose || !o.Source.Contains(p.Cursor) || overtaken {
		p = Progress{History: o.Purpose}
		p.Cursor, err = o.Source.End(ctx)
		if err != nil {
			return nil, err
		}
	}
	writer.Start(p)
	if err := writer.Commit(ctx); err != nil {
		writer.Close()
		return nil, err
	}
	h := &Handover{At: p.Cursor, History: Hash(fmt.Sprint(o.Purpose, p.Created.UnixNano(), p.Position)), writer: writer, old: o.Old}
	if p.Messages == 0 || p.isOpen() { // the one entry is counted as a message
		h.unsent = newRemainder(p.Stored)
	}
	return h, nil
}

// CatchUp applies an old unit's messages up to the handover, and returns once their records are stored.
func (h *Handover) CatchUp(ctx context.Context, old *Journal, source HandoverSource) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(old.running, cancel)()
	err := source.ReadUpTo(ctx, old.Machine().Mark.Cursor, h.At.Position, func(a Arrival) error { return old.Apply(ctx, a) })
	if err == nil {
		err = old.Commit(ctx)
	}
	if old.Stopped() {
		return context.Cause(old.running)
	}
	return err
}

// Redistribute runs move, which redistributes the state of the old units, and stores the records that their engines
// flush meanwhile and that it returns. It leaves out what an earlier try has stored.
func (h *Handover) Redistribute(ctx context.Context, move func() ([]engine.Record, error)) error {
	for _, old := range h.old {
		p := old.machine.pipeline()
		p.SetFlush(func(records []engine.Record) error { return h.add(ctx, records, true) })
		defer p.SetFlush(nil)
		defer context.AfterFunc(ctx, p.Interrupt)()
	}
	records, err := move()
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	return h.Publish(ctx, records)
}

// Publish stores the last records of the redistribution, except those that an earlier try has stored.
func (h *Handover) Publish(ctx context.Context, records []engine.Record) error {
	if err := h.add(ctx, records, false); err != nil {
		return err
	}
	return h.writer.Commit(ctx)
}

func (h *Handover) add(ctx context.Context, records []engine.Record, more bool) error {
	if h.unsent == nil {
		return nil
	}
	return h.writer.addPiece(ctx, Entry{Records: h.unsent.of(records), Reached: Mark{Cursor: h.At, Messages: 1}, More: more})
}

// Close stops the handover's writer.
func (h *Handover) Close() { h.writer.Close() }
