package rule

import "github.com/cepd/cepd/internal/core/event"

// Counters count the events that a rule's expressions have seen, and their failures.
// Each goroutine keeps its own, and they are added up for a status.
type Counters struct {
	Events, NilKeys, Errors uint64
	LastError               error
	LastErrorEvent          *event.Event
}

// Fail counts an error, unless it is nil. e is nil where no event caused the error.
func (c *Counters) Fail(err error, e *event.Event) {
	if err != nil {
		c.Errors++
		c.LastError, c.LastErrorEvent = err, e
	}
}

// Add adds other counters, and keeps the last error of the later event.
func (c *Counters) Add(other Counters) {
	c.Events += other.Events
	c.NilKeys += other.NilKeys
	c.Errors += other.Errors
	if other.LastError != nil && other.lastErrorPosition() >= c.lastErrorPosition() {
		c.LastError, c.LastErrorEvent = other.LastError, other.LastErrorEvent
	}
}

func (c *Counters) lastErrorPosition() uint64 {
	if c.LastErrorEvent == nil {
		return 0
	}
	return c.LastErrorEvent.Position
}
