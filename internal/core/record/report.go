package record

import (
	"slices"

	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/state"
)

// Reporter puts the results of a stage in order, and makes the decisions that depend on that order: suppression,
// the start and end of alerts, and the summing of overflows.
type Reporter struct {
	// Growth is at least the logical bytes that the stage has added to its state. The budget resets it.
	Growth int64
	// Tracing makes a withheld match a trace that says why.
	Tracing bool

	progress *Progress
	ids      *state.IDs
	encoder  *Encoder // for the ids of the matches that begin alerts
	alerts   []*Alerts
	due      int64 // none of alerts has an earlier deadline

	incoming []Result
	// own are the results that the reporter has made itself, which need no further decision.
	own []*Result
}

// NewReporter returns a reporter that needs [Reporter.SetPlan] before its first use.
func NewReporter(progress *Progress, ids *state.IDs) *Reporter {
	return &Reporter{progress: progress, ids: ids}
}

// SetPlan comes before the rules are added, edited and stopped for a new plan.
func (p *Reporter) SetPlan(next *plan.Plan) { p.encoder = NewEncoder(next) }

// SetRules comes after that, with the alerts of all the stage's rules.
func (p *Reporter) SetRules(alerts []*Alerts) { p.alerts, p.due = alerts, nanos.Dawn }

// Add takes results for the next report.
func (p *Reporter) Add(results ...Result) { p.incoming = append(p.incoming, results...) }

// Report adds the results that are to be published to those of earlier stages, and returns all of them in order.
// They are valid until [Reporter.Release].
func (p *Reporter) Report(earlier []*Result) []*Result {
	all := earlier
	for i := range p.incoming {
		p.incoming[i].sequence = i
		all = append(all, &p.incoming[i])
	}
	fresh := all[len(earlier):]
	slices.SortFunc(fresh, compare)
	for _, r := range fresh {
		if r.Rule != nil {
			p.decide(r)
		}
	}
	p.passAllDeadlines()
	if len(earlier) > 0 || len(p.own) > 0 {
		all = append(all, p.own...)
		slices.SortFunc(all, compare)
	}
	return slices.DeleteFunc(all, func(r *Result) bool { return r.Body == nil })
}

// Release drops the results once they have been encoded, and counts the errors of that.
func (p *Reporter) Release() {
	for i := range p.incoming {
		if m, ok := p.incoming[i].Body.(*Match); ok {
			p.incoming[i].Rule.Alerts.Counters.Fail(m.emitError, m.Event)
		}
	}
	clear(p.incoming)
	p.incoming, p.own = p.incoming[:0], nil
}

func (p *Reporter) decide(r *Result) {
	a, now := r.Rule.Alerts, min(r.Time, p.progress.Frontier)
	// Matches that the end of the input releases must still meet the suppression of their own time.
	if r.Time != nanos.Never {
		a.Suppressed.Expire(now)
	}
	p.passDeadlines(a, now)
	switch body := r.Body.(type) {
	case *Match:
		p.match(r, body)
	case *Resolved:
		p.resolve(r, body)
	case *Overflow:
		p.overflow(r, body)
	case *Timeout:
		a.Counts.Timeouts++
	}
	p.due = min(p.due, a.deadline())
}

func (p *Reporter) passAllDeadlines() {
	frontier := p.progress.Frontier
	if p.due > frontier {
		return
	}
	p.due = nanos.Never
	for _, a := range p.alerts {
		a.Suppressed.Expire(frontier)
		p.passDeadlines(a, frontier)
		p.due = min(p.due, a.deadline())
	}
}

func (p *Reporter) passDeadlines(a *Alerts, now int64) {
	for e := a.Overflows.Due(now); e != nil; e = a.Overflows.Due(now) {
		p.endOverflowInterval(a, e)
	}
	for e := a.Firing.Due(now); e != nil; e = a.Firing.Due(now) {
		p.EndAlert(a, e, p.progress.At(a.alertTimeout(&e.State), atAlertTimeout), ByTimeout)
	}
}

func (p *Reporter) addOwn(a *Alerts, key string, at Instant, body Body) {
	p.own = append(p.own, &Result{Instant: at, Rule: a.Rule, Key: key, Body: body, sequence: len(p.own)})
}
