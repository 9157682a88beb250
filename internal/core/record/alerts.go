package record

import (
	"time"

	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/redact"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/state"
)

// Alerts is what the reporter keeps for one rule. It lasts as long as the rule's id does.
type Alerts struct {
	// Rule is the current version.
	Rule *Rule
	// Firing has the keys whose alert has not ended. Suppressed has the last match that was let through for each text
	// of suppress.by.
	Suppressed, Firing *state.Map
	// reminders has the time of the next one of each firing key that will get one.
	reminders *state.Map
	overflows [3]overflowSums
	// burstKeys and burstBuckets count the bytes of this minute's records.
	burstKeys, burstBuckets *state.Map

	// CoveredSince is the time from which the rule has seen every event. It is nanos.Never before the first, and while it is paused.
	CoveredSince int64

	Counts Counts
	// Counters has the failures of emit.
	Counters rule.Counters
}

// Counts counts what became of a rule's results.
type Counts struct{ Matches, Timeouts, Suppressed, Resolved, Reminders, Dropped uint64 }

// NewAlerts returns the alerts of a new rule.
func (p *Reporter) NewAlerts(c *rule.Compiled, secrets redact.Paths) *Alerts {
	a := &Alerts{CoveredSince: nanos.Never}
	a.Rule = newRule(c, a, secrets)
	for i, limit := range [...]Limit{AttemptLimit, BurstLimit, MatchLimit} {
		a.overflows[i] = overflowSums{state.NewMap(p.ids.Next(), overflowIntervalEnd), limit}
	}
	a.burstKeys, a.burstBuckets = state.NewMap(p.ids.Next(), burstEnd), state.NewMap(p.ids.Next(), burstEnd)
	a.Suppressed = state.NewMap(p.ids.Next(), a.suppressionExpiry)
	a.Firing = state.NewMap(p.ids.Next(), a.alertTimeout)
	a.Firing.OfAlerts = true
	a.reminders = state.NewMap(p.ids.Next(), func(next *state.Value) int64 { return next.Since })
	return a
}

// Maps returns all of the state. Images list the maps' ids in this order, so a new one goes last.
func (a *Alerts) Maps() [8]*state.Map {
	return [...]*state.Map{
		a.overflows[0].Map, a.Suppressed, a.Firing, a.overflows[1].Map, a.overflows[2].Map, a.burstKeys, a.burstBuckets, a.reminders,
	}
}

// CopyTo copies the state into the same rule of other engines. byKey picks the one for a key,
// and bySuppression the one for a text of suppress.by.
func (a *Alerts) CopyTo(byKey, bySuppression func(string) *Alerts) {
	for i, m := range a.Maps() {
		pick := byKey
		if m == a.Suppressed {
			pick = bySuppression
		}
		if m != a.burstBuckets {
			m.CopyTo(func(key string) *state.Map { return pick(key).Maps()[i] })
		}
	}
}

// Edit moves the alerts on to the rule's next version. It ends them if that would fire or resolve in another way.
func (p *Reporter) Edit(a *Alerts, next *rule.Compiled, secrets redact.Paths) {
	before, old := a.Rule, a.Rule.Compiled
	if !next.KeepsAlerts(old) {
		p.endAlerts(a, Edited)
	}
	a.Rule = newRule(next, a, secrets)
	if !a.Rule.masksAllOf(before) {
		a.rewriteAlerts(func(alert *state.Alert) { alert.RevealedLabels = "" }) // its readers may no longer take them for secret
	}
	if !next.KeepsSuppression(old) {
		a.Suppressed = state.NewMap(p.ids.Next(), a.suppressionExpiry)
	} else if next.Suppress.For != old.Suppress.For || next.MaxDelay != old.MaxDelay {
		a.Suppressed.Reschedule()
	}
	if next.AlertTimeout != old.AlertTimeout {
		a.Firing.Reschedule()
	}
	if next.Remind != old.Remind || next.AlertTimeout != old.AlertTimeout {
		a.rescheduleReminders(p.progress.Frontier)
	}
}

// Stop ends a rule's alerts and reports the overflows that it has summed up so far. Its suppression stays.
func (p *Reporter) Stop(a *Alerts, reason Reason) {
	a.CoveredSince = nanos.Never
	p.endAlerts(a, reason)
	for _, sums := range a.overflows {
		for _, e := range sums.Entries() {
			p.reportSum(a, sums, e, Instant{Time: p.progress.Frontier, Phase: atOverflowSummary})
			sums.Remove(e)
		}
	}
}

// forget drops the state whose end makes no record.
func (a *Alerts) forget(now int64) {
	a.Suppressed.Expire(now)
	a.burstKeys.Expire(now)
	a.burstBuckets.Expire(now)
}

func (a *Alerts) nextToForget() int64 {
	return min(a.Suppressed.Earliest(), a.burstKeys.Earliest(), a.burstBuckets.Earliest())
}

// deadline returns the next one that may make a record.
func (a *Alerts) deadline() int64 {
	deadline := min(a.Firing.Earliest(), a.reminders.Earliest())
	for _, sums := range a.overflows {
		deadline = min(deadline, sums.Earliest())
	}
	return deadline
}

func (a *Alerts) alertTimeout(firing *state.Value) int64 { return a.Rule.AlertEnd(firing.Since) }

// AlertEnd returns when an alert that began at a time ends by itself, or nanos.Never.
func (r *Rule) AlertEnd(since int64) int64 {
	if r.AlertTimeout == 0 {
		return nanos.Never
	}
	return nanos.Add(since, int64(r.AlertTimeout))
}

// suppressionExpiry returns when a suppression can be forgotten. A count of suppressed matches waits longer,
// for the next match to carry it.
func (a *Alerts) suppressionExpiry(last *state.Value) int64 {
	const countLife = 30 * 24 * time.Hour
	expiry := nanos.Add(a.Rule.SuppressionEnd(last.Since), int64(a.Rule.MaxDelay))
	if last.Count > 0 {
		return nanos.Add(expiry, int64(countLife))
	}
	return expiry
}

// SuppressionEnd returns until when a match at a time suppresses others.
func (r *Rule) SuppressionEnd(since int64) int64 { return nanos.Add(since, int64(r.Suppress.For)) }
