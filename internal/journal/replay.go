package journal

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/pipeline"
	"github.com/cepd/cepd/internal/core/plan"
)

// replayer takes a machine through the entries up to a commit. It publishes only the rest of an open entry.
type replayer struct {
	*Machine
	source      Source
	generations *generations
	writer      *Writer
	// goal is the commit's mark, and unsent picks what is left of its entry.
	goal   Mark
	unsent *remainder
	// stopped knows the rules that the replay may give up on.
	stopped *stoppedRules
	// todaysEntries stand in for those of decisions that are lost.
	todaysEntries cond.Entries
	// decisions are still to be applied.
	decisions []Decision
	// flaw says why the entries differ from the original ones, if they do.
	flaw string
}

// replay brings the machine, or one like it, to the commit's mark.
func (r recoverer) replay(ctx context.Context, m *Machine, source Source) (resumption, error) {
	first := *m
	to, err := r.generations.withEarlier(ctx, r.committed, m.Mark.Decided)
	if err != nil {
		return resumption{}, err
	}
	if to.isOpen() {
		r.writer.Start(r.committed)
	}
	p := &replayer{
		Machine: m, source: source, generations: r.generations, writer: r.writer,
		goal: to.Mark, unsent: newRemainder(to.Stored), stopped: newStoppedRules(r.Settings), todaysEntries: plan.EntriesOf(r.Settings),
	}
	r.announce(m)
	err = p.try(ctx, to)
	if errors.Is(err, errGaveUp) {
		p.stopped.leftOut = true
		ids := strings.Join(p.stopped.in(p.Generation), ", ")
		r.Log.Warn("the replay is slow, so it starts over without the rules that are now paused or deleted", "rules", ids)
		m.Engine, first.Engine = nil, nil // it can be large
		p.Machine, err = RestoreMachine(first.unit, first.Generation, first.Mark, first.restore)
		if err == nil {
			p.Timeline = first.Timeline
			r.announce(p.Machine)
			err = p.try(ctx, to)
		}
	}
	if err != nil {
		return resumption{}, err
	}
	resumed := resumption{machine: p.Machine, progress: r.committed, leftOut: p.stopped.ids}
	if p.Mark.Messages != to.Messages {
		p.flaw = cmp.Or(p.flaw, "messages after the checkpoint have left the stream, so the state lacks them")
	}
	if p.flaw != "" || resumed.leftOut != nil {
		resumed.gap = gapBetween(p.flaw, first.Mark.Cursor, to.Cursor)
	}
	p.Mark = to.Mark
	p.Mark.Left = 0
	if resumed.gap != nil {
		p.beginTimeline(Unknown)
	}
	return resumed, nil
}

// try replays from the machine's mark.
func (p *replayer) try(ctx context.Context, to Progress) error {
	p.unsent.startOver()
	p.decisions = nil
	droppedSilence := p.Mark.Decided < to.Since && to.Silence > 0
	if err := p.begin(ctx, to); err != nil {
		return err
	}
	if err := p.run(ctx, to.Cursor); err != nil || !droppedSilence {
		return err
	}
	return p.call(ctx, func(emitter) error { // its records were published before its decision was dropped
		return p.applyDecision(Decision{Serial: p.Mark.Decided, Silence: to.Silence}, nil, func(...Entry) error { return nil })
	})
}

// call makes one call of the machine, which the end of ctx interrupts.
func (p *replayer) call(ctx context.Context, apply func(emitter) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer p.stopped.watch(p.Generation, p.writer, cancel)()
	release := context.AfterFunc(ctx, p.pipeline().Interrupt)
	err := apply(func(entries ...Entry) error { return p.emit(ctx, entries) })
	if !release() || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// emit publishes what is left of the open entry, and drops all other records.
func (p *replayer) emit(ctx context.Context, entries []Entry) error {
	e := entries[len(entries)-1]
	if !p.goal.isOpen() || e.Reached.Decided != p.goal.Decided || e.Reached.Position != p.goal.Position {
		return nil
	}
	rest := Entry{Records: p.unsent.of(e.Records), Reached: p.goal, More: true}
	rest.Reached.Left = 0
	return p.writer.addPiece(ctx, rest)
}

// begin picks the decisions after the machine's mark. One made-up decision stands in for any that the commit has dropped.
func (p *replayer) begin(ctx context.Context, to Progress) error {
	start := Decision{Serial: p.Mark.Decided, Generation: to.Generation}
	if p.Mark.Decided < to.Since {
		p.flaw = "the state is older than the decisions that the commit holds, so it was brought up to date without some of them"
		if p.Mark.Decided < to.Origin.Decided && to.Origin.Decided <= to.Since {
			start.Move = &Move{To: to.Origin.Cursor}
		}
		p.pipeline().SetEntries(p.todaysEntries)
	}
	for i, d := range to.Decisions {
		if d.Serial > p.Mark.Decided {
			p.decisions = to.Decisions[i:]
			break
		}
		start.Generation = cmp.Or(d.Generation, start.Generation)
	}
	if start.Generation == p.Generation.Hash && start.Move == nil && !p.stopped.leftOut {
		return nil
	}
	return p.replayDecision(ctx, start)
}

// run replays each stretch between two moves of the cursor, up to end.
func (p *replayer) run(ctx context.Context, end Cursor) error {
	for {
		move := slices.IndexFunc(p.decisions, func(d Decision) bool { return d.Move != nil })
		if move < 0 {
			return p.replayStretch(ctx, end)
		}
		later := p.decisions[move+1:]
		p.decisions = p.decisions[:move+1]
		if err := p.replayStretch(ctx, p.decisions[move].Move.From); err != nil {
			return err
		}
		p.decisions = later
	}
}

// replayStretch applies the messages up to a cursor, and all of p.decisions.
func (p *replayer) replayStretch(ctx context.Context, to Cursor) error {
	err := p.source.Reread(ctx, p.Mark.Cursor, to, func(messages []engine.Message) error { return p.replayMessages(ctx, messages) })
	for ; err == nil && len(p.decisions) > 0; p.decisions = p.decisions[1:] {
		err = p.replayDecision(ctx, p.decisions[0])
	}
	return err
}

// replayMessages applies messages, and the decisions that came before any of them.
func (p *replayer) replayMessages(ctx context.Context, messages []engine.Message) error {
	for len(messages) > 0 {
		before := len(messages)
		if len(p.decisions) > 0 {
			before, _ = slices.BinarySearchFunc(messages, p.decisions[0].After+1, func(m engine.Message, position uint64) int {
				return cmp.Compare(m.Position, position)
			})
		}
		if before == 0 {
			if err := p.replayDecision(ctx, p.decisions[0]); err != nil {
				return err
			}
			p.decisions = p.decisions[1:]
			continue
		}
		err := p.call(ctx, func(emit emitter) error {
			return p.applyMessages(messages[:before], p.Engine.Prepare(messages[:before]), emit)
		})
		if err != nil {
			return err
		}
		messages = messages[before:]
	}
	return nil
}

func (p *replayer) replayDecision(ctx context.Context, d Decision) (err error) {
	if d.Entries != nil {
		return p.replayListEntries(ctx, d)
	}
	var g *Generation
	var warmed *pipeline.Warmup
	if d.Generation != "" {
		g, err = p.generations.load(ctx, d.Generation, p.Generation)
		if err == nil && d.Warmed != "" {
			warmed, err = p.loadWarmed(ctx, d.Warmed, g)
		}
		if errors.Is(err, ErrNoObject) {
			p.flaw = cmp.Or(p.flaw, "the object store has lost rules that were in force, so the state was brought up to date under others")
		} else if err != nil {
			return err
		}
		g, err = p.stopped.leaveOut(cmp.Or(g, p.Generation))
		if err != nil {
			return err
		}
	}
	return p.call(ctx, func(emit emitter) error {
		if warmed != nil {
			return p.applySwitch(d, g, warmed, emit)
		}
		return p.applyDecision(d, g, emit)
	})
}

func (p *replayer) replayListEntries(ctx context.Context, d Decision) error {
	changes := d.Entries.Changes
	if d.Entries.Object != "" {
		text, err := p.generations.get(ctx, d.Entries.Object)
		if err == nil {
			changes, err = ReadListEntries(text)
		}
		if errors.Is(err, ErrNoObject) {
			p.flaw = cmp.Or(p.flaw, "the object store has lost entries of lists, so the state was brought up to date under today's")
			changes = p.todaysEntries.ChangesSince(p.ListEntries())
		} else if err != nil {
			return err
		}
	}
	return p.call(ctx, func(emit emitter) error {
		return p.applyListEntries(d, p.ListEntries().With(changes...), changes, emit)
	})
}

// loadWarmed returns nil if the state is lost. The rules then begin with none, and their coverage says so.
func (p *replayer) loadWarmed(ctx context.Context, hash string, g *Generation) (*pipeline.Warmup, error) {
	warmed, err := p.generations.loadWarmed(ctx, hash, p.unit.Config(g, p.Mark.Cursor))
	if errors.Is(err, ErrNoObject) {
		p.flaw = cmp.Or(p.flaw, "the object store has lost the state of a warm-up, so its rules went on without their history")
		return nil, nil
	}
	return warmed, err
}
