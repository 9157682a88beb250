package record

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/redact"
	"github.com/cepd/cepd/internal/core/wire"
	"github.com/cepd/cepd/nfa"
)

// Encoder writes records, on one goroutine. It writes their JSON by hand because events go in as they came,
// and encoding/json would scan and copy each of them again.
type Encoder struct {
	plan   *plan.Plan
	config *plan.Config
	origin []byte // what every identity begins with

	// secrets are those of the record that is being written. There are none while it is revealed.
	secrets   redact.Paths
	revealing bool
	identity  []byte // what the record's id is the hash of
	json      []byte
	taken     []nfa.Taken[*event.Event] // the events of the record's attempt, by step
	scratch   []byte

	// env has the bound match, and masked the same with its secrets masked, or is nil. failure is its last error.
	env     cond.Env
	masked  *cond.Env
	failure error
}

// NewEncoder returns an encoder of the records that an engine makes under a plan.
func NewEncoder(p *plan.Plan) *Encoder {
	var created int64
	if !p.Config.Created.IsZero() {
		created = p.Config.Created.UnixNano()
	}
	origin := wire.AppendInt(wire.AppendText(nil, p.Config.Source), created)
	return &Encoder{plan: p, config: &p.Config, origin: origin, env: cond.Env{Lists: p.Lists}}
}

// Encode returns a result's record.
func (e *Encoder) Encode(r *Result) Record {
	record := Record{Kind: r.Kind(), Name: e.config.Source, Cause: r.Cause}
	if r.Rule != nil {
		record.Name, record.Shadow = r.Rule.Given.ID, r.Rule.Shadow
	}
	switch body := r.Body.(type) {
	case *Resolved:
		record.Shadow = body.alert.Shadow
	case *Reminder:
		record.Shadow = body.alert.Shadow
	case *Trace:
		record.Shadow = false
		record.JSON, _ = json.Marshal(body.Effect) //nolint:errchkjson // its raw parts are valid JSON
		return record
	}
	e.write(r)
	record.JSON = bytes.Clone(e.json)
	return record
}

func (e *Encoder) write(r *Result) {
	e.secrets, e.failure = e.config.Redact, nil
	if e.revealing {
		e.secrets = nil
	} else if r.Rule != nil {
		e.secrets = r.Rule.Secrets
	}
	e.json = e.appendID(append(e.json[:0], `{"id":"`...), r)
	e.json = append(append(append(e.json, `","kind":"`...), r.Kind()...), '"')
	if r.Rule != nil {
		e.json = append(e.json, r.Rule.header...)
		e.key(r.Rule, r.Key)
	} else {
		e.text("source", e.config.Source)
	}
	r.Body.write(e, r)
	clear(e.taken)
	e.json = append(e.json, '}')
}

// appendID appends a result's id. That depends only on the input, so a replay gives the same one.
func (e *Encoder) appendID(dst []byte, r *Result) []byte {
	const idBytes = 16
	e.identity = append(e.identity[:0], e.origin...)
	e.identifyText(string(r.Kind()))
	if r.Rule != nil {
		e.identifyText(r.Rule.ID)
		e.identifyText(r.Key)
		e.identify(uint64(r.Rule.ShownVersion()))
	}
	r.Body.identify(e, r)
	sum := sha256.Sum256(e.identity)
	return hex.AppendEncode(dst, sum[:idBytes])
}

func (e *Encoder) identify(numbers ...uint64) {
	for _, n := range numbers {
		e.identity = wire.AppendUint(e.identity, n)
	}
}

func (e *Encoder) identifyText(text string) { e.identity = wire.AppendText(e.identity, text) }

func (e *Encoder) name(name string) {
	e.json = append(append(append(e.json, `,"`...), name...), `":`...)
}

func (e *Encoder) text(name, value string) {
	e.name(name)
	e.json = event.AppendString(e.json, value)
}

func (e *Encoder) number(name string, value int64) {
	e.name(name)
	e.json = strconv.AppendInt(e.json, value, 10)
}

func (e *Encoder) time(name string, value int64) {
	e.name(name)
	e.json = append(event.AppendTime(append(e.json, '"'), value), '"')
}

// flag writes a field that is true, or nothing.
func (e *Encoder) flag(name string, set bool) {
	if set {
		e.name(name)
		e.json = append(e.json, "true"...)
	}
}

// closeWith ends a list or an object whose items were each followed by a comma.
func closeWith(dst []byte, bracket byte) []byte {
	return append(bytes.TrimSuffix(dst, []byte{','}), bracket)
}

func (e *Encoder) key(r *Rule, key string) {
	r.SetKey(&e.env, key)
	parts := e.env.Key
	if len(e.secrets) > 0 {
		r.maskKey(parts)
	}
	e.name("key")
	if !e.env.KeyIsList {
		e.json = appendKeyPart(e.json, parts[0])
		return
	}
	e.json = append(e.json, '[')
	for _, part := range parts {
		e.json = append(appendKeyPart(e.json, part), ',')
	}
	e.json = closeWith(e.json, ']')
}

func appendKeyPart(dst []byte, part string) []byte {
	if part == cond.NullKey {
		return append(dst, "null"...)
	}
	return event.AppendString(dst, part)
}

// Event returns an event as the records of a rule show it.
func (e *Encoder) Event(r *Rule, shown *event.Event) json.RawMessage {
	e.json, e.secrets = e.json[:0], r.Secrets
	e.event(r, shown)
	return bytes.Clone(e.json)
}

// event writes an event, the rule's fields, and as much of its envelope as the rule reads.
func (e *Encoder) event(r *Rule, shown *event.Event) {
	raw := shown.Raw()
	if len(shown.Computed()) > 0 && strings.Contains(raw, `"_fields"`) {
		raw = without(shown.Root(), "_fields") // the rule's take its place
	}
	e.raw(raw)
	if shown.Envelope == nil {
		return
	}
	showsEnvelope := (r.ReadsSubject || r.ReadsHeaders) && shown.Envelope.FromNATS()
	if !showsEnvelope && len(shown.Envelope.Computed) == 0 {
		return
	}
	e.json = bytes.TrimRight(e.json[:len(e.json)-1], " \t") // reopens the object
	if e.json[len(e.json)-1] != '{' {
		e.json = append(e.json, ',')
	}
	if showsEnvelope {
		e.envelope(r, e.secrets.HideEnvelope(shown.Envelope))
	}
	if fields := shown.Envelope.Computed; len(fields) > 0 {
		e.computed(r, fields)
	}
	e.json = closeWith(e.json, '}')
}

func without(object event.Value, name string) string {
	text := []byte{'{'}
	for key, literal := range object.Literals() {
		if key != name {
			text = append(append(append(event.AppendString(text, key), ':'), literal...), ',')
		}
	}
	return string(closeWith(text, '}'))
}

func (e *Encoder) computed(r *Rule, fields []event.Computed) {
	if len(e.secrets) > 0 {
		fields = r.maskFields(fields)
	}
	e.json = append(e.json, `"_fields":{`...)
	for i := range fields {
		e.json = append(cond.AppendValue(append(event.AppendString(e.json, fields[i].Name), ':'), fields[i].Value), ',')
	}
	e.json = closeWith(e.json, '}')
}

// envelope writes members, each followed by a comma.
func (e *Encoder) envelope(r *Rule, envelope *event.Envelope) {
	if r.ReadsSubject {
		e.json = append(event.AppendString(append(e.json, `"_subject":`...), envelope.Subject), ',')
	}
	if r.ReadsHeaders {
		e.json = append(e.json, `"_headers":{`...)
		for _, name := range slices.Sorted(maps.Keys(envelope.Headers)) {
			e.json = append(event.AppendString(e.json, name), ':')
			e.json = append(event.AppendString(e.json, strings.Join(envelope.Headers[name], ", ")), ',')
		}
		e.json = append(closeWith(e.json, '}'), ',')
	}
}

// raw writes valid JSON as it came, but on one line and with its secrets masked.
func (e *Encoder) raw(text string) {
	e.json = append(e.json, event.OneLine(e.secrets.Hide(text))...)
}
