package record

import (
	"time"

	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/state"
	"github.com/cepd/cepd/internal/core/trace"
)

// match lets a match through, unless its key is firing already, it is suppressed, or the key has had too many.
func (p *Reporter) match(r *Result, m *Match) {
	a := r.Rule.Alerts
	if r.Rule.FiresOnce() && a.Firing.Get(r.Key) != nil {
		p.withhold(r, trace.Firing, 0)
		return
	}
	if r.Rule.Suppress.For > 0 && m.Suppressible && p.suppress(r, m) {
		return
	}
	m.truncated = p.spend(r)
	if m.truncated > MaxTruncated {
		p.dropRecords(r, &Overflow{Dropped: 1, Limit: MatchLimit, matchTime: m.Time})
		return
	}
	a.Counts.Matches++
	if r.Rule.FiresOnce() {
		id := string(p.encoder.appendID(nil, r))
		clear(p.encoder.taken)
		a.Firing.Put(r.Key, state.Value{Since: r.Time, MatchID: id, Labels: r.Rule.labels, Shadow: r.Rule.Shadow, EndsAtOnce: m.ResolvedWhileHeld})
		p.Growth += state.ValueBytes(r.Key)
	}
}

// suppress withholds a match that is too close to the last one that was let through, and reports whether it did.
func (p *Reporter) suppress(r *Result, m *Match) bool {
	a, since := r.Rule.Alerts, m.Time
	if e := a.Suppressed.Get(m.SuppressBy); e != nil {
		last := e.State
		// A match that a skip strategy held back can be older than the last one.
		if max(m.Time, last.Since) < r.Rule.SuppressionEnd(min(m.Time, last.Since)) {
			a.Suppressed.Put(m.SuppressBy, state.Value{Since: last.Since, Count: last.Count + 1})
			a.Counts.Suppressed++
			p.withhold(r, trace.Suppressed, r.Rule.SuppressionEnd(last.Since))
			return true
		}
		m.suppressed, since = last.Count, max(since, last.Since)
	}
	a.Suppressed.Put(m.SuppressBy, state.Value{Since: since})
	p.Growth += state.ValueBytes(m.SuppressBy)
	return false
}

// withhold keeps a match from being published. until is the end of its suppression.
func (p *Reporter) withhold(r *Result, why trace.What, until int64) {
	r.Body = nil
	if !p.Tracing {
		return
	}
	effect := trace.Effect{What: why}
	if why == trace.Suppressed {
		effect.Why = "matches are held back until " + nanos.Time(until).Format(time.RFC3339Nano)
	}
	r.Body = &Trace{effect}
}

// resolve ends a key's alert. An event that resolved a held match does not end an alert that another match began.
func (p *Reporter) resolve(r *Result, b *Resolved) {
	e := r.Rule.Alerts.Firing.Get(r.Key)
	if e == nil || e.State.EndsAtOnce != (b.Reason == WhileHeld) {
		r.Body = nil
		return
	}
	r.Body = r.Rule.Alerts.end(e, b)
}

// EndAlert ends the alert of one of a.Firing's entries.
func (p *Reporter) EndAlert(a *Alerts, firing *state.Entry, at Instant, reason Reason) {
	p.addOwn(a, firing.Key(), at, a.end(firing, &Resolved{Time: at.Time, Reason: reason}))
}

// end stops a key's firing. It returns b, completed, or nil if the rule does not report the ends of its alerts.
func (a *Alerts) end(firing *state.Entry, b *Resolved) Body {
	b.matchID, b.labels, b.shadow = firing.State.MatchID, firing.State.Labels, firing.State.Shadow
	a.Firing.Remove(firing)
	if a.Rule.Resolve == "" {
		return nil
	}
	a.Counts.Resolved++
	return b
}
