package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/pipeline"
)

// switchTimeout bounds the one write that matching waits for.
const switchTimeout = 2 * time.Second

var errTooEarly = errors.New("the switch would make punctual events late")

func (c *catchUp) canSwitch() (can bool) {
	c.journal.WithEngine(func(e *engine.Engine) { _, can = c.engine.Meeting((*pipeline.Pipeline)(e), time.Now()) })
	return can
}

// switchOver puts the held change in force, with the warmed state. The lock of the generations must be held.
func (c *catchUp) switchOver(ctx context.Context, f *feed) error {
	j := c.journal
	if err := ctx.Err(); err != nil { // a later change has replaced the warm-up
		return err
	}
	current := j.machine.Generation
	next, err := NewGeneration(j.held.Load().settings, current)
	if err != nil {
		return err
	}
	if err := j.generations.store(ctx, next, current); err != nil {
		return fmt.Errorf("store the rules: %w", err)
	}
	if err := c.engine.SetLists(next.Settings.Lists); err != nil {
		return err
	}
	if err := j.withMachine(func(m *Machine) error { return c.decide(ctx, m, f, next) }); err != nil {
		return err
	}
	j.unwarmed = nil
	j.urgent.Store(true) // a replay is quicker without the warmed state, and the store smaller
	j.generations.committed = ""
	err = j.Commit(ctx)
	if err == nil {
		j.generations.committed = next.Hash
	}
	j.log.Info("the warmed rules are in force", "rules", c.targets)
	j.hold(nil)
	return err
}

// decide brings the warmed engine to the machine's very mark, and makes the switch the next entry.
func (c *catchUp) decide(ctx context.Context, m *Machine, f *feed, next *Generation) error {
	messages, advances, err := f.take()
	if err != nil {
		return err
	}
	if len(messages) > 0 {
		c.at.Position, c.at.Stamp = messages[len(messages)-1].Position, messages[len(messages)-1].Stamp
	}
	c.engine.SetEntries(m.ListEntries())
	if err := c.engine.Replay(messages, advances); err != nil {
		return err
	}
	frontier, can := c.engine.Meeting(m.pipeline(), time.Now())
	if !can {
		return errTooEarly
	}
	if err := c.engine.AdvanceTo(frontier); err != nil {
		return err
	}
	for _, r := range c.settings.Rules {
		c.engine.Reissue(r.ID, LastPause(m.Timeline.Rules[r.ID], r.Version))
	}
	ctx, cancel := context.WithTimeout(ctx, switchTimeout)
	defer cancel()
	hash, err := c.state.finish(ctx, c.engine)
	if err != nil {
		return fmt.Errorf("store the warmed state: %w", err)
	}
	d := Decision{Serial: m.Mark.Decided + 1, After: m.Mark.Position, Generation: next.Hash, Warmed: hash}
	d.MovedRules = movedRules(m.Generation, c.journal.held.Load().settings)
	return m.applySwitch(d, next, c.engine, c.journal.emit)
}

// applySwitch is applyDecision for a decision with warmed state.
func (m *Machine) applySwitch(d Decision, g *Generation, warmed *pipeline.Warmup, emit emitter) error {
	return m.call(func() ([]engine.Record, error) {
		covered := map[string]time.Time{}
		for _, id := range warmed.Targets() {
			covered[id] = m.pipeline().CoveredSince(id)
			if resets(m.Generation, g, id) { // the warmed state replaces its own, even if both cover the same time
				covered[id] = time.Time{}
			}
		}
		settings := m.unit.Config(g, m.Mark.Cursor)
		settings.RulesElsewhere = strings.Fields(d.MovedRules)
		records, err := m.pipeline().Switch(settings, warmed)
		if err == nil {
			m.setWarmedGeneration(g, covered)
		}
		return records, err
	}, m.piecesOf(d, emit))
}

// resets reports whether a rule is in both generations, and loses its state between them.
func resets(old, next *Generation, id string) bool {
	hasID := func(r engine.Rule) bool { return r.ID == id }
	from, to := slices.IndexFunc(old.Settings.Rules, hasID), slices.IndexFunc(next.Settings.Rules, hasID)
	return from >= 0 && to >= 0 && next.Settings.Rules[to].ResetReason(old.Settings.Rules[from]) != ""
}
