package engine

import (
	"time"

	"github.com/cepd/cepd/internal/core/nanos"
)

// This file moves time where no message does.

// Silence says that the input has been confirmed silent for total since its last message, which after Time.Idle
// moves the watermark. Calling it once with the largest total gives the same records as calling it often.
func (e *Engine) Silence(total time.Duration) []Record {
	stallAfter := e.config.Time.StallAfter
	if stallAfter == 0 || total < stallAfter {
		e.watermark.Silence(total)
		return e.catchUp(false)
	}
	e.watermark.Silence(stallAfter)
	records := e.catchUp(false)
	if !e.stalled {
		e.stalled = true
		records = append(records, e.reporter.stalled())
	}
	return records
}

// EndFile says that the file at an index of Config.Files has ended while others go on, so that it no longer holds the watermark back.
func (e *Engine) EndFile(file int) []Record {
	e.watermark.EndLane(file)
	return e.catchUp(false)
}

// End says that no event will follow. Every deadline passes.
func (e *Engine) End() []Record {
	e.watermark.Force(nanos.Never - 1)
	return e.catchUp(true)
}

// EndAtLastEvent says that the input was cut off. Time stops at the newest event, and later deadlines do not pass.
func (e *Engine) EndAtLastEvent() []Record {
	newest := e.watermark.Newest()
	for a := range e.waiting.All() {
		newest = max(newest, a.event.Time) // it may be ahead of its stamp
	}
	e.watermark.Force(newest)
	return e.catchUp(false)
}

// EndAt is EndAtLastEvent for an input that is known to have had no further event until t.
// Time stops there, or at the newest event if that is later.
func (e *Engine) EndAt(t time.Time) []Record {
	records := e.EndAtLastEvent()
	if t.After(e.Watermark()) {
		e.watermark.Force(min(int64(t.Sub(timeOf(0))), nanos.Never-2) + 1) // Sub, unlike UnixNano, does not overflow
	}
	return append(records, e.catchUp(false)...)
}

func (e *Engine) catchUp(ended bool) []Record {
	e.release(0)
	return e.finish(nil, ended)
}
