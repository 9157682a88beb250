package journal

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/cepd/cepd/engine"
)

// replayer takes a machine through the entries up to a commit, and publishes nothing.
type replayer struct {
	*Machine
	source      Source
	generations *generations
	// decisions are still to be applied.
	decisions []Decision
	// last are the records of the last entry.
	last []engine.Record
	// flaw says why the entries differ from the original ones, if they do.
	flaw string
}

// replay brings the machine to the commit's mark.
func (r recoverer) replay(ctx context.Context, m *Machine, source Source) (resumption, error) {
	from, to := m.Mark, r.committed
	p := &replayer{Machine: m, source: source, generations: r.generations}
	if err := p.begin(ctx, to); err != nil {
		return resumption{}, err
	}
	if err := p.run(ctx, to.Cursor); err != nil {
		return resumption{}, err
	}
	resumed := resumption{machine: m, progress: to}
	if to.Left > 0 && m.Mark.Position == to.Position {
		resumed.unsent = p.last
		if to.Build == r.Build { // another build's count says nothing about these records
			resumed.unsent = lastOf(p.last, to.Left)
		}
	}
	if m.Mark.Messages != to.Messages {
		p.flaw = cmp.Or(p.flaw, "messages after the checkpoint have left the stream, so the state lacks them")
	}
	if p.flaw != "" {
		resumed.gap = gapBetween(p.flaw, from.Cursor, to.Cursor)
	}
	if from.Decided < to.Since && to.Silence > 0 {
		m.Engine.Silence(to.Silence) // its records were published before its decision was dropped
	}
	m.Mark = to.Mark
	m.Mark.Left = 0
	return resumed, nil
}

func lastOf(records []engine.Record, n int) []engine.Record { return records[max(0, len(records)-n):] }

// begin picks the decisions after the machine's mark. One made-up decision stands in for any that the commit has dropped.
func (p *replayer) begin(ctx context.Context, to Progress) error {
	start := Decision{Serial: p.Mark.Decided, Generation: to.Generation}
	if p.Mark.Decided < to.Since {
		p.flaw = "the state is older than the decisions that the commit holds, so it was brought up to date without some of them"
		if p.Mark.Decided < to.Origin.Decided && to.Origin.Decided <= to.Since {
			start.Move = &Move{To: to.Origin.Cursor}
		}
	}
	for i, d := range to.Decisions {
		if d.Serial > p.Mark.Decided {
			p.decisions = to.Decisions[i:]
			break
		}
		start.Generation = cmp.Or(d.Generation, start.Generation)
	}
	if start.Generation == p.Generation.Hash && start.Move == nil {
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
		entries, err := p.applyMessages(messages[:before], p.Engine.Prepare(messages[:before]))
		if err != nil {
			return err
		}
		p.last = entries[len(entries)-1].Records
		messages = messages[before:]
	}
	return nil
}

func (p *replayer) replayDecision(ctx context.Context, d Decision) (err error) {
	var g *Generation
	if d.Generation != "" {
		g, err = p.generations.load(ctx, d.Generation, p.Generation)
		if errors.Is(err, ErrNoObject) {
			p.flaw = cmp.Or(p.flaw, "the object store has lost rules that were in force, so the state was brought up to date under others")
		} else if err != nil {
			return err
		}
	}
	p.last, err = p.applyDecision(d, g)
	return err
}
