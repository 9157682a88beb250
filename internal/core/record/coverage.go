package record

import (
	"time"

	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/state"
	"github.com/cepd/cepd/internal/core/trace"
)

// ReportsFrom returns when the rule has covered its warm-up, or nanos.Never while that is unknown.
func (a *Alerts) ReportsFrom() int64 { return nanos.Add(a.CoveredSince, int64(a.Rule.Warmup)) }

// Covers reports whether the rule has seen enough by a time to report, or to be read as a feature.
func (a *Alerts) Covers(time int64) bool { return a.Rule.Warmup == 0 || time >= a.ReportsFrom() }

// Uncovered is what the explanation says of a result that comes too early.
func (a *Alerts) Uncovered() trace.Effect {
	return trace.Effect{What: trace.Uncovered, Why: "the rule reports nothing until " + nanos.Time(a.ReportsFrom()).Format(time.RFC3339Nano)}
}

// withholdUncovered withholds a match or a timeout that comes before the rule has covered its warm-up, and reports whether it did.
func (p *Reporter) withholdUncovered(r *Result) bool {
	a := r.Rule.Alerts
	if a.Rule.Warmup == 0 || r.Kind() != KindMatch && r.Kind() != KindTimeout || a.Covers(r.OwnTime()) {
		return false
	}
	r.Body = nil
	if p.Tracing {
		r.Body = &Trace{a.Uncovered()}
	}
	return true
}

// Adopt takes over the coverage and the firing keys of the same rule in a warm-up, but not its suppression.
func (p *Reporter) Adopt(a, warmed *Alerts) {
	a.CoveredSince = warmed.CoveredSince
	a.Counts.Dropped += warmed.Counts.Dropped
	warmed.Firing.CopyTo(func(string) *state.Map { return a.Firing })
	a.rewriteAlerts(func(alert *state.Alert) { alert.Unreported = "" })
	a.rescheduleReminders(p.progress.Frontier)
	p.due = min(p.due, a.deadline())
}
