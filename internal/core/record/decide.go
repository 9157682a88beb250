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
	if r.Rule.FiresOnce() && p.withholdWhileFiring(r, m) {
		return
	}
	if r.Rule.Suppress.For > 0 && m.Suppressible && p.suppress(r, m) {
		return
	}
	m.truncated = p.spend(r)
	if m.truncated > MaxTruncated {
		p.dropRecords(r, &Overflow{Dropped: 1, Limit: MatchLimit, MatchTime: m.Time})
		return
	}
	a.Counts.Matches++
	if r.Rule.FiresOnce() {
		p.begin(r, m)
	}
}

// withholdWhileFiring withholds a match of a key that is firing, and reports whether it did.
func (p *Reporter) withholdWhileFiring(r *Result, m *Match) bool {
	firing := r.Rule.Alerts.Firing.Get(r.Key)
	switch {
	case firing != nil:
		if r.Rule.Remind > 0 {
			p.refresh(firing, r, m)
		}
		p.withhold(r, trace.Firing, 0)
	case m.Refreshes:
		r.Body = nil
	}
	return firing != nil || m.Refreshes
}

// suppress withholds a match that is too close to those that were let through, and reports whether it did.
func (p *Reporter) suppress(r *Result, m *Match) bool {
	a, next := r.Rule.Alerts, state.Value{Since: m.Time}
	if e := a.Suppressed.Get(m.SuppressBy); e != nil {
		last := e.State
		switch {
		// A match that a skip strategy held back can be older than the last one.
		case max(m.Time, last.Since) >= r.Rule.SuppressionEnd(min(m.Time, last.Since)):
			next.Since = max(m.Time, last.Since)
		case r.Rule.Allows(&last):
			next = state.Value{Since: last.Since, Allowed: last.Allowed + 1}
		default:
			last.Count++
			a.Suppressed.Put(m.SuppressBy, last)
			a.Counts.Suppressed++
			p.withhold(r, trace.Suppressed, r.Rule.SuppressionEnd(last.Since))
			return true
		}
		m.suppressed = last.Count
	}
	a.Suppressed.Put(m.SuppressBy, next)
	p.Growth += state.ValueBytes(m.SuppressBy)
	return false
}

// WillSuppress reports whether what has been reported so far is enough to suppress the match of a window, whose
// matches come in order of time. Workers may call it.
func (a *Alerts) WillSuppress(m *Match) bool {
	if a.Rule.Suppress.For == 0 || !m.Suppressible {
		return false
	}
	e := a.Suppressed.Get(m.SuppressBy)
	return e != nil && !a.Rule.Allows(&e.State) && e.State.Since <= m.Time && m.Time < a.Rule.SuppressionEnd(e.State.Since)
}

// Allows reports whether a suppression lets another match through before its end.
func (r *Rule) Allows(suppression *state.Value) bool {
	return int(suppression.Allowed)+1 < r.Suppress.Allow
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
