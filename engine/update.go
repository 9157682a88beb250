package engine

import (
	"errors"
	"slices"

	"github.com/cepd/cepd/buffer"
)

// Update changes the settings between two messages, and returns the records that this causes: of deadlines that are
// now overdue, and of alerts whose rule has lost its state. Buffered events are matched under the new rules.
// A rule keeps its state unless [Rule.ResetReason] gives a reason. Source, Files, FixedRules and Workers stay as they are.
// After an error nothing has changed. The engine keeps config's slices, so they must not be changed afterwards.
func (e *Engine) Update(config Config) ([]Record, error) {
	if e.config.FixedRules {
		return nil, errors.New("the engine was made with FixedRules")
	}
	g, err := e.compile(config)
	if err != nil {
		return nil, err
	}
	e.adopt(g)
	return e.catchUp(false), nil
}

func (e *Engine) adopt(g *generation) {
	old := e.config
	e.config, e.voice = g.config, voiceOf(g.config)
	if !slices.Equal(old.Redact, g.config.Redact) {
		for _, r := range e.rules { // first, since a rule that goes may still end its alerts
			r.heading = newHeading(r.compiledRule, e.voice.secrets)
		}
	}
	e.adoptRules(g.rules)
	if !sameExpression(old.Dedupe.By, g.config.Dedupe.By) {
		e.recentIDs = e.newLedger(e.recentIDs.deadline)
	} else if old.Dedupe.For != g.config.Dedupe.For {
		e.recentIDs.forget(e.progress.frontier)
		e.recentIDs.retime()
	}
	e.watermark.Reconfigure(watermarkConfig(g.config), !slices.Equal(old.Time.Lanes, g.config.Time.Lanes))
	p := e.makePlan(g)
	e.plan.Store(p)
	for _, w := range e.workers {
		w.runners, w.due, w.host.env.Lists = w.runners[:0], buffer.Dawn, p.lists
		for _, r := range e.rules {
			if !r.Paused {
				w.runners = append(w.runners, r.runners[w.index])
			}
		}
	}
	e.reporter.due = buffer.Dawn
	e.reroute(p)
}

// reroute finds the buffered events' classes and keys anew.
func (e *Engine) reroute(plan *plan) {
	p := plan.preparer()
	defer p.release()
	for t := range e.waiting.All() {
		p.env.Event = &t.event
		p.route()
		*t = p.address(t.arrival)
	}
	p.takeTallies() // they were counted when they came
}

func (e *Engine) adoptRules(compiled []*compiledRule) {
	rules := make([]*rule, len(compiled))
	stays := make(map[*rule]bool, len(compiled))
	for i, c := range compiled {
		r := e.ruleByID(c.ID)
		edited := r == nil || r.compiledRule != c
		if r == nil {
			r = e.newRule(c)
		} else if edited {
			e.edit(r, c)
		}
		if edited {
			r.heading = newHeading(c, e.voice.secrets)
		}
		rules[i], stays[r] = r, true
	}
	for _, r := range e.rules {
		if !stays[r] {
			e.stop(r)
		}
	}
	e.rules = rules
	e.startRules()
}

func (e *Engine) newRule(c *compiledRule) *rule {
	r := &rule{compiledRule: c}
	r.overflows, r.suppressed, r.firing = e.newLedger(pauseEnds), e.newLedger(r.suppressionForgotten), e.newLedger(r.alertEnds)
	return r
}

func (e *Engine) edit(r *rule, c *compiledRule) {
	old := r.compiledRule
	if c.Paused || c.ResetReason(old.Rule) != "" {
		e.stop(r)
	} else if old.firesOnce() != c.firesOnce() || (old.Resolve == "") != (c.Resolve == "") {
		e.reporter.endAlerts(r)
	}
	r.compiledRule = c
	if !c.sameSuppression(old.Rule) {
		r.suppressed = e.newLedger(r.suppressionForgotten)
	} else if c.Suppress.For != old.Suppress.For || c.longestHold() != old.longestHold() {
		r.suppressed.retime()
	}
	if c.ResolveAfter != old.ResolveAfter {
		r.firing.retime()
	}
	for i, rn := range r.runners {
		e.workers[i].refit(rn, old)
	}
}

func (w *worker) refit(rn *runner, old *compiledRule) {
	if rn.windows != nil {
		w.refitWindows(rn, old)
		return
	}
	if !rn.rule.program.NeedsRefit(old.program) {
		return
	}
	for _, r := range rn.runs.Entries() {
		w.open(r)
		r.State.Refit(rn.rule.program)
		w.close(r, true)
	}
}

// stop drops a rule's state, apart from its suppression.
func (e *Engine) stop(r *rule) {
	e.reporter.endAlerts(r)
	for _, paused := range r.overflows.Entries() {
		if paused.State.count > 0 {
			e.reporter.writeOverflow(e.reporter.ownOutput(r, paused.Key(), instant{time: e.progress.frontier, phase: atPauseEnd}), paused.State)
		}
		r.overflows.Remove(paused)
	}
	for _, rn := range r.runners {
		rn.shard.Discard()
	}
	r.offset, r.space, r.runners = r.tally(), nil, nil
}

// startRules gives a space and runners to the rules that need them.
func (e *Engine) startRules() {
	spaces := map[string]*space{}
	for _, r := range e.rules {
		if r.space != nil {
			spaces[r.space.name] = r.space
		}
	}
	for _, r := range e.rules {
		if r.space != nil || r.Paused {
			continue
		}
		name := r.spaceName()
		if spaces[name] == nil {
			spaces[name] = newSpace(name, len(e.workers))
		}
		r.space, r.runsID = spaces[name], e.newStoreID()
		r.offset.events, r.offset.nilKeys, r.offset.errors =
			r.offset.events-r.space.events, r.offset.nilKeys-r.space.nilKeys, r.offset.errors-r.space.errors
		for _, w := range e.workers {
			r.runners = append(r.runners, w.newRunner(r))
		}
	}
}
