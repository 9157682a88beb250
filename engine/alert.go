package engine

import (
	"cmp"
	"strconv"
	"time"

	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/trace"
	"github.com/cepd/cepd/internal/core/wire"
	"github.com/cepd/cepd/pattern"
)

const (
	defaultResolveAfter = 7 * 24 * time.Hour
	// countMemory is how long after a suppression its count waits for the next match to carry it.
	countMemory = 30 * 24 * time.Hour
)

// firesOnce reports whether a key is reported only when it starts firing.
func (r *compiledRule) firesOnce() bool { return r.Resolve != "" || r.For > 0 }

func (r *rule) alertEnds(n *note) int64 {
	if r.window != nil {
		return nanos.Never
	}
	return nanos.Add(n.since, int64(cmp.Or(r.ResolveAfter, defaultResolveAfter)))
}

// longestHold is how long after its own time a match is expected to come out from behind an older attempt.
func (r *compiledRule) longestHold() time.Duration {
	if skipOf(r.Rule).Strategy == pattern.NoSkip {
		return 0
	}
	return cmp.Or(r.Pattern.Within, countMemory)
}

func (r *rule) suppressionForgotten(n *note) int64 {
	ends := nanos.Add(nanos.Add(n.since, int64(r.Suppress.For)), int64(r.longestHold()))
	if n.count > 0 {
		return nanos.Add(ends, int64(countMemory))
	}
	return ends
}

// match lets a match through, unless its key is firing or it is suppressed.
func (p *reporter) match(o *output) {
	r := o.rule
	if r.firesOnce() && r.firing.find(o.key) != nil {
		p.withhold(o, trace.Firing, 0)
		return
	}
	if r.Suppress.For > 0 && p.suppress(o) {
		return
	}
	r.counts.matches++
	if r.firesOnce() {
		r.firing.put(nil, o.key, note{since: o.time, match: idOf(o.json), labels: r.heading.labels, shadow: o.shadow, over: o.over})
		p.engine.budget.Growth += noteSize(o.key)
	}
}

// suppress reports whether a match is held back. If not, it adds to its record how many were.
func (p *reporter) suppress(o *output) bool {
	r := o.rule
	var heldBack uint64
	if o.suppressible {
		e := r.suppressed.find(o.suppressBy)
		// A match that was held can be older than the last one let through.
		if e != nil && max(o.ownTime, e.State.since) < nanos.Add(min(o.ownTime, e.State.since), int64(r.Suppress.For)) {
			r.suppressed.put(e, o.suppressBy, note{since: e.State.since, count: e.State.count + 1})
			r.counts.suppressed++
			p.withhold(o, trace.Suppressed, nanos.Add(e.State.since, int64(r.Suppress.For)))
			return true
		}
		since := o.ownTime
		if e != nil {
			heldBack, since = e.State.count, max(since, e.State.since)
		}
		r.suppressed.put(e, o.suppressBy, note{since: since})
		p.engine.budget.Growth += noteSize(o.suppressBy)
	}
	o.json = append(strconv.AppendUint(append(o.json[:len(o.json)-1], `,"suppressed":`...), heldBack, 10), '}')
	return false
}

// resolve ends a key's alert. What resolved a held match has no say over an alert that another one began.
func (p *reporter) resolve(o *output) {
	if e := o.rule.firing.find(o.key); e != nil && e.State.over == o.over {
		p.endAlert(o, e)
	}
}

// endAlert stops a key's firing, and gives the output its record. That goes where the match went.
func (p *reporter) endAlert(o *output, firing *noteEntry) {
	r, alert := o.rule, firing.State
	r.firing.Remove(firing)
	if r.Resolve == "" {
		return
	}
	r.counts.resolved++
	p.beginRule(Resolved, r, o.key)
	p.identity = wire.AppendText(p.identity, alert.match)
	if o.over {
		p.time("time", o.ownTime)
	} else {
		p.time("time", o.time)
	}
	p.text("match", alert.match)
	o.kind, o.shadow, o.json = Resolved, alert.shadow, p.endWith(alert.labels, alert.shadow)
}

// endAlerts resolves every key of a rule that can no longer tell when they end.
func (p *reporter) endAlerts(r *rule) {
	for _, e := range r.firing.Entries() {
		p.endAlert(p.ownOutput(r, e.Key(), instant{time: p.engine.progress.frontier, phase: atAlertEnd}), e)
	}
}
