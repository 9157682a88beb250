// Package event holds an event as its raw JSON, with the fields that rules read found in advance.
// Start at [Scanner.Scan], which validates an event and finds the fields of a [Schema] in one pass.
// [Event.Get] returns a field as a [Value], and a [TimeReader] reads a value as a time.
package event

import (
	"strings"
	"unsafe"

	"github.com/cepd/cepd/internal/core/prefetch"
)

// Envelope is what an event has beside its JSON: what came with it from NATS, and what a rule has worked out for it.
type Envelope struct {
	Subject  string
	Headers  map[string][]string
	Computed []Computed
}

// FromNATS reports whether an envelope, which may be nil, has a subject or headers.
func (e *Envelope) FromNATS() bool { return e != nil && (e.Subject != "" || len(e.Headers) > 0) }

// Computed is the value of one of a rule's fields.
type Computed struct {
	Name  string
	Value Value
	// Secret says that it came from a redacted field. It stays so if the rule is edited.
	Secret bool
}

// Event is a JSON object and the fields that were found in it. It takes 48
// bytes, and should stay so: a million can be live at once.
type Event struct {
	Time     int64     // event time in nanoseconds
	Arrival  uint64    // orders events of equal time
	Position uint64    // line or stream sequence
	Envelope *Envelope // nil on files, unless a rule has attached fields

	// text is a header, a slot of slotSize bytes for each field, and the JSON; or the JSON alone.
	// One string holds no pointers, so the garbage collector need not scan it.
	text string
}

// The header is a NUL, with which no JSON can begin, and then the offset of the JSON in three bytes.
const headerSize = 4

func (e *Event) rawStart() int {
	if len(e.text) < headerSize {
		return 0
	}
	header := uint32(e.text[0]) | uint32(e.text[1])<<8 | uint32(e.text[2])<<16 | uint32(e.text[3])<<24 // one load
	if byte(header) != 0 {
		return 0
	}
	return int(header >> 8)
}

// FromRaw returns an event for a JSON object that was validated before. It
// has no slots, so every Get searches the text.
func FromRaw(raw string) *Event {
	return &Event{text: strings.Trim(raw, " \t\r\n")}
}

// Raw returns the JSON object as it came, without surrounding white space.
func (e *Event) Raw() string { return e.text[e.rawStart():] }

// Computed returns the fields that a rule has attached to its copy of the event.
func (e *Event) Computed() []Computed {
	if e.Envelope == nil {
		return nil
	}
	return e.Envelope.Computed
}

// With returns a copy that has these fields attached. It shares the event's bytes.
func (e *Event) With(fields []Computed) *Event {
	both := &struct {
		Event
		envelope Envelope
	}{Event: *e}
	if e.Envelope != nil {
		both.envelope = *e.Envelope
	}
	both.envelope.Computed, both.Envelope = fields, &both.envelope
	return &both.Event
}

// FirstRecord is the least Arrival and Position of an event that is a rule's record, and no message.
const FirstRecord = 1 << 63

// IsRecord reports whether the event is a rule's record.
func (e *Event) IsRecord() bool { return e.Arrival >= FirstRecord }

// Root returns the whole event as an Object.
func (e *Event) Root() Value { return Value{Kind: Object, Text: e.Raw()} }

// Order returns what events are sorted by.
func (e *Event) Order() (time int64, arrival uint64) { return e.Time, e.Arrival }

// Get returns a field's value, which is Nil if the event has none. A field that
// the event was not scanned for is searched in the text, so events kept under
// earlier rules stay right under new ones. The value's Text may alias the event.
func (e *Event) Get(f *Field) Value {
	at, rawStart := headerSize+f.slot*slotSize, e.rawStart()
	if at >= rawStart {
		return e.search(f)
	}
	slot := e.text[at : at+slotSize]
	tag, bits := slotTag(slot[0]), load(slot, 1)
	switch {
	case tag <= tagFloat:
		return Value{Kind: Kind(tag), Bits: bits}
	case tag <= tagObject:
		return Value{Kind: Kind(tag), Text: e.text[rawStart+int(uint32(bits)) : rawStart+int(bits>>32)]}
	case tag == tagMissing:
		return Value{}
	case tag == tagLiteral:
		return parseValue(spanOf(e.Raw(), bits))
	}
	return e.search(f)
}

// Clone returns a copy that owns its bytes. The Envelope is shared.
func (e *Event) Clone() *Event {
	clone := new(Event)
	e.CopyTo(clone, make([]byte, e.Size()))
	return clone
}

// Size returns how many bytes CopyTo needs.
func (e *Event) Size() int { return len(e.text) }

// CopyTo makes dst a copy whose bytes are in room, which must not change afterwards.
func (e *Event) CopyTo(dst *Event, room []byte) {
	// Copying the event as a whole would wait for all earlier writes, if one of its fields has just been set.
	dst.Time, dst.Arrival, dst.Position, dst.Envelope = e.Time, e.Arrival, e.Position, e.Envelope
	dst.text = alias(room[:copy(room, e.text)])
}

// WithoutSlots returns a copy without slots, which is smaller to keep and slower to read. The Envelope is shared.
func (e *Event) WithoutSlots() *Event {
	return &Event{Time: e.Time, Arrival: e.Arrival, Position: e.Position, Envelope: e.Envelope, text: strings.Clone(e.Raw())}
}

// Prefetch starts to load the event's bytes.
func (e *Event) Prefetch() { prefetch.Text(e.text) }

// alias views b as a string, which is valid for as long as b is left unchanged.
func alias(b []byte) string {
	return unsafe.String(unsafe.SliceData(b), len(b)) //nolint:gosec // Copying here would double the cost of an event.
}
