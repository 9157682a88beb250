package event

import "strings"

// Bare returns a copy without slots, which is smaller to keep and slower to read. The Envelope is shared.
func (e *Event) Bare() *Event {
	bare := *e
	bare.raw, bare.slots = strings.Clone(e.raw), ""
	return &bare
}
