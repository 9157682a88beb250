package record

import (
	"cmp"
	"slices"

	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/redact"
	"github.com/cepd/cepd/internal/core/state"
)

// This file has the life of an alert: its start, its reminders and its end.

// maxKeptDetails bounds the data and the message that an alert keeps only to be listed. Past it, the data is left out.
const maxKeptDetails = 4 << 10

// begin makes a match's key fire.
func (p *Reporter) begin(r *Result, m *Match) {
	a, e := r.Rule.Alerts, p.encoder
	alert := &state.Alert{MatchID: string(e.appendID(nil, r)), Labels: r.Rule.labels, Shadow: r.Rule.Shadow, EndsAtOnce: m.ResolvedWhileHeld}
	clear(e.taken)
	alert.Details = e.keptDetails(r, m)
	if len(r.Rule.Exprs.Labels) > 0 {
		alert.Labels, alert.RevealedLabels = e.keptLabels(r, m)
	}
	a.Firing.Put(r.Key, state.Value{Since: r.Time, Alert: alert})
	p.Growth += state.ValueBytes(r.Key) + alert.Bytes()
	if r.Rule.Remind > 0 {
		a.scheduleReminder(r.Key, r.Time, r.Time)
	}
}

// refresh gives a firing key's reminders the data and the message of a match that is not reported.
func (p *Reporter) refresh(firing *state.Entry, r *Result, m *Match) {
	alert := *firing.State.Alert
	alert.Details = p.encoder.keptDetails(r, m)
	r.Rule.Alerts.Counters.FailAt(p.encoder.failure, m.Event, r.Time)
	if alert.Details != firing.State.Details {
		p.Growth += max(0, alert.Bytes()-firing.State.Bytes())
		r.Rule.Alerts.Firing.Put(r.Key, state.Value{Since: firing.State.Since, Alert: new(alert)})
	}
}

func (e *Encoder) keptDetails(r *Result, m *Match) string {
	e.json, e.secrets = e.json[:0], r.Rule.Secrets
	e.bind(r, m)
	e.data(r.Rule)
	if r.Rule.Remind == 0 && len(e.json) > maxKeptDetails {
		e.json = e.json[:0]
	}
	e.message(r.Rule)
	return string(e.json)
}

// keptLabels returns a match's labels as they are shown, and as they really are if that differs.
func (e *Encoder) keptLabels(r *Result, m *Match) (shown, revealed string) {
	e.json, e.secrets = e.json[:0], r.Rule.Secrets
	e.bind(r, m)
	e.matchLabels(r.Rule)
	shown = string(e.json)
	if len(e.secrets) == 0 {
		return shown, ""
	}
	e.json, e.masked = e.json[:0], nil
	e.matchLabels(r.Rule)
	if string(e.json) == shown {
		return shown, ""
	}
	return shown, string(e.json)
}

// scheduleReminder sets the first reminder after a time, for an alert that began at since. There is none from the alert's timeout on.
func (a *Alerts) scheduleReminder(key string, since, after int64) {
	next := nanos.Never
	if every := int64(a.Rule.Remind); every > 0 && since != nanos.Never {
		after = max(after, since)
		next = nanos.Add(after, every-int64(uint64(after-since)%uint64(every)))
	}
	if next < min(a.Rule.AlertEnd(since), nanos.Never-1) {
		a.reminders.Put(key, state.Value{Since: next})
	} else {
		a.cancelReminder(key)
	}
}

func (a *Alerts) cancelReminder(key string) {
	if a.reminders.Len() == 0 {
		return
	}
	if e := a.reminders.Get(key); e != nil {
		a.reminders.Remove(e)
	}
}

// rescheduleReminders gives each firing key its first reminder after a time.
func (a *Alerts) rescheduleReminders(after int64) {
	for _, e := range a.Firing.Entries() {
		a.scheduleReminder(e.Key(), e.State.Since, after)
	}
}

// remind makes the reminders up to a time.
func (p *Reporter) remind(a *Alerts, until int64) {
	for e := a.reminders.Due(until); e != nil; e = a.reminders.Due(until) {
		key, time := e.Key(), e.State.Since
		firing := a.Firing.Get(key)
		if firing == nil { // only a damaged image has such an entry
			a.reminders.Remove(e)
			continue
		}
		p.addOwn(a, key, p.progress.At(time, atReminder), &Reminder{since: firing.State.Since, alert: firing.State.Alert})
		a.Counts.Reminders++
		a.scheduleReminder(key, firing.State.Since, time)
	}
}

// resolve ends a key's alert. An event that resolved a held match does not end an alert that another match began.
func (p *Reporter) resolve(r *Result, b *Resolved) {
	e := r.Rule.Alerts.Firing.Get(r.Key)
	if e == nil || e.State.EndsAtOnce != b.WhileHeld {
		r.Body = nil
		return
	}
	r.Body = r.Rule.Alerts.end(e, b)
}

// EndAlert ends the alert of one of a.Firing's entries.
func (p *Reporter) EndAlert(a *Alerts, firing *state.Entry, at Instant, reason Reason) {
	p.addOwn(a, firing.Key(), at, a.end(firing, &Resolved{Time: at.Time, Reason: reason}))
}

func (p *Reporter) endAlerts(a *Alerts, reason Reason) {
	for _, e := range a.Firing.Entries() {
		p.EndAlert(a, e, Instant{Time: p.progress.Frontier, Phase: atAlertTimeout}, reason)
	}
}

// end stops a key's firing. It returns b, completed, or nil if the rule does not report the ends of its alerts.
func (a *Alerts) end(firing *state.Entry, b *Resolved) Body {
	b.alert = firing.State.Alert
	a.cancelReminder(firing.Key())
	a.Firing.Remove(firing)
	if a.Rule.Resolve == "" {
		return nil
	}
	a.Counts.Resolved++
	return b
}

// rewriteAlerts changes what is kept of each alert.
func (a *Alerts) rewriteAlerts(change func(*state.Alert)) {
	for _, e := range a.Firing.Entries() {
		alert := *e.State.Alert
		change(&alert)
		if alert != *e.State.Alert {
			a.Firing.Put(e.Key(), state.Value{Since: e.State.Since, Alert: &alert})
		}
	}
}

// Redact gives the rule other secrets. If one is new, its alerts forget their details, and mask the labels that could show it.
// No result of the rule may be waiting to be encoded.
func (a *Alerts) Redact(secrets redact.Paths) {
	if added := slices.DeleteFunc(slices.Clone(secrets), func(path string) bool { return slices.Contains(a.Rule.Secrets, path) }); len(added) > 0 {
		names := a.Rule.labelsThatShow(added)
		a.rewriteAlerts(func(alert *state.Alert) {
			alert.Details = ""
			if masked := maskLabels(alert.Labels, names); masked != alert.Labels {
				alert.Labels, alert.RevealedLabels = masked, cmp.Or(alert.RevealedLabels, alert.Labels)
			}
		})
	}
	a.Rule.setSecrets(secrets)
}
