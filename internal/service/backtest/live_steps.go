package backtest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/pipeline"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/service/explain"
)

// This file turns a unit's timeline into the steps of a replay.

// change is how a rule stands from some point on. One that is not there counts as paused.
type change struct {
	journal.Change
	phase explain.Phase
	// from, if set, takes the place of the point: the change comes before the first message that was stored from then on.
	from time.Time
	// ended is the pause that a resume ends.
	ended pipeline.Pause
}

// step is the changes of one point: of rules, by id, and of entries of lists.
type step struct {
	journal.Point
	from    time.Time
	changes map[string]change
	entries []cond.Entry
}

func (s step) comesBefore(m *engine.Message) bool {
	return m.Position > s.After || !s.from.IsZero() && !m.Stamp.Before(s.from)
}

// warmups is what the replay has made of the rules that were filled from history.
type warmups struct {
	any bool
	// lastSwitch is the position before the last switch of any rule.
	lastSwitch uint64
	// switched is the watermark at which the explained rule took over from its warm-up, or zero.
	switched time.Time
	caveats  []string
}

// planSteps sets the steps, and how each rule stood before them.
func (c *liveCourse) planSteps(until time.Time) {
	var all []step
	for _, today := range c.today.Rules {
		recorded := c.Live.Rules[today.ID]
		if later := slices.IndexFunc(recorded, func(r journal.Change) bool { return !until.IsZero() && !r.Watermark.Before(until) }); later >= 0 {
			recorded = recorded[:max(later, 1)]
		}
		changes := c.withWarmup(today, changesOf(recorded))
		c.inForce[today.ID] = changes[0]
		for _, next := range changes[1:] {
			all = append(all, step{Point: next.Point, from: next.from, changes: map[string]change{today.ID: next}})
		}
	}
	all = append(c.entrySteps(until), all...)
	slices.SortStableFunc(all, func(a, b step) int {
		if !a.from.IsZero() || !b.from.IsZero() {
			return cmp.Or(a.from, a.Stamp).Compare(cmp.Or(b.from, b.Stamp))
		}
		return cmp.Or(cmp.Compare(a.After, b.After), a.Watermark.Compare(b.Watermark))
	})
	for _, s := range all {
		if last := len(c.steps) - 1; last >= 0 && c.steps[last].joins(s) {
			maps.Copy(c.steps[last].changes, s.changes)
			c.steps[last].entries = append(c.steps[last].entries, s.entries...)
		} else {
			c.steps = append(c.steps, s)
		}
	}
}

// joins reports whether the next step, which is of at most one rule, is part of the same change.
func (s step) joins(next step) bool {
	for id := range next.changes {
		if _, taken := s.changes[id]; taken {
			return false
		}
	}
	return s.After == next.After && s.Watermark.Equal(next.Watermark) && s.from.Equal(next.from)
}

// changesOf returns how a rule stood before its recorded changes, and then those.
func changesOf(recorded []journal.Change) []change {
	absent := func(why string) change {
		return change{Change: journal.Change{Paused: true}, phase: explain.Phase{What: explain.Absent, Why: why}}
	}
	var changes []change
	switch {
	case len(recorded) == 0:
		return []change{absent("it does not run yet")}
	case recorded[0].Origin == journal.Added:
		changes = []change{absent("it did not exist yet")}
	case recorded[0].Origin == journal.FirstRead:
		changes = []change{absent("the service began to read the stream after this event")}
	default:
		changes = []change{{Change: journal.Change{Version: recorded[0].Version}}}
	}
	for i, r := range recorded {
		next := change{Change: r, ended: journal.LastPause(recorded[:i], r.Version)}
		if r.Paused {
			next.phase = explain.Phase{What: explain.Paused, Why: "it was paused"}
		}
		changes = append(changes, next)
	}
	return changes
}

// withWarmup puts a rule's last warm-up in the place of the changes that came while it read, since one engine
// cannot run two versions of a rule.
func (c *liveCourse) withWarmup(today engine.Rule, changes []change) []change {
	at := len(changes) - 1
	for at > 0 && changes[at].WarmedFrom.IsZero() {
		at--
	}
	if at == 0 {
		return changes
	}
	switched, settings := changes[at], c.today
	warmed, kept := c.Live.Version(today.ID, switched.Version)
	if !kept {
		warmed = today
	}
	settings.Rules = rule.WithInputs(warmed, c.source.Settings.Rules)
	// If the stream held less than that, the coverage began later, with its first event.
	asked := cmp.Or(switched.Watermark, switched.WarmedFrom).Add(-journal.Lookback(settings, []string{today.ID}))
	began := change{
		Change: journal.Change{Point: journal.Point{After: switched.After}, Version: switched.Version},
		phase:  explain.Phase{What: explain.Warming, Why: fmt.Sprintf("version %d read it as history in its warm-up", switched.Version)},
		from:   earliest(switched.WarmedFrom, asked),
	}
	before := slices.DeleteFunc(slices.Clone(changes[:at]), func(ch change) bool { return !ch.Stamp.Before(began.from) })
	if last := &before[len(before)-1]; last.phase.What == explain.Absent {
		last.phase.Why = "it came before the history that the rule was warmed up from"
	}
	c.warmups.any, c.warmups.lastSwitch = true, max(c.warmups.lastSwitch, switched.After)
	if today.ID == c.Rule.ID {
		c.warmups.switched = switched.Watermark
	}
	replaced := slices.ContainsFunc(changes[len(before)-1:at], func(ch change) bool { return !ch.Paused })
	if replaced && switched.Stamp.After(c.Since) {
		c.warmups.caveats = append(c.warmups.caveats, fmt.Sprintf("Up to event #%d this shows the warm-up of version %d of %s, and not what ran then. For that, set until to %s or earlier.",
			switched.After, switched.Version, today.ID, switched.Watermark.Format(time.RFC3339Nano)))
	}
	// The warm-up begins from nothing, whatever ran before.
	stopped := change{Change: journal.Change{Point: began.Point, Version: switched.Version, Paused: true}, phase: began.phase, from: began.from}
	return slices.Concat(before, []change{stopped, began}, changes[at:])
}

// describe says what the next step changes for the explained rule. It is empty if that is nothing.
func (c *liveCourse) describe(s step) string {
	texts := c.describeEntries(s)
	for _, id := range slices.Sorted(maps.Keys(s.changes)) {
		subject := "the rule"
		if id != c.Rule.ID {
			subject = "its input " + id
		}
		switch old, next := c.inForce[id], s.changes[id]; {
		case next.phase.What == explain.Warming:
		case old.phase.What == explain.Warming:
			texts = append(texts, fmt.Sprintf("%s has been warmed up, and runs as version %d", subject, next.Version))
		case next.Paused && !old.Paused:
			texts = append(texts, subject+" is paused, and drops its state")
		case next.Paused:
		case old.phase.What == explain.Absent:
			texts = append(texts, fmt.Sprintf("%s begins to run, as version %d", subject, next.Version))
		case old.Paused:
			texts = append(texts, subject+" is resumed, with no state")
		case old.Version != next.Version:
			texts = append(texts, fmt.Sprintf("%s is edited, and runs as version %d", subject, next.Version)+c.resetText(id, old.Version, next.Version))
		}
	}
	return strings.Join(texts, "; ")
}

func (c *liveCourse) resetText(id string, from, to int) string {
	old, oldKept := c.Live.Version(id, from)
	next, nextKept := c.Live.Version(id, to)
	if reason := next.ResetReason(old); oldKept && nextKept && reason != "" {
		return ", with no state since " + reason
	}
	return ""
}
