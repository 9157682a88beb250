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
	plan     *plan.Plan
	encoder  *Encoder // for the ids of the matches that begin alerts
	alerts   []*Alerts
	// None of alerts has a deadline before due, or anything to forget before forgetAt.
	due, forgetAt int64
	// shortestRemind is the least remind among them, or 0.
	shortestRemind int64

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
func (p *Reporter) SetPlan(next *plan.Plan) { p.plan, p.encoder = next, NewEncoder(next) }

// SetRules comes after that, with the alerts of all the stage's rules.
func (p *Reporter) SetRules(alerts []*Alerts) {
	p.alerts, p.due, p.forgetAt = alerts, nanos.Dawn, nanos.Dawn
	p.shortestRemind = 0
	for _, a := range alerts {
		if remind := int64(a.Rule.Remind); remind > 0 && (remind < p.shortestRemind || p.shortestRemind == 0) {
			p.shortestRemind = remind
		}
	}
}

// Add takes results for the next report.
func (p *Reporter) Add(results ...Result) { p.incoming = append(p.incoming, results...) }

// Report returns the results that are to be published, in order. They are valid until [Reporter.Release].
// Workers may still add results from the horizon on, so those wait. If it makes many reminders it stops sooner,
// and goes on when it is called again. It returns the horizon that it has reached.
func (p *Reporter) Report(dst []*Result, horizon Horizon) ([]*Result, Horizon) {
	now := horizon.Time
	if horizon == End {
		now = p.progress.Frontier
	}
	dst = p.report(dst, horizon, now, p.shortestRemind > 0)
	if p.horizon == End {
		p.Forget() // only now, since the end of the input may have released matches that need what goes
	}
	return dst, p.horizon
}

// Take is Report and Release for a stage that has come as far as now. Its results stay valid.
func (p *Reporter) Take(dst []*Result, now int64) []*Result {
	first := len(dst)
	dst = p.report(dst, End, now, false)
	for i := first; i < len(dst); i++ {
		dst[i] = new(*dst[i])
	}
	p.Release()
	return dst
}

func (p *Reporter) report(dst []*Result, horizon Horizon, now int64, mayStop bool) []*Result {
	p.horizon, p.lastDropped = horizon, [2]*Result{}
	first := len(dst)
	for i := range p.incoming {
		if r := &p.incoming[i]; r.before(horizon) {
			r.sequence = i
			dst = append(dst, r)
		}
	}
	slices.SortFunc(dst[first:], compare)
	stopped := false
	for _, r := range dst[first:] {
		stopped = mayStop && r.Rule != nil && !p.approach(min(r.Time, p.progress.Frontier))
		if stopped {
			break
		}
		if r.Rule != nil && !p.withholdUncovered(r) {
			p.decide(r)
		}
	}
	if !stopped && (!mayStop || p.approach(now)) {
		// A reminder at the horizon's own time waits for the results of that time's deadlines.
		p.passAllDeadlines(now, (&Result{Instant: p.progress.At(now, atReminder)}).before(horizon))
	}
	if len(p.own) > 0 {
		dst = append(dst, p.own...)
		slices.SortFunc(dst[first:], compare)
	}
	return dst[:first+len(slices.DeleteFunc(dst[first:], func(r *Result) bool { return r.Body == nil || !r.before(p.horizon) }))]
}

// MaxReminders is about how many reminders a report has at most. It bounds memory, and changes no record. Tests lower it.
var MaxReminders = 1 << 14

// approach passes the deadlines before a time, in steps that are too short for a key to have two reminders.
// If it has made too many results on the way, it moves the horizon back to the next deadline and returns false.
func (p *Reporter) approach(time int64) bool {
	for p.due < time {
		before := len(p.own)
		p.passAllDeadlines(min(time, nanos.Add(p.due, p.shortestRemind))-1, true)
		if len(p.own) > max(before, MaxReminders) && p.due < time {
			p.horizon = p.progress.At(p.due, atReminder).Horizon()
			return false
		}
	}
	return true
}

// Release drops the reported results once they have been encoded.
func (p *Reporter) Release() {
	p.incoming = slices.DeleteFunc(p.incoming, func(r Result) bool { return r.before(p.horizon) })
	p.own = slices.DeleteFunc(p.own, func(r *Result) bool { return r.before(p.horizon) })
}

// Due returns a time before which the reporter has nothing to report.
func (p *Reporter) Due() int64 {
	if len(p.incoming) > 0 || len(p.own) > 0 {
		return nanos.Dawn
	}
	return p.due
}

// CountErrors counts the failures of emit in results that have been encoded.
func CountErrors(results []*Result) {
	for _, r := range results {
		if m, ok := r.Body.(*Match); ok {
			r.Rule.Alerts.Counters.FailAt(m.emitError, m.Event, r.Time)
			m.emitError = nil
		}
	}
}

func (p *Reporter) decide(r *Result) {
	if _, traced := r.Body.(*Trace); traced {
		return // its rule may be of another stage
	}
	a, now := r.Rule.Alerts, min(r.Time, p.progress.Frontier)
	// Matches that the end of the input releases must still meet the suppression and the budget of their own time.
	if r.Time != nanos.Never {
		a.forget(now)
	}
	p.passDeadlines(a, now, r.Phase > atReminder || r.Time > now)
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
	p.due, p.forgetAt = min(p.due, a.deadline()), min(p.forgetAt, a.nextToForget())
}

func (p *Reporter) passAllDeadlines(now int64, remindsAtNow bool) {
	if p.due > now {
		return
	}
	p.due = nanos.Never
	for _, a := range p.alerts {
		p.passDeadlines(a, now, remindsAtNow)
		p.due = min(p.due, a.deadline())
	}
}

// Forget drops the suppressions and budgets that the frontier has passed.
func (p *Reporter) Forget() {
	if p.forgetAt > p.progress.Frontier {
		return
	}
	p.forgetAt = nanos.Never
	for _, a := range p.alerts {
		a.forget(p.progress.Frontier)
		p.forgetAt = min(p.forgetAt, a.nextToForget())
	}
}

// passDeadlines passes a rule's deadlines up to a time. The reminders of that very time come later, unless remindsAtNow is set.
func (p *Reporter) passDeadlines(a *Alerts, now int64, remindsAtNow bool) {
	if a.Rule.Remind > 0 && remindsAtNow {
		p.remind(a, now)
	} else if a.Rule.Remind > 0 {
		p.remind(a, nanos.Sub(now, 1))
	}
	for _, sums := range a.overflows {
		for e := sums.Due(now); e != nil; e = sums.Due(now) {
			p.endOverflowInterval(a, sums, e)
		}
	}
	for e := a.Firing.Due(now); e != nil; e = a.Firing.Due(now) {
		p.EndAlert(a, e, p.progress.At(a.alertTimeout(&e.State), atAlertTimeout), Expired)
	}
}

func (p *Reporter) addOwn(a *Alerts, key string, at Instant, body Body) {
	p.own = append(p.own, &Result{Instant: at, Rule: a.Rule, Key: key, Body: body, sequence: p.made})
	p.made++
}
