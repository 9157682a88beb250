package state

import (
	"encoding/json"

	"github.com/cepd/cepd/internal/core/wire"
)

// Alert is what is kept of the match that has made a key fire. It is replaced, never changed.
type Alert struct {
	MatchID string
	// Labels and Shadow are the match's. The alert's later records repeat them, so that they reach the same sinks.
	// Labels and Details are members of a JSON object, each after a comma.
	Labels string
	// RevealedLabels is Labels without redaction, for the rules that read the alert's end. It is empty if they are the same.
	RevealedLabels string
	// Details has the data and the message, as a record shows them. With reminders, they are the latest ones.
	Details string
	Shadow  bool
	// Unreported is the whole record of a match that a warm-up has yet to publish. Only a warm-up's images have it.
	Unreported string
	// EndsAtOnce marks an alert whose end is the very next result. Such an alert is never stored in an image.
	EndsAtOnce bool
}

// Bytes returns what an alert, which may be nil, adds to the logical size of its entry.
func (a *Alert) Bytes() int64 {
	if a == nil {
		return 0
	}
	return int64(len(a.Labels) + len(a.RevealedLabels) + len(a.Details) + len(a.Unreported))
}

// appendValue leaves out the fields of version 2 if they are empty.
func appendValue(dst []byte, v *Value, _ SaveEvent) []byte {
	var a Alert
	if v.Alert != nil {
		a = *v.Alert
	}
	dst = wire.AppendUint(wire.AppendInt(dst, v.Since), v.Count)
	dst = wire.AppendText(wire.AppendText(dst, a.MatchID), a.Labels)
	dst = wire.AppendBool(wire.AppendBool(dst, a.Shadow), v.OverBudget)
	if v.Allowed == 0 && a.Details == "" && a.RevealedLabels == "" && a.Unreported == "" {
		return dst
	}
	dst = wire.AppendText(wire.AppendText(wire.AppendUint(dst, uint64(v.Allowed)), a.Details), a.RevealedLabels)
	if a.Unreported == "" {
		return dst
	}
	return wire.AppendText(dst, a.Unreported)
}

func readValue(r *wire.Reader) Value {
	v := Value{Since: r.Int(), Count: r.Uint()}
	a := Alert{MatchID: r.Text(), Labels: r.Text(), Shadow: r.Bool()}
	v.OverBudget = r.Bool()
	if r.More() {
		v.Allowed, a.Details, a.RevealedLabels = uint32(r.Uint()), r.Text(), r.Text()
	}
	if r.More() {
		a.Unreported = r.Text()
	}
	for _, members := range [...]string{a.Labels, a.RevealedLabels, a.Details} {
		r.Require(members == "" || json.Valid([]byte(`{"":0`+members+"}")))
	}
	if a.MatchID != "" {
		v.Alert = new(a)
	}
	return v
}
