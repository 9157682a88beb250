package rule

import (
	"cmp"
	"slices"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
)

// Counters count the events that a rule's expressions have seen, and their failures.
// Each goroutine keeps its own, and they are added up for a status.
type Counters struct {
	Events, NilKeys, Errors uint64
	LastError               error
	LastErrorEvent          *event.Event
	// LastErrorTime is in event time.
	LastErrorTime int64
	// MixedTypes is how often a comparison or a key met an unexpected type, and Mixed has the first few different ones.
	MixedTypes uint64
	Mixed      []cond.Mixed
}

// maxMixed is how many of a rule's comparisons of mixed types are named.
const maxMixed = 5

// Mix counts a comparison of mixed types.
func (c *Counters) Mix(m cond.Mixed, times uint64) {
	c.MixedTypes += times
	if len(c.Mixed) < maxMixed && !slices.Contains(c.Mixed, m) {
		c.Mixed = append(slices.Clip(c.Mixed), m) // copies of the counters share the slice
	}
}

// Fail counts an error on an event, unless the error is nil.
func (c *Counters) Fail(err error, e *event.Event) { c.FailAt(err, e, 0) }

// FailAt is Fail where e may be nil, since no event caused the error. That then has the time now.
func (c *Counters) FailAt(err error, e *event.Event, now int64) {
	if err == nil {
		return
	}
	if e != nil {
		now = e.Time
	}
	c.Errors++
	c.LastError, c.LastErrorEvent, c.LastErrorTime = err, e, now
}

// ForgetLastError leaves the count of errors as it is.
func (c *Counters) ForgetLastError() { c.LastError, c.LastErrorEvent, c.LastErrorTime = nil, nil, 0 }

// BeginVersion forgets what describes an earlier version's expressions, and leaves the counts as they are.
func (c *Counters) BeginVersion() {
	c.ForgetLastError()
	c.Mixed = nil
}

// Add adds other counters, and keeps the later of the two last errors.
func (c *Counters) Add(other Counters) {
	c.Events += other.Events
	c.NilKeys += other.NilKeys
	c.Errors += other.Errors
	c.MixedTypes += other.MixedTypes
	for _, m := range other.Mixed {
		c.Mix(m, 0)
	}
	if other.LastError == nil {
		return
	}
	order := cmp.Or(cmp.Compare(other.LastErrorTime, c.LastErrorTime), cmp.Compare(other.lastErrorPosition(), c.lastErrorPosition()))
	if c.LastError == nil || order >= 0 {
		c.LastError, c.LastErrorEvent, c.LastErrorTime = other.LastError, other.LastErrorEvent, other.LastErrorTime
	}
}

func (c *Counters) lastErrorPosition() uint64 {
	if c.LastErrorEvent == nil {
		return 0
	}
	return c.LastErrorEvent.Position
}
