package buffer

import (
	"math"
	"time"

	"github.com/cepd/cepd/internal/core/nanos"
)

const (
	// Dawn is the frontier before any event.
	Dawn int64 = nanos.Dawn
	// NoStamp is the stamp of an event whose arrival time is unknown.
	NoStamp int64 = math.MinInt64
)

// Config sets up a Watermark. The largest Duration means for ever.
type Config struct {
	// OutOfOrderness is how far the frontier stays behind the newest time.
	OutOfOrderness time.Duration
	// Idle is the silence after which the frontier moves by itself. With Stream, a lane that has been silent
	// for that long also stops holding the frontier back.
	Idle time.Duration
	// StallAfter is the silence after which the frontier stops. Zero means never.
	StallAfter time.Duration
	// Lanes is how many lanes hold the frontier back from the start. One extra lane, with the number Lanes,
	// holds it back only once it has had an event.
	Lanes int
	// Stream is set if stamps come from a stream. Then an event's time counts as at most its stamp, and lanes can go idle.
	Stream bool
}

// Watermark tracks the frontier: the earliest time that an event may still have without being late.
// The watermark lies just under it. It never goes back.
type Watermark struct {
	config   Config
	lanes    []lane
	frontier int64
	stamp    int64 // the latest stamp of any lane
	delays   delays
	// silenceFrom is the frontier at the last arrival, from which silence raises it.
	silenceFrom int64
	clock       int64 // see Clock
	// latest is like the newest time, but also counts events that are up to maxDelay ahead of their stamps.
	latest int64
	quiet  quiet
}

// lane is an input with its own progress in time, such as one file.
type lane struct {
	newest int64
	stamp  int64 // Watermark.stamp at the lane's last event
	open   bool  // it holds the frontier back, unless it is idle
}

// NewWatermark returns a watermark at Dawn.
func NewWatermark(config Config) *Watermark {
	w := &Watermark{config: config, frontier: Dawn, silenceFrom: Dawn, stamp: NoStamp, lanes: make([]lane, config.Lanes+1)}
	w.clock, w.latest = Dawn, Dawn
	w.quiet.restart(Dawn)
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

// Clock returns the latest stamp of any message, or Dawn. An event without a stamp counts with its own time.
// On a stream with stamps, only Force moves the frontier past this and the silence since.
func (w *Watermark) Clock() int64 { return w.clock }

// Observe takes an event, late or not, and ends a silence. Compare its time with the frontier first.
// Its lane is from 0 to Config.Lanes, and its stamp is when it arrived, or NoStamp.
func (w *Watermark) Observe(laneIndex int, time, stamp int64) {
	if stamp == NoStamp {
		w.clock = max(w.clock, time)
	} else {
		w.clock = max(w.clock, stamp)
		w.advanceStamp(stamp)
		w.delays.add(w.stamp, stamp, time)
		if time <= nanos.Add(stamp, maxDelay) {
			w.latest = max(w.latest, time)
		}
		if w.config.Stream {
			time = min(time, stamp)
		}
	}
	l := &w.lanes[laneIndex]
	l.newest, l.stamp, l.open = max(l.newest, time), w.stamp, true
	frontier := w.frontierFor(l.newest)
	if frontier > w.frontier { // otherwise this lane holds it back, wherever the others are
		frontier = w.frontierFor(w.slowest())
	}
	w.Force(frontier)
}

// Interrupt ends a silence because a message has arrived that is not an event. If the message has a stamp, SetAside is
// better, since many calls of Interrupt keep the frontier from moving.
func (w *Watermark) Interrupt() {
	w.clock = max(w.clock, w.frontier)
	w.Force(w.frontier)
}

// Force moves the frontier up to a time, and ends a silence.
func (w *Watermark) Force(frontier int64) {
	w.frontier = max(w.frontier, frontier)
	w.silenceFrom = w.frontier
	w.quiet.restart(w.frontier)
}

// Raise moves the frontier up to a time as a silence does, and so ends none.
func (w *Watermark) Raise(frontier int64) { w.frontier = max(w.frontier, frontier) }

// EndLane stops a lane from holding the frontier back.
func (w *Watermark) EndLane(laneIndex int) {
	w.lanes[laneIndex].open = false
	w.Force(w.frontierFor(w.slowest()))
}

func (w *Watermark) advanceStamp(stamp int64) {
	if w.stamp == NoStamp {
		// A lane that never has an event counts its idle time from the first stamp of any lane.
		for i := range w.lanes {
			w.lanes[i].stamp = stamp
		}
	}
	w.stamp = max(w.stamp, stamp)
}

// slowest returns the newest time of the slowest lane that is open and not idle.
func (w *Watermark) slowest() int64 {
	slowest := nanos.Never
	for i := range w.lanes {
		if l := &w.lanes[i]; l.open && (!w.config.Stream || l.stamp == w.stamp || w.stamp-l.stamp < int64(w.config.Idle)) {
			slowest = min(slowest, l.newest)
		}
	}
	if slowest == nanos.Never {
		return w.Newest()
	}
	return slowest
}

// frontierFor returns the frontier that a newest time allows.
func (w *Watermark) frontierFor(newest int64) int64 {
	return nanos.Sub(newest, int64(w.config.OutOfOrderness))
}
