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

	horizon  Horizon // of the last report
	incoming []Result
	// lastDropped has the last overflow of timeouts, and that of matches, which this report has let through.
	lastDropped [2]*Result
	// own are the results that the reporter has made itself, which need no further decision.
	own  []*Result
	made int // how many those have been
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
// They are valid until [Reporter.Release]. Workers may still add results from the horizon on, so those wait.
func (p *Reporter) Report(earlier []*Result, horizon Horizon) []*Result {
	p.horizon, p.lastDropped = horizon, [2]*Result{}
	all := earlier
	for i := range p.incoming {
		if r := &p.incoming[i]; r.before(horizon) {
			r.sequence = i
			all = append(all, r)
		}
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
	return slices.DeleteFunc(all, func(r *Result) bool { return r.Body == nil || !r.before(horizon) })
}

// Release drops the reported results once they have been encoded, and counts the errors of that.
func (p *Reporter) Release() {
	for i := range p.incoming {
		if m, ok := p.incoming[i].Body.(*Match); ok {
			p.incoming[i].Rule.Alerts.Counters.Fail(m.emitError, m.Event)
		}
	}
	p.incoming = slices.DeleteFunc(p.incoming, func(r Result) bool { return r.before(p.horizon) })
	p.own = slices.DeleteFunc(p.own, func(r *Result) bool { return r.before(p.horizon) })
}

func (p *Reporter) decide(r *Result) {
	a, now := r.Rule.Alerts, min(r.Time, p.progress.Frontier)
	// Matches that the end of the input releases must still meet the suppression and the budget of their own time.
	if r.Time != nanos.Never {
		a.expire(now)
	}
	p.passDeadlines(a, now)
	switch body := r.Body.(type) {
	case *Match:
		p.match(r, body)
	case *Resolved:
		p.resolve(r, body)
	case *Overflow:
		if body.Limit == MatchLimit {
			p.dropRecords(r, body)
		} else {
			p.overflow(r, body)
		}
	case *Timeout:
		p.timeout(r)
	}
	p.due = min(p.due, a.deadline())
}

func (p *Reporter) passAllDeadlines() {
	now, finished := p.horizon.Time, p.horizon == End
	if finished {
		now = p.progress.Frontier
	}
	if p.due > now {
		return
	}
	p.due = nanos.Never
	for _, a := range p.alerts {
		if finished { // until then, the end of the input may yet release matches that need what would expire
			a.expire(now)
		}
		p.passDeadlines(a, now)
		p.due = min(p.due, a.deadline())
	}
}

func (p *Reporter) passDeadlines(a *Alerts, now int64) {
	for _, sums := range a.overflows {
		for e := sums.Due(now); e != nil; e = sums.Due(now) {
			p.endOverflowInterval(a, sums, e)
		}
	}
	for e := a.Firing.Due(now); e != nil; e = a.Firing.Due(now) {
		p.EndAlert(a, e, p.progress.At(a.alertTimeout(&e.State), atAlertTimeout), ByTimeout)
	}
}

func (p *Reporter) addOwn(a *Alerts, key string, at Instant, body Body) {
	p.own = append(p.own, &Result{Instant: at, Rule: a.Rule, Key: key, Body: body, sequence: p.made})
	p.made++
}
