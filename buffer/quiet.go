package buffer

import (
	"time"

	"github.com/cepd/cepd/internal/core/nanos"
)

// quiet is the time since the last event that counted. Messages that are set aside do not end it, so it moves the
// frontier as one long silence would. Their stamps measure it, which makes it the same in a replay or a backlog.
type quiet struct {
	from   int64 // the frontier at its start
	length int64 // up to the last message. Taking the grace can make it negative.
	grace  int64 // what has not yet been taken off length
	// lastLate is the time of the last message that was behind the frontier, or Never.
	lastLate int64
	// The frontier stays at or below holdAt until length has reached holdUntil, which is Never after a stall.
	holdAt, holdUntil int64
}

const (
	// longestGap is the most time between two stamps that shows the stream to have been up all along.
	longestGap = second
	// outageGrace is taken off a quiet that has had a longer gap. If that was an outage, the second beyond Config.Idle
	// that was counted for it is given back, and producers get three more to send what they hold.
	outageGrace = longestGap + 3*second
)

// restart runs for every event. It sets the fields one by one, since copying a new value over them stalls the processor.
func (q *quiet) restart(frontier int64) {
	q.from, q.length, q.grace = frontier, 0, outageGrace
	q.lastLate, q.holdAt, q.holdUntil = nanos.Never, nanos.Never, 0
}

// limit returns the highest frontier that the hold allows after a further silence.
func (q *quiet) limit(silence int64) int64 {
	if length := nanos.Add(q.length, silence); length > q.holdUntil {
		return nanos.Add(q.holdAt, length-q.holdUntil)
	}
	return q.holdAt
}

// SetAside takes a message that is not an event. The time up to its stamp moves the frontier as silence does, but for
// gaps between stamps that may have been outages. Without Config.Stream, a stamp only says when a message was read,
// so it moves the frontier no further than to the events that wait.
func (w *Watermark) SetAside(stamp int64) { w.setAside(stamp, 0) }

// ObserveDuplicate takes an event that has been seen before, as SetAside does.
//
// An event that is behind the frontier, but later than the last such one, may be part of a replay that has yet to reach
// new events. The frontier then stops at the events that wait, for as long as the event was delayed or at most a minute.
func (w *Watermark) ObserveDuplicate(time, stamp int64) {
	var hold int64
	if time < w.frontier {
		if time > w.quiet.lastLate && time < stamp {
			hold = stamp - max(time, stamp-maxDelay)
		}
		w.quiet.lastLate = time
	}
	w.setAside(stamp, hold)
}

// ObserveLate takes an event that is behind the frontier.
//
// An event that is the newest of an open lane shows a slow producer that was overtaken. That one is observed as any
// other, so that the frontier waits for its producer. Other late events count as duplicates do.
func (w *Watermark) ObserveLate(laneIndex int, time, stamp int64) {
	if l := &w.lanes[laneIndex]; stamp == NoStamp || l.open && time > l.newest {
		w.Observe(laneIndex, time, stamp)
	} else {
		w.ObserveDuplicate(time, stamp)
	}
}

func (w *Watermark) setAside(stamp, hold int64) {
	if stamp == NoStamp {
		w.Interrupt()
		return
	}
	q := &w.quiet
	if w.clock != Dawn && stamp > w.clock && int64(w.config.Idle) != nanos.Never {
		w.lengthenQuiet(stamp - w.clock)
	}
	w.clock = max(w.clock, stamp)
	if (hold > 0 || !w.config.Stream) && !w.Stalled() {
		q.holdAt = max(w.frontier, w.latest, w.Newest())
		q.holdUntil = max(q.holdUntil, q.length+hold)
	}
	length := q.length
	if stallAfter := int64(w.config.StallAfter); stallAfter > 0 {
		length = min(length, stallAfter)
	}
	w.raise(0, w.risen(q.from, length))
	w.silenceFrom = w.frontier
}

// lengthenQuiet counts a gap between two stamps. Beyond Config.Idle and a second, only confirmed silence counts.
//
// That is read off how far Silence has moved the frontier. A call that moves nothing must leave no trace, since a
// replay does not repeat it.
func (w *Watermark) lengthenQuiet(gap int64) {
	q, trusted := &w.quiet, nanos.Add(int64(w.config.Idle), longestGap)
	if w.silenceFrom != Dawn {
		trusted = nanos.Add(trusted, w.frontier-w.silenceFrom)
	}
	q.length = nanos.Add(q.length, min(gap, trusted))
	if gap > longestGap {
		q.length -= q.grace
		q.grace = 0
	}
}

// Quiet returns how much time the messages that were set aside have counted since the last event.
// Together with the silence since the last of them, it counts towards Config.StallAfter.
func (w *Watermark) Quiet() time.Duration { return time.Duration(max(0, w.quiet.length)) }

// Stall says that Config.StallAfter has passed, so that no message but an event moves the frontier again.
func (w *Watermark) Stall() { w.quiet.holdAt, w.quiet.holdUntil = w.frontier, nanos.Never }

// Stalled reports whether Stall is still in force. New settings end it too.
func (w *Watermark) Stalled() bool { return w.quiet.holdUntil == nanos.Never }
