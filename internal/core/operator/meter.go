package operator

import (
	"sync/atomic"
	"time"
)

// A shard estimates what its rule costs by timing some of its operator's calls. Nothing here may change a result.
//
// Each call has a size: one, plus its key's attempts. A call is timed whenever the sizes add up to the shard's stride,
// so the calls of a busy key, which are the slow ones, are timed most often. The stride follows the traffic.
const (
	maxStride = 1024
	// withoutClock is the distance at which a shard looks again whether there is a clock. Usage also has it look.
	withoutClock = 1 << 16
	// sampleGap is the time that a worker aims to leave between two timed calls, over all of its shards.
	sampleGap = time.Millisecond
	// sampledEntries is how many of a shard's keys are measured to estimate its bytes.
	sampledEntries = 32
	// sizingShare is how many times as long as measuring bytes took a worker leaves until it measures them again.
	sizingShare = 200
)

// Clock returns the time since any fixed moment.
type Clock func() time.Duration

// Meter is what a worker's shards share to time their calls.
type Meter struct {
	// Clock is nil if nothing is measured.
	Clock Clock
	// timing is the id of the rule whose call is being timed, or nil.
	timing atomic.Pointer[string]
}

// Timing returns the rule whose call is being timed, or "". Calls that are slow all are. Any goroutine may call it.
func (m *Meter) Timing() string {
	if id := m.timing.Load(); id != nil {
		return *id
	}
	return ""
}

// Usage is an estimate of what a shard holds, and for whom it works.
type Usage struct {
	// Bytes is the logical size of the state.
	Bytes int64
	// Keys have had the most events lately. They are in no order.
	Keys []KeyRate
}

// samples is what a shard has learned from its timed calls.
type samples struct {
	stride, random uint32
	// began and ended are of the last timed call, and weight is how many calls that stands for.
	began, ended time.Duration
	weight       float64
	cpu          time.Duration
	keys         busiestKeys

	// bytes is the state's size when it had so many parts. It is not measured again before sizeAgain.
	bytes, parts int64
	sizeAgain    time.Duration
}

// spread multiplies a duration by the number of the worker's shards, which then together keep to that duration.
func (w *Worker) spread(d time.Duration) time.Duration {
	return d * time.Duration(max(1, len(w.shards)))
}

// times counts a call on a key with so many attempts. If it reports true, the call is being timed, and the caller must end the sample.
func (b *shardBase) times(attempts int32) bool {
	b.untilSample -= attempts + 1
	return b.untilSample < 0 && b.beginSample(attempts)
}

// beginSample reports whether the worker has a clock.
func (b *shardBase) beginSample(attempts int32) bool {
	m := &b.worker.Meter
	if m.Clock == nil {
		b.untilSample = withoutClock
		return false
	}
	if b.samples == nil {
		b.samples = &samples{stride: 1}
	}
	b.samples.weight = max(1, float64(b.samples.stride)/float64(attempts+1))
	m.timing.Store(&b.rule.ID)
	b.samples.began = m.Clock()
	return true
}

// endSample ends a timed call, and chooses the next. It returns the time.
func (b *shardBase) endSample() time.Duration {
	m, s := &b.worker.Meter, b.samples
	now := m.Clock()
	m.timing.Store(nil)
	// A call that the scheduler has held up must not count for all those that it stands for.
	elapsed := max(1, now-s.ended)
	s.cpu += min(time.Duration(s.weight*float64(now-s.began)), elapsed)
	s.ended = now
	wanted := float64(s.stride) * min(2, float64(b.worker.spread(sampleGap))/float64(elapsed))
	s.stride = uint32(min(max(1, wanted), maxStride))
	// The distance varies around the stride, so that keys which take turns are all seen.
	s.random = s.random*1664525 + 1013904223
	b.untilSample = int32((s.random >> 16) % (2*s.stride - 1))
	return now
}

// endEventSample is endSample for a call that was given an event.
func (b *shardBase) endEventSample(key string) {
	now := b.endSample()
	b.samples.keys.add(key, b.samples.weight, now)
}

func (s *shard[S]) Usage() Usage {
	clock := s.worker.Meter.Clock
	if clock == nil {
		return Usage{}
	}
	if s.samples == nil {
		s.samples, s.untilSample = &samples{stride: 1}, 0
	}
	sampled, now := s.samples, clock()
	if now-sampled.ended > s.worker.spread(100*sampleGap) { // the traffic has ebbed, so the next sample could be far off
		sampled.stride, s.untilSample = 1, 0
	}
	parts := int64(s.entries.Len() + s.attempts + s.held)
	if now >= sampled.sizeAgain || sampled.parts == 0 {
		sampled.bytes, sampled.parts = s.estimateBytes(parts), parts
		sampled.sizeAgain = now + s.worker.spread((clock()-now)*sizingShare)
	}
	bytes := float64(sampled.bytes) * float64(parts) / float64(max(1, sampled.parts))
	return Usage{Bytes: int64(bytes), Keys: sampled.keys.rates(now)}
}

// estimateBytes measures the busiest keys and a few others, and takes those others as typical of the rest.
// parts counts the shard's keys, attempts and held matches.
func (s *shard[S]) estimateBytes(parts int64) (bytes int64) {
	busy := &s.samples.keys
	for i := range busy.counters {
		if e := s.find(busy.counters[i].key); e != nil {
			size, own := s.measure(e.Key(), &e.State)
			bytes += size
			parts -= own
		}
	}
	var typicalBytes, typicalParts int64
	taken := min(s.entries.Len(), sampledEntries)
	for i := range taken {
		if e := s.entries.At((2*i + 1) * s.entries.Len() / (2 * taken)); busy.find(e.Key()) == nil {
			size, own := s.measure(e.Key(), &e.State)
			typicalBytes += size
			typicalParts += own
		}
	}
	return bytes + int64(float64(typicalBytes)*float64(parts)/float64(max(1, typicalParts)))
}

func (s *shard[S]) measure(key string, of *S) (bytes, parts int64) {
	s.worker.setKey(&s.shardBase, key)
	s.operator.Pieces(of, func(_, size int64) { bytes += size })
	summary := s.operator.Summary(of)
	return bytes, 1 + int64(summary.Attempts+summary.Held)
}
