package backtest

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/pipeline"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/service/explain"
	"github.com/cepd/cepd/internal/service/unit"
	"github.com/cepd/cepd/internal/text/quantity"
)

// Live is what is on record of a live rule and its inputs.
type Live struct {
	unit.Past
	// Version returns a version of a rule, or false if its text is no longer kept or does not load.
	Version func(id string, number int) (engine.Rule, bool)
}

// liveCourse replays what a unit did: it changes the rules where the unit did, and makes late what was late.
type liveCourse struct {
	*replay
	// today has the stored versions of the rule, which is first, and of its inputs. Its entries are as the steps have left them.
	today engine.Config
	// steps are still to come, and inForce is what those before have left of each rule.
	steps   []step
	inForce map[string]change
	begun   bool

	advances []pipeline.Advance
	kept     keptRecords
	// asked is when the question came, and unread the first message that the unit had not read by then.
	asked  time.Time
	unread *engine.Message
	// first is the position of the first message that was replayed.
	first   uint64
	doubts  []string
	warmups warmups
}

// openLive opens the history, and reads the records that go with it. Changes after until are left out, unless it is zero.
func (r *replay) openLive(ctx context.Context, today engine.Config, until time.Time) (_ *liveCourse, err error) {
	c := &liveCourse{replay: r, today: today, inForce: map[string]change{}, asked: time.Now()}
	r.Watermark = r.Live.Reached.Watermark
	if err := c.findStamps(ctx); err != nil {
		return nil, err
	}
	c.planSteps(until)
	r.history, err = r.turn.openHistory(ctx, r.source, r.Since, today, []string{r.Rule.ID}, rule.Memory(r.Rule))
	if err != nil {
		return nil, err
	}
	return c, c.readRecords(ctx)
}

func (c *liveCourse) process(messages []engine.Message) error {
	c.first = cmp.Or(c.first, messages[0].Position)
	for len(messages) > 0 {
		if messages[0].Position > c.Live.Reached.After {
			c.unread = &messages[0]
			return io.EOF
		}
		if err := c.takeSteps(&messages[0]); err != nil {
			return err
		}
		count := slices.IndexFunc(messages, func(m engine.Message) bool {
			return m.Position > c.Live.Reached.After || len(c.steps) > 0 && c.steps[0].comesBefore(&m)
		})
		if count < 0 {
			count = len(messages)
		}
		c.Published.Complete = c.Live.Stored && messages[0].Stamp.After(c.kept.ruleFrom)
		if _, err := c.explainer.Pipeline().Replay(messages[:count], c.advances); err != nil {
			return err
		}
		messages = messages[count:]
	}
	return nil
}

// end leaves the events that the unit has not matched yet where they are.
func (c *liveCourse) end() error {
	if err := c.takeSteps(nil); err != nil {
		return err
	}
	advance(c.explainer.Pipeline(), c.stopTime())
	c.explainer.Pipeline().TraceWaiting()
	return nil
}

// takeSteps takes those that come before a message, or all if that is nil.
func (c *liveCourse) takeSteps(next *engine.Message) error {
	for len(c.steps) > 0 && (next == nil || c.steps[0].comesBefore(next)) {
		s := c.steps[0]
		c.steps = c.steps[1:]
		if !c.begun { // no message has been replayed, so only the last of these steps counts
			maps.Copy(c.inForce, s.changes)
			c.changeEntries(s.entries)
		} else if err := c.take(s, next); err != nil {
			return err
		}
	}
	if c.begun {
		return nil
	}
	c.begun = true
	return c.revise(time.Time{}, "")
}

func (c *liveCourse) take(s step, next *engine.Message) error {
	own := s.changes[c.Rule.ID]
	if own.Origin == journal.FirstRead && !c.warmups.any { // what the unit never read has not moved its watermark
		if !c.explainer.Muted {
			c.history.result = c.history.describe(c.explainer.Engine.Status(), c.before)
		}
		if err := c.explainer.Restart(c.today); err != nil {
			return err
		}
		c.adopt()
		c.before = engine.Status{}
	}
	advance(c.explainer.Pipeline(), s.Watermark)
	approach(c.explainer.Pipeline(), s.from, next)
	text := c.describe(s)
	c.changeEntries(s.entries)
	if len(s.changes) == 0 && text == "" {
		c.explainer.Pipeline().SetEntries(plan.EntriesOf(c.today))
		return nil
	}
	for id, change := range s.changes {
		if c.inForce[id].phase.What == explain.Warming && change.phase.What == "" {
			c.explainer.Pipeline().ForgetSuppression(id)
			c.explainer.Pipeline().Reissue(id, change.ended)
		}
	}
	maps.Copy(c.inForce, s.changes)
	at := cmp.Or(s.Watermark, s.Stamp)
	if at.IsZero() && next != nil {
		at = next.Stamp.UTC()
	}
	return c.revise(at, text)
}

// revise puts the versions in force that the steps have led to, or today's if those do not run together any more.
func (c *liveCourse) revise(at time.Time, text string) error {
	phase := c.inForce[c.Rule.ID].phase
	settings := c.settings(c.versionOf)
	if ran := settings.Rules[0]; rule.KeyParts(ran) != rule.KeyParts(c.Rule) {
		phase = explain.Phase{What: explain.Absent, Why: fmt.Sprintf("version %d ran then, whose key has other parts", ran.Version)}
		settings = c.settings(func(today engine.Rule) engine.Rule {
			if today.ID != c.Rule.ID {
				return c.versionOf(today)
			}
			today.Paused = true
			return today
		})
	}
	defer c.guard.Add(c.explainer.Pipeline())
	if c.explainer.Revise(settings, phase, at, text) == nil {
		return nil
	}
	c.doubt("Some earlier versions cannot run with today's lists and rules, so today's stand in for them.")
	return c.explainer.Revise(c.settings(func(today engine.Rule) engine.Rule {
		today.Paused = c.inForce[today.ID].Paused
		return today
	}), phase, at, "")
}

// settings returns those of an engine that runs the version which pick gives of the rule and of each input.
func (c *liveCourse) settings(pick func(today engine.Rule) engine.Rule) engine.Config {
	settings, all := c.today, slices.Clone(c.source.Settings.Rules)
	for i, r := range all {
		if _, known := c.inForce[r.ID]; known {
			all[i] = pick(r)
		}
	}
	// Today's inputs run even while the rule does not read them, since they gather state meanwhile.
	settings.Rules = []engine.Rule{pick(c.Rule)}
	ids := append(slices.Collect(maps.Keys(c.inForce)), c.Rule.ID)
	for _, r := range rule.AllWithInputs(ids, all) {
		if r.ID != c.Rule.ID {
			settings.Rules = append(settings.Rules, r)
		}
	}
	return settings
}

// versionOf returns a rule as the steps so far have left it.
func (c *liveCourse) versionOf(today engine.Rule) engine.Rule {
	now, r := c.inForce[today.ID], today
	if now.Version != 0 && now.Version != max(today.Version, 1) {
		if earlier, kept := c.Live.Version(today.ID, now.Version); kept {
			r = earlier
		} else if !now.Paused {
			c.doubt(fmt.Sprintf("Version %d of %s ran for a part of this time. Its text is no longer kept or does not load, so today's stands in for it.", now.Version, today.ID))
		}
		r.Version = now.Version // which is part of the ids of its records
	}
	r.Paused = now.Paused && (now.phase.What != explain.Absent || !c.feedsWarmup(r.ID))
	if now.phase.What == explain.Warming && c.history.Oldest.Before(now.from) { // a warm-up with all its history waits only for its inputs
		r.Warmup = rule.InputLookback(r, c.today.Rules)
	}
	return r
}

// feedsWarmup reports whether a rule is an input of one that is warming up, which runs it over the history too.
func (c *liveCourse) feedsWarmup(id string) bool {
	return slices.ContainsFunc(c.today.Rules, func(r engine.Rule) bool {
		return c.inForce[r.ID].phase.What == explain.Warming &&
			slices.ContainsFunc(rule.WithInputs(r, c.today.Rules)[1:], func(input engine.Rule) bool { return input.ID == id })
	})
}

func (c *liveCourse) doubt(text string) {
	if !slices.Contains(c.doubts, text) {
		c.doubts = append(c.doubts, text)
	}
}

// caveats says what the replay cannot know.
func (c *liveCourse) caveats() (caveats []string) {
	add := func(applies bool, format string, args ...any) {
		if applies {
			caveats = append(caveats, fmt.Sprintf(format, args...))
		}
	}
	inReplay := func(p journal.Point) bool { return c.first != 0 && p.After >= c.first }
	own := c.Live.Rules[c.Rule.ID]
	add(len(own) == 0, "The rule is stored, but does not run yet. Its status says whether it is warming up.")
	if len(own) > 0 {
		last := own[len(own)-1]
		add(last.Paused, "The rule is paused.")
		add(last.Version != max(c.Rule.Version, 1), "Version %d is stored, but version %d still runs. Its status says whether it is warming up.", c.Rule.Version, last.Version)
		add(c.history.Oldest.After(c.history.start) && own[0].After+1 < c.kept.firstEvent,
			"The stream no longer holds the events from before %s, so what the rule had gathered from them is missing here.", timeText(c.history.Oldest))
	}
	for _, r := range c.today.Rules {
		if changes := c.Live.Rules[r.ID]; len(changes) > 0 {
			add(changes[0].Origin == journal.Unknown && inReplay(changes[0].Point),
				"What ran of %s up to event #%d is not on record. This supposes version %d, with no pause%s.", r.ID, changes[0].After, changes[0].Version, unchangedLists(r))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Live.Lists)) {
		add(inReplay(c.Live.Lists[name]) && readsList(c.today, name), "The list %s changed after event #%d. Its earlier values and entries are not kept, so later ones stand in for them.",
			name, c.Live.Lists[name].After)
	}
	add(inReplay(c.Live.Settings), "The source's time settings or dedupe changed after event #%d. Today's stand in for the earlier ones.", c.Live.Settings.After)
	add(c.first != 0 && c.kept.lateFrom.After(c.history.firstStamp), "Late records from before %s have left the stream CEP, so an event that silence made late then is in time here.",
		timeText(c.kept.lateFrom))
	add(!c.Live.Stored, "NATS has not stored the latest records yet.")
	if c.unread != nil {
		const usualDelay = 2 * time.Second
		behind := c.asked.Sub(c.unread.Stamp)
		add(behind > usualDelay, "The service is %s behind its stream. It has not read event #%d or any later one, so those are not here.",
			quantity.Spell(behind.Round(time.Second)), c.unread.Position)
	}
	return slices.Concat(caveats, c.warmups.caveats, c.doubts)
}
