package pipeline

import (
	"errors"
	"fmt"
	"time"

	"github.com/cepd/cepd/buffer"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/operator"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/trace"
)

// ErrBufferFull means that an input to be sorted as a whole does not fit in Limits.BufferBytes.
var ErrBufferFull = errors.New("the buffer is full")

// admit puts an event in the buffer, unless it is late, and releases the events that the watermark has reached.
func (p *Pipeline) admit(cause int, m *plan.Message, item *plan.Item) error {
	frontier := p.watermark.Frontier()
	if item.Time < frontier && p.config.Time.Mode == plan.IngestionTime {
		item.Time = frontier // a stream's stamps can step back
	}
	if item.Time < frontier {
		p.late(cause, m, item, frontier)
		p.watermark.ObserveLate(int(item.Lane), item.Time, item.Stamp)
		p.afterSetAside(cause)
		return p.makeRoom(cause)
	}
	p.stalled = false
	if len(p.leaps.files) > 0 {
		p.leaps.observe(int(item.Lane), m, item.Time, p.config.Time.OutOfOrderness)
	}
	if item.Time < p.earliest {
		p.CoverFrom(item.Time)
	}
	p.watermark.Observe(int(item.Lane), item.Time, item.Stamp)
	if ref := item.Ref; ref.Routed != nil {
		ref.Time = item.Time
		if p.waitsLong(item.Time) {
			ref.Routed = ref.Detach()
		}
		p.push(item.Time, ref)
	}
	if p.watermark.Frontier() > frontier || item.Time == frontier {
		p.release(cause)
	}
	return p.makeRoom(cause)
}

// late reports a late event, and hands it to the rules that allow lateness.
func (p *Pipeline) late(cause int, m *plan.Message, item *plan.Item, frontier int64) {
	p.counts.Late++
	if len(p.leaps.files) > 0 {
		p.leaps.blame(m.File, item.Time, p.config.Time.OutOfOrderness)
	}
	p.notice(cause, &record.Late{Message: m, Time: item.Time, Watermark: frontier - 1})
	e := item.Ref.Routed
	if e == nil {
		return
	}
	p.traceNotOffered(trace.Late, cause, frontier, e)
	task := operator.Task{Routed: e, Cause: cause, Time: frontier, Late: true}
	if p.Plan().ChainTakesLate {
		p.stages.Chain.Events = append(p.stages.Chain.Events, task)
	}
	for i, route := range e.Routes {
		if route.Group != plan.InChain && p.Plan().Classes[route.Class].TakesLate {
			task.Route = int32(i)
			p.stages.First().Assign(route.Group, task)
		}
	}
}

// bufferLimits returns the most bytes that the buffer may hold, and the most that leave room for events from the future.
// A sixteenth stays free of those. Otherwise they would leave others no room once their time has come.
func bufferLimits(l *plan.Limits) (limit, nearlyFull int64) {
	limit = min(l.BufferBytes, l.StateBytes/2)
	return limit, limit - limit/16
}

// makeRoom brings the buffer within its limit.
func (p *Pipeline) makeRoom(cause int) error {
	if p.bufferedBytes <= p.nearlyFull {
		return nil
	}
	return p.shrinkBuffer(cause)
}

// shrinkBuffer first gives up the events that are dated furthest ahead of the stream's clock, and then forces the
// watermark forward, but never past that clock.
func (p *Pipeline) shrinkBuffer(cause int) error {
	limit, nearlyFull := bufferLimits(&p.config.Limits)
	if p.bufferedBytes > limit && p.config.Time.OutOfOrderness == plan.Forever && len(p.config.Files) > 0 {
		return fmt.Errorf("%w: sorting the input takes over %d bytes; raise %s, or bound --out-of-orderness", ErrBufferFull, limit, p.bufferFlag())
	}
	p.buffered.advance(p.clock())
	// Good clocks differ a little. If that counted, a buffer that is too small would give up every event as it came.
	future := nanos.Add(p.clock(), int64(min(time.Second, p.config.Time.OutOfOrderness)))
	for p.bufferedBytes > nearlyFull && p.buffered.hasAfter(future) {
		p.giveUpFurthest(cause)
	}
	for p.bufferedBytes > limit {
		earliest, ok := p.buffered.due.Earliest()
		if !ok {
			p.giveUpFurthest(cause)
			continue
		}
		p.watermark.Force(earliest)
		p.counts.Forced++
		p.release(cause)
	}
	return nil
}

// bufferFlag returns the flag that bounds the buffer.
func (p *Pipeline) bufferFlag() string {
	if p.config.Limits.StateBytes/2 < p.config.Limits.BufferBytes {
		return "--max-state-bytes"
	}
	return "--max-buffer-bytes"
}

func (p *Pipeline) giveUpFurthest(cause int) {
	ref := p.buffered.ahead.popLast()
	p.bufferedBytes -= int64(ref.Bytes)
	p.counts.Invalid++
	p.forgetID(&ref.Event)
	if p.snapshot != nil && ref.Arrival <= p.snapshot.head.Arrivals {
		p.givenUp = append(p.givenUp, ref.Arrival)
	}
	p.notice(cause, &record.GivenUp{Event: &ref.Event, Clock: p.clock(), Flag: p.bufferFlag()})
}

// clock returns the time after which an event is dated ahead. Files have no such time.
func (p *Pipeline) clock() int64 {
	if len(p.config.Files) > 0 {
		return nanos.Never
	}
	return max(p.watermark.Clock(), p.watermark.Frontier())
}

// waitsLong reports whether an event is so far ahead that it will be in the buffer long after its neighbours have left.
func (p *Pipeline) waitsLong(at int64) bool {
	frontier := p.watermark.Frontier()
	return frontier != nanos.Dawn && at-int64(time.Second) > nanos.Add(frontier, int64(p.config.Time.OutOfOrderness))
}

func (p *Pipeline) push(time int64, ref plan.Ref) {
	p.buffered.push(time, ref, p.clock())
	p.bufferedBytes += int64(ref.Bytes)
}

// release hands the events that the watermark has reached to the first stage and to the chain.
func (p *Pipeline) release(cause int) {
	first, toChain, frontier := p.stages.First(), p.Plan().ChainReadsSource, p.watermark.Frontier()
	if p.expected.stale {
		p.expectKeys(frontier)
	}
	p.buffered.advance(frontier)
	for {
		time, ref, ok := p.buffered.due.Pop(frontier)
		if !ok {
			p.progress.Advance(frontier, cause)
			return
		}
		if p.expected.used { // or one move over many events would look like a leap of time
			p.progress.Advance(time, cause)
		}
		p.bufferedBytes -= int64(ref.Bytes)
		if p.stale.events > 0 {
			ref = p.stale.renew(ref)
		}
		task := operator.Task{Routed: ref.Routed, Cause: cause, Time: time}
		if toChain {
			p.stages.Chain.Events = append(p.stages.Chain.Events, task)
		}
		if p.tracer != nil && !p.traced.InChain() && !p.traced.IsRouted(ref.Routes) {
			p.traceNotOffered(trace.Filtered, cause, time, ref.Routed)
		}
		if ref.Group >= 0 {
			first.Assign(ref.Group, task)
		}
		for i := 0; ref.Group == plan.SeveralRoutes && i < len(ref.Routes) && ref.Routes[i].Group != plan.InChain; i++ {
			task.Route = int32(i)
			first.Assign(ref.Routes[i].Group, task)
		}
	}
}

// settleRepeatedHour decides which of two moments a local time means, in the hour that the end of daylight saving repeats.
// It is the second if the first is too far behind its lane's newest event to be out of order. Lanes can be hours apart,
// so other lanes count only for an event that arrives at about its second moment.
func (p *Pipeline) settleRepeatedHour(item *plan.Item) {
	const slack = int64(10 * time.Minute)
	second, newest := item.Time+int64(item.RepeatsIn)*int64(time.Minute), p.watermark.NewestOf(int(item.Lane))
	if item.Stamp != buffer.NoStamp && item.Stamp <= second+slack {
		if item.Stamp < second-slack {
			return // the second moment is still in the future
		}
		newest = p.watermark.Newest()
	}
	if newest <= item.Time+slack {
		return
	}
	item.Time = second
	if item.Ref.Routed != nil {
		item.Ref.Time = second
	}
}
