package buffer

import (
	"math"
	"time"
)

const (
	// Dawn is the frontier before any event.
	Dawn int64 = math.MinInt64
	// NoStamp is the stamp of an event whose arrival time is unknown.
	NoStamp int64 = math.MinInt64

	forever = math.MaxInt64
)

// Config sets up a Watermark. The largest Duration means for ever.
type Config struct {
	// OutOfOrderness is how far the frontier stays behind the newest time.
	OutOfOrderness time.Duration
	// Idle is the silence after which the frontier moves by itself, and after which a stream's lane stops counting.
	Idle time.Duration
	// Lanes is how many lanes hold the frontier back from the start. One more, numbered Lanes, does from its first event.
	Lanes int
	// Stream says that stamps are those of a stream: no event raises the newest time past its stamp, and lanes go idle.
	Stream bool
}

// Watermark tracks the frontier: the earliest time that an event may still have without being late.
// The watermark lies just under it. It never goes back.
type Watermark struct {
	config   Config
	lanes    []lane
	frontier int64
	stamp    int64 // the latest of all
	delays   delays
	// quietFrom is the frontier at the last arrival, from which silence raises it.
	quietFrom int64
}

type lane struct {
	newest int64
	stamp  int64 // the latest of all when the lane last had an event
	open   bool
}

// NewWatermark returns a watermark at Dawn.
func NewWatermark(config Config) *Watermark {
	w := &Watermark{config: config, frontier: Dawn, quietFrom: Dawn, stamp: NoStamp, lanes: make([]lane, config.Lanes+1)}
	for i := range w.lanes {
		w.lanes[i] = lane{newest: Dawn, stamp: NoStamp, open: i < config.Lanes}
	}
	return w
}

// Frontier returns the earliest time that is not late.
func (w *Watermark) Frontier() int64 { return w.frontier }

// Newest returns the newest time of any lane, or Dawn.
func (w *Watermark) Newest() int64 {
	newest := Dawn
	for i := range w.lanes {
		newest = max(newest, w.lanes[i].newest)
	}
	return newest
}

// NewestOf returns the newest time of one lane, or Dawn.
func (w *Watermark) NewestOf(laneIndex int) int64 { return w.lanes[laneIndex].newest }

// Observe takes an event, late or not. Compare its time with the frontier first.
// Its lane is from 0 to Config.Lanes, and its stamp is when it arrived, or NoStamp.
func (w *Watermark) Observe(laneIndex int, time, stamp int64) {
	if stamp != NoStamp {
		w.noteStamp(stamp)
		w.delays.add(w.stamp, stamp, time)
		if w.config.Stream {
			time = min(time, stamp)
		}
	}
	l := &w.lanes[laneIndex]
	l.newest, l.stamp, l.open = max(l.newest, time), w.stamp, true
	w.Force(w.behind(w.slowest()))
}

// Interrupt ends a silence for a message that is no event.
func (w *Watermark) Interrupt() { w.quietFrom = w.frontier }

// Force moves the frontier up to a time, and ends a silence.
func (w *Watermark) Force(frontier int64) {
	w.frontier = max(w.frontier, frontier)
	w.quietFrom = w.frontier
}

// EndLane stops a lane from holding the frontier back.
func (w *Watermark) EndLane(laneIndex int) {
	w.lanes[laneIndex].open = false
	w.Force(w.behind(w.slowest()))
}

func (w *Watermark) noteStamp(stamp int64) {
	if w.stamp == NoStamp {
		// A lane that has had no event goes idle counting from the first one.
		for i := range w.lanes {
			w.lanes[i].stamp = stamp
		}
	}
	w.stamp = max(w.stamp, stamp)
}

// slowest returns the newest time of the slowest lane that counts.
func (w *Watermark) slowest() int64 {
	slowest := int64(forever)
	for i := range w.lanes {
		if l := &w.lanes[i]; l.open && (!w.config.Stream || l.stamp == w.stamp || w.stamp-l.stamp < int64(w.config.Idle)) {
			slowest = min(slowest, l.newest)
		}
	}
	if slowest == forever {
		return w.Newest()
	}
	return slowest
}

func (w *Watermark) behind(newest int64) int64 {
	frontier := newest - int64(w.config.OutOfOrderness)
	if w.config.OutOfOrderness == forever || frontier > newest {
		return Dawn
	}
	return frontier
}
