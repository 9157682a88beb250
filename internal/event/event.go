// Package event owns what an event is: its raw JSON, the one-pass scan that
// validates it and finds the fields that rules read, the values of those
// fields, and the reading and writing of times.
package event

import "unsafe"

// Envelope is what came with an event from NATS.
type Envelope struct {
	Subject string
	Headers map[string][]string
}

// Event is a JSON object and the fields that were found in it. It takes 64
// bytes, and should stay so: a million can be live at once.
type Event struct {
	Time     int64     // event time in nanoseconds
	Arrival  uint64    // orders events of equal time
	Position uint64    // line or stream sequence
	Envelope *Envelope // nil on files

	raw   string
	slots string // slotSize bytes for each field; the collector need not look inside
}

// FromRaw returns an event for a JSON object that was validated before. It
// has no slots, so every Get searches the text.
func FromRaw(raw string) *Event {
	return &Event{raw: trimSpace(raw)}
}

// Raw returns the JSON object as it came, without surrounding white space.
func (e *Event) Raw() string { return e.raw }

// Root returns the whole event as an Object.
func (e *Event) Root() Value { return Value{Kind: Object, Text: e.raw} }

// Order returns what events are sorted by.
func (e *Event) Order() (time int64, arrival uint64) { return e.Time, e.Arrival }

// Get returns a field's value, which is Nil if the event has none. A field that
// the event was not scanned for is searched in the text, so events kept under
// earlier rules stay right under new ones. The value's Text may alias the event.
func (e *Event) Get(f *Field) Value {
	at := f.slot * slotSize
	if at+slotSize > len(e.slots) {
		return e.search(f)
	}
	slot := e.slots[at : at+slotSize]
	tag, bits := slotTag(slot[0]), load(slot, 1)
	switch {
	case tag <= tagFloat:
		return Value{Kind: Kind(tag), Bits: bits}
	case tag <= tagObject:
		return Value{Kind: Kind(tag), Text: spanOf(e.raw, bits)}
	case tag == tagMissing:
		return Value{}
	case tag == tagLiteral:
		return parseValue(spanOf(e.raw, bits))
	}
	return e.search(f)
}

func (e *Event) search(f *Field) Value {
	v := e.Root()
	for _, name := range f.path {
		v = v.Member(name)
	}
	return v
}

// Clone returns a copy that owns its bytes. The Envelope is shared.
func (e *Event) Clone() *Event {
	owned := make([]byte, len(e.raw)+len(e.slots))
	split := copy(owned, e.raw)
	copy(owned[split:], e.slots)
	clone, text := *e, alias(owned)
	clone.raw, clone.slots = text[:split], text[split:]
	return &clone
}

// alias views b as a string, which holds for as long as b is left unchanged.
func alias(b []byte) string {
	return unsafe.String(unsafe.SliceData(b), len(b)) //nolint:gosec // Copying here would double the cost of an event.
}
