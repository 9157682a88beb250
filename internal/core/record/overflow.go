package record

import (
	"time"

	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/state"
)

const (
	// overflowInterval is the least event time between two like overflow records of one key. Overflows within it are summed.
	overflowInterval = time.Minute
	// maxOverflowKeys bounds the memory that those sums take when a flood of keys is being evicted.
	maxOverflowKeys = 1 << 16
)

// overflowSums has the keys that have had an overflow record in the last interval, and what they have lost since.
type overflowSums struct {
	*state.Map
	limit Limit // unless a value is OverBudget, which stands for StateLimit
}

func overflowIntervalEnd(v *state.Value) int64 { return nanos.Add(v.Since, int64(overflowInterval)) }

// overflow lets a key's first overflow through, and adds later ones to the sum for the end of the interval.
func (p *Reporter) overflow(r *Result, o *Overflow) {
	a := r.Rule.Alerts
	a.Counts.Dropped += o.Dropped
	sums := a.overflows[0]
	for _, other := range a.overflows {
		if other.limit == o.Limit {
			sums = other
		}
	}
	r.Body = o
	if e := sums.Get(r.Key); e != nil {
		sums.Put(r.Key, state.Value{Since: e.State.Since, Count: e.State.Count + o.Dropped, OverBudget: e.State.OverBudget || o.Limit == StateLimit})
		r.Body = nil
	} else if sums.Len() < maxOverflowKeys && r.Time != nanos.Never {
		sums.Put(r.Key, state.Value{Since: r.Time})
	}
}

func (p *Reporter) endOverflowInterval(a *Alerts, sums overflowSums, e *state.Entry) {
	if e.State.Count == 0 {
		sums.Remove(e)
		return
	}
	end := overflowIntervalEnd(&e.State)
	p.reportSum(a, sums, e, p.progress.At(end, atOverflowSummary))
	sums.Put(e.Key(), state.Value{Since: end})
}

func (p *Reporter) reportSum(a *Alerts, sums overflowSums, e *state.Entry, at Instant) {
	o := &Overflow{Dropped: e.State.Count, Limit: sums.limit}
	if o.Limit != AttemptLimit {
		o.Position = uint64(e.State.Since) // an edit can end the interval at the time of its first overflow
	}
	if e.State.OverBudget {
		o.Limit = StateLimit
	}
	if o.Dropped > 0 {
		p.addOwn(a, e.Key(), at, o)
	}
}
