package record

import (
	"time"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/keyed"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/state"
)

// This file holds each rule and key to Limits.BurstBytes of records in a minute.

const (
	burstInterval = int64(time.Minute)
	// MaxTruncated is how many truncated matches one rule and key can have in a minute.
	MaxTruncated = 10_000
	// LeastBytes is the logical size of a record without its events.
	LeastBytes = 256
	// Counting for each key would slow the usual rule, whose keys have few records. So records are counted in buckets
	// of keys, and for each key only after its bucket has had a sixteenth of the limit.
	bucketNames = "0123456789abcdefghijklmnopqrstuv"
	bucketShare = 16
)

func burstEnd(v *state.Value) int64 { return nanos.Add(v.Since, burstInterval) }

// LeastBytes returns the logical size of a match's record without its events.
func (m *Match) LeastBytes() int64 {
	bytes := int64(LeastBytes)
	for _, v := range m.Values {
		bytes += int64(len(v.Text))
	}
	return bytes
}

// MeasureIfShort measures a record whose events are few. That is best done while they are in the cache.
func (r *Result) MeasureIfShort() { r.measure(8) }

// measure sets the logical size of a match's or a timeout's record, unless it has more than so many events.
func (r *Result) measure(maxEvents int) {
	var a *Attempt
	var rows []*event.Event
	bytes := int64(LeastBytes)
	switch body := r.Body.(type) {
	case *Timeout:
		a = body.Attempt
	case *Match:
		a, bytes = body.Attempt, body.LeastBytes()
		if body.Rows != nil {
			rows = body.Rows.Events
		}
	}
	if maxEvents >= 0 && len(rows) > maxEvents {
		return
	}
	for _, e := range rows {
		bytes += int64(len(e.Raw()))
	}
	for ; a != nil && maxEvents != 0; a = a.Prefix() {
		bytes += int64(len(a.Last().Raw()))
		maxEvents--
	}
	if a == nil {
		r.bytes = bytes
	}
}

// spend counts a record against its key's budget for the minute. It returns 0 if the record fits. Otherwise no further
// record of that minute fits, and it returns how many matches have not, or for a timeout some number above 0.
func (p *Reporter) spend(r *Result) (over uint64) {
	limit := uint64(p.encoder.config.Limits.BurstBytes)
	if limit == 0 || !r.Rule.hasBudget() {
		return 0
	}
	a := r.Rule.Alerts
	minute := r.Time - (r.Time%burstInterval+burstInterval)%burstInterval
	own, counted := spent(a.burstKeys, r.Key, minute)
	if !own.OverBudget && r.bytes == 0 {
		r.measure(-1)
	}
	if !counted {
		name := bucketNames[keyed.GroupOf(r.Key)%len(bucketNames):][:1]
		bucket, _ := spent(a.burstBuckets, name, minute)
		own.Count = bucket.Count // all of which may have been this key's
		bucket.Count += uint64(r.bytes)
		if bucket.Count <= limit/bucketShare {
			a.burstBuckets.Put(name, bucket)
			return 0
		}
	}
	if !own.OverBudget {
		own.Count += uint64(r.bytes)
		if own.Count <= limit {
			a.burstKeys.Put(r.Key, own)
			return 0
		}
		own.Count, own.OverBudget = 0, true // from here on it counts matches
	}
	if r.Kind() == KindMatch {
		own.Count++
	}
	a.burstKeys.Put(r.Key, own)
	return max(1, own.Count)
}

// spent returns what a key of a map has spent in a minute, and whether that has been counted at all.
func spent(m *state.Map, key string, minute int64) (state.Value, bool) {
	if m.Len() > 0 {
		if e := m.Get(key); e != nil && e.State.Since == minute {
			return e.State, true
		}
	}
	return state.Value{Since: minute}, false
}

// dropRecords turns a result into an overflow of timeouts or matches. Those of one key and instant make one record.
func (p *Reporter) dropRecords(r *Result, o *Overflow) {
	last := &p.lastDropped[0]
	if o.Limit == MatchLimit {
		last = &p.lastDropped[1]
	}
	if first := *last; first != nil && first.Rule == r.Rule && first.Key == r.Key && first.Horizon() == r.Horizon() && first.Phase == r.Phase {
		first.Body.(*Overflow).Dropped += o.Dropped
		r.Rule.Alerts.Counts.Dropped += o.Dropped
		r.Body = nil
		return
	}
	o.Position = r.Serial
	p.overflow(r, o)
	if r.Body != nil {
		*last = r
	}
}

// timeout lets a timeout through, or past the key's budget makes it an overflow.
func (p *Reporter) timeout(r *Result) {
	if p.spend(r) > 0 {
		p.dropRecords(r, &Overflow{Dropped: 1, Limit: BurstLimit})
		return
	}
	r.Rule.Alerts.Counts.Timeouts++
}
