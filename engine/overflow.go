package engine

import (
	"time"

	"github.com/cepd/cepd/internal/core/nanos"
)

const (
	// overflowPause is the event time between two overflow records of one key.
	overflowPause = time.Minute
	// mostPauses bounds the memory that a rule's pauses take when a flood of keys is being evicted.
	mostPauses = 1 << 16
)

func pauseEnds(n *note) int64 { return nanos.Add(n.since, int64(overflowPause)) }

// overflow gives an output its record, or keeps its count for the record at the end of the key's pause.
func (p *reporter) overflow(o *output) {
	r := o.rule
	r.counts.dropped += uint64(o.dropped)
	if e := r.overflows.find(o.key); e != nil {
		n := e.State
		n.count, n.evicted = n.count+uint64(o.dropped), n.evicted || o.evicted
		r.overflows.put(e, o.key, n)
		return
	}
	p.writeOverflow(o, note{count: uint64(o.dropped), evicted: o.evicted})
	if r.overflows.Len() < mostPauses {
		r.overflows.put(nil, o.key, note{since: o.time})
	}
}

func (p *reporter) endPause(r *rule, e *noteEntry) {
	if e.State.count == 0 {
		r.overflows.Remove(e)
		return
	}
	ends := pauseEnds(&e.State)
	p.writeOverflow(p.ownOutput(r, e.Key(), p.atDeadline(ends, atPauseEnd)), e.State)
	r.overflows.put(e, e.Key(), note{since: ends})
}

func (p *reporter) writeOverflow(o *output, n note) {
	p.beginRule(Overflow, o.rule, o.key)
	p.identify(uint64(o.time))
	p.identify(o.position)
	p.dropped(o.time, n)
	o.kind, o.shadow, o.json = Overflow, o.rule.Shadow, p.endRule(o.rule)
}

func (p *reporter) dropped(time int64, n note) {
	limits := p.engine.config.Limits
	reason, limit := "attempts", int64(limits.Attempts)
	if n.evicted {
		reason, limit = "stateBytes", limits.StateBytes
	}
	p.time("time", time)
	p.number("dropped", int64(n.count))
	p.text("reason", reason)
	p.number("limit", limit)
}
