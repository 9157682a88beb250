package record

import (
	"time"

	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/state"
)

const (
	// overflowInterval is the least event time between two overflow records of one key. Overflows within it are summed.
	overflowInterval = time.Minute
	// maxOverflowKeys bounds the memory that those sums take when a flood of keys is being evicted.
	maxOverflowKeys = 1 << 16
)

func overflowIntervalEnd(v *state.Value) int64 { return nanos.Add(v.Since, int64(overflowInterval)) }

// overflow lets a key's first overflow through, and adds later ones to the sum for the end of the interval.
func (p *Reporter) overflow(r *Result, o *Overflow) {
	a := r.Rule.Alerts
	a.Counts.Dropped += o.Dropped
	if e := a.Overflows.Get(r.Key); e != nil {
		a.Overflows.Put(r.Key, state.Value{Since: e.State.Since, Count: e.State.Count + o.Dropped, Evicted: e.State.Evicted || o.Evicted})
		r.Body = nil
	} else if a.Overflows.Len() < maxOverflowKeys {
		a.Overflows.Put(r.Key, state.Value{Since: r.Time})
	}
}

func (p *Reporter) endOverflowInterval(a *Alerts, e *state.Entry) {
	if e.State.Count == 0 {
		a.Overflows.Remove(e)
		return
	}
	end := overflowIntervalEnd(&e.State)
	p.reportSummedOverflows(a, e, p.progress.At(end, atOverflowSummary))
	a.Overflows.Put(e.Key(), state.Value{Since: end})
}

func (p *Reporter) reportSummedOverflows(a *Alerts, e *state.Entry, at Instant) {
	if e.State.Count > 0 {
		p.addOwn(a, e.Key(), at, &Overflow{Dropped: e.State.Count, Evicted: e.State.Evicted})
	}
}
