package operator

import (
	"fmt"
	"slices"
	"time"

	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/trace"
	"github.com/cepd/cepd/internal/core/window"
	"github.com/cepd/cepd/internal/core/wire"
)

// This file decides when a key of a window rule with for or resolve starts firing, and when it stops.

// pending is how far a key has come towards firing, under a rule that fires once.
type pending struct {
	// While holds is set, since is the time of the first of the tests that having has passed in a row.
	// Otherwise it is when the key's alert ended with its window, or zero.
	since    int64
	testedTo int64 // the end of the latest window that was tested
	// unreadable says that the key's latest event was so, and readTo is then the time of the newest that was not.
	readTo int64
	// filterFailedAt is the time of the latest event that an error has kept from passing the filter, if filterFailed is set.
	filterFailedAt                         int64
	holds, fired, unreadable, filterFailed bool
}

// The first byte of an encoded pending has these bits. Version 1 has only the first.
const (
	holdsBit = 1 << iota
	unreadableBit
	filterFailedBit
	pendingBits
)

func (p *pending) append(dst []byte) []byte {
	var bits uint64
	if p.holds {
		bits |= holdsBit
	}
	if p.unreadable {
		bits |= unreadableBit
	}
	if p.filterFailed {
		bits |= filterFailedBit
	}
	dst = wire.AppendInt(wire.AppendInt(wire.AppendBool(wire.AppendUint(dst, bits), p.fired), p.since), p.testedTo)
	if p.unreadable {
		dst = wire.AppendInt(dst, p.readTo)
	}
	if p.filterFailed {
		dst = wire.AppendInt(dst, p.filterFailedAt)
	}
	return dst
}

func readPending(r *wire.Reader) pending {
	bits := r.Below(pendingBits)
	p := pending{holds: bits&holdsBit != 0, unreadable: bits&unreadableBit != 0, fired: r.Bool(), since: r.Int(), testedTo: r.Int()}
	if p.unreadable {
		p.readTo = r.Int()
	}
	if bits&filterFailedBit != 0 {
		p.filterFailed, p.filterFailedAt = true, r.Int()
	}
	return p
}

// Gone implements part of window.Host.
func (o *windowOperator) Gone(time int64) {
	fired := o.pending.fired
	o.stopHolding(record.Expired)
	if fired {
		o.pending.since = time
	}
}

func (o *windowOperator) testForAlert(t *window.Test) (reported bool) {
	p, resolve := o.pending, o.program().Resolve
	// A late event cannot revive a window once a newer one has been tested, or its alert has come and gone.
	if t.Late && (t.End < p.testedTo || !p.holds && p.since != 0 && t.Start < p.since) {
		return false
	}
	p.testedTo = max(p.testedTo, t.End)
	passes, err := o.having(t)
	over := !passes
	if p.fired && resolve != nil && err == nil {
		over, err = resolve.Test(&o.env)
		o.fail(err, o.cause())
	}
	switch {
	case err != nil:
		o.traceUndecided(err.Error())
	case (over || !passes) && p.holds && o.restsOnUnreadable(t):
		o.traceUndecided("an error has kept the newest event from the filter or an aggregate")
	case over && p.fired && o.restsOnGap(t):
		o.traceUndecided("a rule that it reads has not run for all of the window")
	case over:
		o.stopHolding(o.shard.inputs.reasonOfEnd())
	case passes:
		return o.hold(t)
	default:
		o.goOnFiring(t)
	}
	return false
}

// hold takes a test that having has passed.
func (o *windowOperator) hold(t *window.Test) (reported bool) {
	r, p := o.rule, o.pending
	if !p.holds {
		p.holds, p.since = true, o.now.Time
	}
	if !p.fired && o.now.Time < nanos.Add(p.since, int64(r.For)) {
		if o.tracer != nil {
			o.tracer.add(trace.Effect{What: trace.Pending, Why: fmt.Sprintf("having has held for %v of %v", time.Duration(o.now.Time-p.since), r.For)})
		}
		return false
	}
	if !p.fired && !r.Alerts.Covers(o.now.Time) { // it fires at its first test after that
		if o.tracer != nil {
			o.tracer.add(r.Alerts.Uncovered())
		}
		return false
	}
	// The first match may have been suppressed. Trying again reports a fault that outlasts the suppression.
	if !p.fired || r.Suppress.For > 0 {
		o.addMatchOf(t)
	} else {
		o.goOnFiring(t)
	}
	p.fired = true
	return true
}

// goOnFiring takes a test that neither starts nor ends the key's alert.
func (o *windowOperator) goOnFiring(t *window.Test) {
	if o.rule.Remind > 0 {
		m := o.matchOf(t)
		m.Values, m.Refreshes = o.allValues(), true
		o.add(m)
	} else if o.tracer != nil {
		o.tracer.add(trace.Effect{What: trace.Firing})
	}
}

func (o *windowOperator) stopHolding(reason record.Reason) {
	if o.pending.fired {
		o.add(&record.Resolved{Time: o.now.Time, Reason: reason, ByWindow: true})
	}
	if o.pending.holds {
		*o.pending = pending{testedTo: o.pending.testedTo}
	}
}

func (o *windowOperator) traceUndecided(why string) {
	if o.tracer != nil && o.pending.holds {
		o.tracer.add(trace.Effect{What: trace.Undecided, Why: why})
	}
}

// eventIsUnreadable reports whether an error has kept the offered event from an aggregate that having or resolve reads.
func (o *windowOperator) eventIsUnreadable() bool {
	for _, i := range o.passedOver {
		if slices.Contains(o.program().Deciding, i) {
			return true
		}
	}
	return o.decidingFieldFailed()
}

// restsOnUnreadable reports whether an unreadable event causes a test, or the window holds no other kind.
// The aggregates are then too small or nil, which says nothing of the fault.
func (o *windowOperator) restsOnUnreadable(t *window.Test) bool {
	if o.now.Phase == record.AtEvent {
		return o.eventIsUnreadable()
	}
	p := o.pending
	return p.unreadable && p.readTo < t.Start && (!t.Empty() || p.filterFailed && p.filterFailedAt >= t.Start)
}

// restsOnGap reports whether a window lacks part of what an input would have given, because that has started anew
// since the alert began.
func (o *windowOperator) restsOnGap(t *window.Test) bool {
	start := t.Start
	if w := o.rule.Window; w.Count > 0 || w.Global || w.Session > 0 { // time takes nothing out of these
		start = o.now.Time
	}
	return o.shard.inputs.gapAfter(max(start, o.pending.since))
}

// noteEvent comes after a key has been offered an event. newest is the time of its newest earlier one.
func (o *windowOperator) noteEvent(t *Task, newest int64) {
	switch p := o.pending; {
	case !o.eventIsUnreadable():
		p.unreadable, p.readTo = p.unreadable && t.Late, max(p.readTo, t.Event.Time)
	case !p.unreadable:
		p.unreadable, p.readTo = true, newest
	}
}

// noteFilterFailed takes a task whose route is a plan.FilterFailed.
func noteFilterFailed(c *class, t *Task, route *plan.Route) {
	for _, m := range c.members {
		s, isWindow := m.Shard.(*shard[windowState])
		if !isWindow || !m.rule.FiresOnce() || t.Late || !m.takes(t) {
			continue
		}
		if e := s.find(route.Key); e != nil {
			before := s.open(e)
			s.expire(e, before.Deadline, t.Time)
			p := &e.State.pending
			if !p.unreadable {
				p.unreadable, p.readTo = true, e.State.Newest()
			}
			p.filterFailed, p.filterFailedAt = true, t.Time
			s.close(e, before, true)
		}
	}
}

// Rearm lets a key fire again although its fault has not ended, because its alert has been evicted.
// A pattern's key needs no such thing.
func Rearm(in Shard, key string) {
	s, ok := in.(*shard[windowState])
	if !ok {
		return
	}
	if e := s.find(key); e != nil {
		before := s.open(e)
		e.State.fired = false
		s.close(e, before, true)
	}
}
