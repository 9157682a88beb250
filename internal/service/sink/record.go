package sink

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/output"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/internal/service/silence"
)

// filter picks a sink's records. The digest of its JSON is stored with the progress, so the field names must stay.
type filter struct {
	Kinds, Rules []string
	Labels       map[string]string
	// reminders says whether those are picked, whatever Kinds has.
	reminders bool
}

func newFilter(settings config.Sink, format format) filter {
	asked := slices.Contains(settings.Kinds, string(engine.Match)) || slices.Contains(settings.Kinds, string(engine.Reminder))
	return filter{Kinds: settings.Kinds, Rules: settings.Rules, Labels: settings.Labels, reminders: asked && !format.keepsAlerts}
}

// pick reads an entry's record, and reports whether the sink should send it.
// A message that is no record is picked too, so that it is counted as refused.
func (f filter) pick(entry output.TailEntry) (r record, picked bool) {
	if entry.Record == nil {
		return r, false
	}
	r = readRecord(entry)
	return r, !r.isValid() || f.picks(r)
}

func (f filter) picks(r record) bool {
	ofKind := slices.Contains(f.Kinds, string(r.Kind))
	if r.Kind == engine.Reminder {
		ofKind = f.reminders
	}
	if r.Shadow || !ofKind {
		return false
	}
	if r.Rule == "" { // a source's record has neither rule nor labels, and was asked for by its kind
		return true
	}
	for name, wanted := range f.Labels {
		if value, ok := r.Labels[name]; !ok || value != wanted {
			return false
		}
	}
	return len(f.Rules) == 0 || slices.Contains(f.Rules, r.Rule)
}

// picksTrimmed is picks for a record of which only the subject and the labels are left.
func (f filter) picksTrimmed(t output.Trimmed) bool {
	kind, rule := t.Origin()
	return f.picks(record{Kind: kind, Rule: rule, Labels: t.Labels})
}

// record is a stored record, with the fields that every format needs read.
type record struct {
	ID      string            `json:"id"`
	Kind    engine.Kind       `json:"kind"`
	Rule    string            `json:"rule"`
	Source  string            `json:"source"`
	Sink    string            `json:"sink"`
	Reason  string            `json:"reason"`
	Key     json.RawMessage   `json:"key"`
	Labels  map[string]string `json:"labels"`
	Shadow  bool              `json:"shadow"`
	Message string            `json:"message"`
	// Firing marks a match that a resolved record will end, and a reminder or a resolved record has the id of that match in Match.
	Firing bool   `json:"firing"`
	Match  string `json:"match"`

	json []byte
	// position and stored are the record's sequence and timestamp in the stream.
	position uint64
	stored   time.Time
	// description is that of the rule today.
	description string
	// outOfTurn marks a match that is sent when the sink has passed it, and afterSilence says that a silence's end is why.
	outOfTurn, afterSilence bool
}

var recordID = regexp.MustCompile(`^[\w-]+$`)

// readRecord returns the zero record for a message that is no record: any client of NATS can write to the stream.
func readRecord(entry output.TailEntry) record {
	r := record{json: entry.Record, position: entry.Cursor.Position, stored: entry.Cursor.Stamp}
	if err := json.Unmarshal(entry.Record, &r); err != nil || len(r.ID) > 128 || !recordID.MatchString(r.ID) || r.Kind == "" {
		return record{}
	}
	return r
}

func (r record) isValid() bool { return r.ID != "" }

// key returns the key as text. A key of several parts stays JSON, so that no two keys read the same.
func (r record) key() string { return textOf(r.Key) }

func (r record) target() silence.Target {
	return silence.Target{Rule: r.Rule, Key: model.KeyParts(r.Key), Labels: r.Labels}
}

// field is a named value of a record, for people to read.
type field struct{ name, text string }

// fields returns the members of the record's data, and the other fields worth showing. It leaves out labels and events.
func (r record) fields() (data, others []field) {
	var all, members map[string]json.RawMessage
	_ = json.Unmarshal(r.json, &all)          // readRecord has checked that it is JSON
	_ = json.Unmarshal(all["data"], &members) // not every record has data
	for _, name := range slices.Sorted(maps.Keys(members)) {
		data = append(data, field{name, textOf(members[name])})
	}
	for _, name := range []string{
		"reason", "start", "time", "window", "update", "suppressed", "waitingFor", "dropped", "limit",
		"position", "watermark", "from", "to", "match",
	} {
		if text := textOf(all[name]); text != "" && text != "0" {
			others = append(others, field{name, text})
		}
	}
	return data, others
}

// textOf returns a JSON string's text, and any other value as it is written.
func textOf(value json.RawMessage) string {
	var text *string // stays nil for null
	if err := json.Unmarshal(value, &text); err == nil && text != nil {
		return *text
	}
	return strings.ToValidUTF8(string(value), string(utf8.RuneError))
}

const ellipsis = "…"

// shorten returns at most limit bytes of a text.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}

// digest hashes a value's JSON. Digests are stored, so the result must never change.
func digest[T any](value T) string {
	sum := sha256.Sum256(encode(value))
	return hex.EncodeToString(sum[:16])
}

// encode writes a value made of texts, times, lists and maps, which cannot fail.
func encode[T any](value T) []byte {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return buffer.Bytes()
}
