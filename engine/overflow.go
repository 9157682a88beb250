package engine

import (
	"time"

	"github.com/cepd/cepd/internal/keyed"
)

// overflowPause is the event time between two overflow records of one key.
const overflowPause = int64(time.Minute)

// overflowState is a key that has had an overflow record, and what it has dropped since.
type overflowState struct {
	pauseEnds int64
	dropped   int
}

type overflows = keyed.Shard[overflowState, struct{}]

func newOverflows() *overflows {
	return keyed.NewShard(new(keyed.Table[overflowState, struct{}]), struct{}{})
}

// overflow gives an output its record, or keeps its count for the record at the end of the key's pause.
func (p *reporter) overflow(o *output) {
	paused, hash := o.rule.reports.overflows, keyed.HashOf(o.key)
	if e := paused.Find(o.key, hash); e != nil && p.endPauses(o.rule, e, o.time) {
		e.State.dropped += o.dropped
		paused.Changed(e, e.State.pauseEnds)
		return
	}
	o.json = p.overflowRecord(o)
	ends := later(o.time, overflowPause)
	paused.Add(ownKey(o.key, nil), hash, overflowState{pauseEnds: ends}, ends)
}

func (p *reporter) passOverflowDeadlines(r *rule) {
	for e := r.reports.overflows.Due(p.progress.frontier); e != nil; e = r.reports.overflows.Due(p.progress.frontier) {
		p.endPauses(r, e, p.progress.frontier)
	}
}

// endPauses brings a key up to a time, and reports whether it is then in a pause.
func (p *reporter) endPauses(r *rule, e *keyed.Entry[overflowState, struct{}], now int64) bool {
	for s := &e.State; s.pauseEnds <= now; {
		if s.dropped == 0 {
			r.reports.overflows.Remove(e)
			return false
		}
		o := &output{rule: r, key: e.Key(), kind: Overflow, dropped: s.dropped}
		o.instant = instant{cause: p.progress.causeOf(s.pauseEnds), time: s.pauseEnds, phase: atOverflowReport}
		o.json = p.overflowRecord(o)
		p.timed = append(p.timed, o)
		*s = overflowState{pauseEnds: later(s.pauseEnds, overflowPause)}
		r.reports.overflows.Changed(e, s.pauseEnds)
	}
	return true
}

func (p *reporter) overflowRecord(o *output) []byte {
	p.beginRule(Overflow, o.rule, o.key)
	p.identify(uint64(o.time))
	p.time("time", o.time)
	p.number("dropped", int64(o.dropped))
	p.number("limit", int64(p.attemptLimit))
	return p.endRule(o.rule)
}

// later adds a duration to a time. A sum too large to hold is still a deadline, so that the end of input passes it.
func later(time, duration int64) int64 {
	if sum := time + duration; sum >= time && sum != keyed.Never {
		return sum
	}
	return keyed.Never - 1
}
