package record

import (
	"strconv"

	"github.com/cepd/cepd/internal/core/rule"
)

// This file has what the rules that read a rule's records need of its results.

// Feed returns what a rule must name in from to read the result, and whether that is a shadow's.
// The feed is zero for a kind that cannot be read.
func (r *Result) Feed() (feed rule.Feed, shadow bool) {
	switch body := r.Body.(type) {
	case *Match, *Timeout:
		return rule.Feed{Rule: r.Rule.ID, Kind: string(r.Kind())}, r.Rule.Shadow
	case *Resolved:
		return rule.Feed{Rule: r.Rule.ID, Kind: string(r.Kind())}, body.alert.Shadow
	}
	return rule.Feed{}, false
}

// Unpublished reports whether the result exists only for the rules that read it. A loss is always published.
func (r *Result) Unpublished() bool {
	return r.Rule != nil && r.Rule.NoReport && r.Kind() != KindOverflow
}

// ClosesWindow reports whether the result is that of a window which has ended at its instant,
// or a row that has waited for the others of its time, or for the last of all.
func (r *Result) ClosesWindow() bool {
	m, ok := r.Body.(*Match)
	return ok && r.Phase == AtDeadline && (m.Window != nil || r.Rule.Part != nil && r.Rule.Part.Over || m.Rows != nil && m.Rows.AtInputEnd)
}

// OwnTime returns the time that the result's record shows, which is before its instant if it was held back.
func (r *Result) OwnTime() int64 {
	switch body := r.Body.(type) {
	case *Match:
		return body.Time
	case *Resolved:
		return body.Time
	}
	return r.Time
}

// Reveal returns a result's record with nothing redacted, and a number made from its id. The JSON is valid until the next call.
// For an inner part of a query it is only the row.
func (e *Encoder) Reveal(r *Result) (json []byte, id uint64) {
	const idStart, idDigits = len(`{"id":"`), 16
	e.revealing = r.Rule.Alerts.Rule.masksAllOf(r.Rule) // the end of an alert may be of the version before an edit
	defer func() { e.revealing = false }()
	if m, ok := r.Body.(*Match); ok && r.Rule.IsInner() {
		e.json, e.secrets = e.appendID(e.json[:0], r), nil
		id, _ = strconv.ParseUint(string(e.json[:idDigits]), 16, 64)
		e.json = e.json[:0]
		e.row(r.Rule, m)
		clear(e.taken)
		return e.json, id
	}
	e.write(r)
	id, _ = strconv.ParseUint(string(e.json[idStart:idStart+idDigits]), 16, 64)
	return e.json, id
}
