package engine

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/wire"
	"github.com/cepd/cepd/nfa"
)

// writer builds records, one at a time. It writes their JSON itself because events go in as they came, which
// encoding/json would scan and copy again.
type writer struct {
	*voice
	identity []byte // what the record's id is the hash of
	json     []byte
	taken    []nfa.Taken[*event.Event]
}

// closeWith ends a list or an object whose items were each followed by a comma.
func closeWith(dst []byte, bracket byte) []byte {
	return append(bytes.TrimSuffix(dst, []byte{','}), bracket)
}

const (
	idPrefix = `{"id":"`
	idBytes  = 16
	noID     = "00000000000000000000000000000000"
)

// begin starts a record. Its id is filled in at its end, from what was added to its identity.
func (w *writer) begin(kind Kind) {
	w.identity = wire.AppendText(append(w.identity[:0], w.origin...), string(kind))
	w.json = append(w.json[:0], idPrefix+noID+`","kind":"`...)
	w.json = append(append(w.json, kind...), '"')
}

func (w *writer) identify(number uint64) { w.identity = wire.AppendUint(w.identity, number) }

func (w *writer) end() []byte {
	sum := sha256.Sum256(w.identity)
	hex.Encode(w.json[len(idPrefix):], sum[:idBytes])
	w.json = append(w.json, '}')
	return bytes.Clone(w.json)
}

// idOf returns the id of a record that a writer has made.
func idOf(record []byte) string { return string(record[len(idPrefix):][:len(noID)]) }

func (w *writer) name(name string) {
	w.json = append(append(append(w.json, `,"`...), name...), `":`...)
}

func (w *writer) text(name, value string) {
	w.name(name)
	w.json = event.AppendString(w.json, value)
}

func (w *writer) number(name string, value int64) {
	w.name(name)
	w.json = strconv.AppendInt(w.json, value, 10)
}

func (w *writer) time(name string, value int64) {
	w.name(name)
	w.json = append(event.AppendTime(append(w.json, '"'), value), '"')
}

func (w *writer) beginRule(kind Kind, r *rule, key string) {
	w.begin(kind)
	w.identity = wire.AppendText(wire.AppendText(w.identity, r.ID), key)
	w.identify(uint64(r.version()))
	w.json = append(append(w.json, r.heading.rule...), `,"key":`...)
	var room [4]string
	parts := r.shownKey(room[:0], key)
	if !r.keyIsList() {
		w.json = event.AppendString(w.json, parts[0])
		return
	}
	w.json = append(w.json, '[')
	for _, part := range parts {
		w.json = append(event.AppendString(w.json, part), ',')
	}
	w.json = closeWith(w.json, ']')
}

func (w *writer) endRule(r *rule) []byte { return w.endWith(r.heading.labels, r.Shadow) }

func (w *writer) endWith(labels string, shadow bool) []byte {
	w.json = append(w.json, labels...)
	if shadow {
		w.json = append(w.json, `,"shadow":true`...)
	}
	return w.end()
}

func (w *writer) beginAttempt(kind Kind, r *rule, key string, a *attempt, time int64) {
	w.beginRule(kind, r, key)
	w.taken = a.AppendTaken(w.taken[:0])
	w.time("start", w.taken[0].Event.Time)
	w.time("time", time)
	// Only in a repeating group do steps take turns.
	slices.SortStableFunc(w.taken, func(a, b nfa.Taken[*event.Event]) int { return a.Step - b.Step })
	w.json = append(w.json, `,"events":{`...)
	for i, t := range w.taken {
		if i == 0 || w.taken[i-1].Step != t.Step {
			w.json = append(append(w.json, r.heading.steps[t.Step]...), ":["...)
		}
		w.event(r, t.Event)
		if i == len(w.taken)-1 || w.taken[i+1].Step != t.Step {
			w.json = append(w.json, ']')
		}
		w.json = append(w.json, ',')
		w.identify(uint64(t.Step))
		w.identify(t.Event.Position)
	}
	w.json = closeWith(w.json, '}')
	clear(w.taken)
}

func (w *writer) waitingFor(r *rule, steps []int) {
	w.json = append(w.json, `,"waitingFor":[`...)
	for _, step := range steps {
		w.json = append(append(w.json, r.heading.steps[step]...), ',')
	}
	w.json = closeWith(w.json, ']')
}

// event writes an event, and as much of its envelope as the rule reads.
func (w *writer) event(r *rule, e *event.Event) {
	w.raw(e.Raw())
	if e.Envelope == nil || !r.readsSubject && !r.readsHeaders {
		return
	}
	if w.json = bytes.TrimRight(w.json[:len(w.json)-1], " \t"); w.json[len(w.json)-1] != '{' {
		w.json = append(w.json, ',')
	}
	envelope := w.secrets.HideEnvelope(e.Envelope)
	if r.readsSubject {
		w.json = append(event.AppendString(append(w.json, `"_subject":`...), envelope.Subject), ',')
	}
	if r.readsHeaders {
		w.json = append(w.json, `"_headers":{`...)
		for _, name := range slices.Sorted(maps.Keys(envelope.Headers)) {
			w.json = append(event.AppendString(w.json, name), ':')
			w.json = append(event.AppendString(w.json, strings.Join(envelope.Headers[name], ", ")), ',')
		}
		w.json = closeWith(w.json, '}')
	}
	w.json = closeWith(w.json, '}')
}

// raw writes valid JSON as it came, unless that would break the record's line.
func (w *writer) raw(text string) {
	w.json = append(w.json, event.OneLine(w.secrets.Hide(text))...)
}
