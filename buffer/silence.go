package buffer

import (
	"time"

	"github.com/cepd/cepd/internal/core/nanos"
)

// Silence tells the watermark how long it has been since the last message. The frontier depends only on the largest
// total since that message, not on how often Silence is called.
//
// After Config.Idle the frontier rises as fast as the silence grows. It pauses at the newest time until the silence is
// longer than the recent arrival delays, so that it does not overtake producers that flush in batches.
func (w *Watermark) Silence(total time.Duration) {
	silence, q := int64(total), &w.quiet
	if stallAfter := int64(w.config.StallAfter); stallAfter > 0 {
		silence = min(silence, stallAfter-max(0, q.length))
	}
	if silence < 0 {
		return
	}
	w.raise(silence, w.risen(w.silenceFrom, silence))
	w.raise(silence, w.risen(q.from, nanos.Add(q.length, silence)))
}

// raise moves the frontier towards a time, as far as it may go after a silence since the last message.
func (w *Watermark) raise(silence, to int64) {
	if w.config.Stream && w.stamp != NoStamp {
		to = min(to, nanos.Add(w.clock, silence))
	}
	w.frontier = max(w.frontier, min(to, w.quiet.limit(silence)))
}

// risen returns where a silence takes a frontier, or Dawn if nowhere.
func (w *Watermark) risen(frontier, silence int64) int64 {
	idle, newest := int64(w.config.Idle), w.Newest()
	if silence < idle || idle == nanos.Never || w.frontierFor(newest) == Dawn {
		return Dawn
	}
	delay := w.delays.largest()
	if silence < delay {
		if frontier == Dawn {
			return Dawn
		}
		return min(nanos.Add(frontier, silence-idle), w.slowest())
	}
	// The silence has outlasted every recent delay, so no lane has events in transit and the fastest lane sets the time.
	from := max(frontier, w.frontierFor(newest))
	toNewest := max(0, newest-from)
	return nanos.Add(from, min(silence-idle, toNewest)+max(0, silence-max(nanos.Add(idle, toNewest), delay)))
}

const (
	second   = int64(time.Second)
	maxDelay = int64(time.Minute)
)

// delays keeps the largest arrival delay of each second in the last minute of traffic.
type delays struct {
	bySecond [maxDelay/second + 1]int64
	at       int   // the index of the current second
	ends     int64 // when that second ends
}

// add records the delay from an event's time to its stamp. now is the latest stamp so far.
func (d *delays) add(now, stamp, time int64) {
	if now >= d.ends {
		passed := min((now-d.ends)/second+1, int64(len(d.bySecond)))
		for range passed {
			d.at = (d.at + 1) % len(d.bySecond)
			d.bySecond[d.at] = 0
		}
		d.ends = now - now%second + second
	}
	if time < stamp {
		d.bySecond[d.at] = max(d.bySecond[d.at], stamp-max(time, stamp-maxDelay))
	}
}

func (d *delays) largest() (largest int64) {
	for _, delay := range d.bySecond {
		largest = max(largest, delay)
	}
	return largest
}
