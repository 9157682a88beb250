package unit

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/nats/natsio"
)

// replayer takes a machine through the steps that a journal records, and publishes nothing.
type replayer struct {
	*Unit
	input natsio.Input
	// decisions are those still to take.
	decisions []natsio.Decision
	// last are the records of the last step.
	last []engine.Record
	// flaw is why the steps are not quite those that were taken before, if they are not.
	flaw string
}

// replay brings the machine to the journal's mark.
func (u *Unit) replay(ctx context.Context, j natsio.Journal, filters []string) (resumption, error) {
	from := u.mark
	p := &replayer{Unit: u, input: u.Input()}
	p.input.Filters = filters
	if err := p.begin(ctx, j); err != nil {
		return resumption{}, err
	}
	if err := p.run(ctx, j.Cursor); err != nil {
		return resumption{}, err
	}
	r := resumption{journal: j}
	if j.Left > 0 && u.mark.Position == j.Position {
		if r.unsent = p.last; j.Build == build() {
			r.unsent = p.last[max(0, len(p.last)-j.Left):]
		}
	}
	if u.mark.Messages != j.Messages {
		p.flaw = cmp.Or(p.flaw, "messages after the checkpoint have left the stream, so the state lacks them")
	}
	if p.flaw != "" {
		r.gap = &natsio.Gap{Reason: p.flaw, First: min(from.Position+1, j.Position), Last: j.Position}
	}
	if from.Decided < j.Since && j.Silence > 0 {
		u.engine.Silence(j.Silence) // the absences that it found have been reported
	}
	u.mark = j.Mark
	u.mark.Left = 0
	return r, nil
}

// begin picks the decisions after the machine's mark, and stands in for those that the journal has forgotten.
func (p *replayer) begin(ctx context.Context, j natsio.Journal) error {
	start := natsio.Decision{Serial: p.mark.Decided, Generation: j.Generation}
	if p.mark.Decided < j.Since {
		p.flaw = "the state is older than the decisions that the commit holds, so it was brought up to date without some of them"
		if p.mark.Decided < j.Origin.Decided && j.Origin.Decided <= j.Since {
			start.Move = &natsio.Move{To: j.Origin.Cursor}
		}
	}
	for i, d := range j.Decisions {
		if d.Serial > p.mark.Decided {
			p.decisions = j.Decisions[i:]
			break
		}
		start.Generation = cmp.Or(d.Generation, start.Generation)
	}
	if start.Generation == p.generation.hash && start.Move == nil {
		return nil
	}
	return p.take(ctx, start)
}

// run replays each stretch between two moves of the cursor, up to end.
func (p *replayer) run(ctx context.Context, end natsio.Cursor) error {
	for {
		to := end
		move := slices.IndexFunc(p.decisions, func(d natsio.Decision) bool { return d.Move != nil })
		var later []natsio.Decision
		if move >= 0 {
			to, p.decisions, later = p.decisions[move].Move.From, p.decisions[:move+1], p.decisions[move+1:]
		}
		err := p.options.Conn.Reread(ctx, p.input, p.mark.Cursor, to, p.log, func(messages []engine.Message) error {
			return p.takeAll(ctx, messages)
		})
		for ; err == nil && len(p.decisions) > 0; p.decisions = p.decisions[1:] {
			err = p.take(ctx, p.decisions[0])
		}
		if p.decisions = later; err != nil || move < 0 {
			return err
		}
	}
}

// takeAll takes messages, and the decisions that came before any of them.
func (p *replayer) takeAll(ctx context.Context, messages []engine.Message) error {
	for len(messages) > 0 {
		before := len(messages)
		if len(p.decisions) > 0 {
			before, _ = slices.BinarySearchFunc(messages, p.decisions[0].After+1, func(m engine.Message, position uint64) int {
				return cmp.Compare(m.Position, position)
			})
		}
		if before == 0 {
			if err := p.take(ctx, p.decisions[0]); err != nil {
				return err
			}
			p.decisions = p.decisions[1:]
			continue
		}
		steps, err := p.apply(messages[:before], p.engine.Prepare(messages[:before]))
		if err != nil {
			return err
		}
		p.last, messages = steps[len(steps)-1].Records, messages[before:]
	}
	return nil
}

func (p *replayer) take(ctx context.Context, d natsio.Decision) (err error) {
	var g *generation
	if d.Generation != "" {
		g, err = p.generations.load(ctx, d.Generation, p.generation)
		if errors.Is(err, natsio.ErrNoObject) {
			p.flaw = cmp.Or(p.flaw, "the object store has lost rules that were in force, so the state was brought up to date under others")
		} else if err != nil {
			return err
		}
	}
	p.last, err = p.obey(d, g)
	return err
}
