package pipeline

import (
	"time"

	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/record"
)

// This file moves time where no event does.

// Silence says that the input has been silent for total since its last message.
func (p *Pipeline) Silence(total time.Duration) []record.Record {
	p.watermark.Silence(total)
	records := p.catchUp(false)
	if stalled := p.stall(total); stalled != nil {
		records = append(records, p.Notice(stalled))
	}
	return records
}

// afterSetAside catches up with the time that the stamp of an invalid, late or duplicate message has shown to have passed.
func (p *Pipeline) afterSetAside(cause int) {
	p.release(cause)
	p.stalled = p.watermark.Stalled()
	if stalled := p.stall(0); stalled != nil {
		p.notice(cause, stalled)
	}
}

// stall returns the notice that time has stopped, if a silence since the last message has just made it stop.
func (p *Pipeline) stall(silence time.Duration) *record.Stalled {
	stallAfter, quiet := p.config.Time.StallAfter, p.watermark.Quiet()
	if p.stalled || stallAfter == 0 || silence < stallAfter-quiet {
		return nil
	}
	p.stalled = true
	p.watermark.Stall()
	return &record.Stalled{Messages: p.arrivals, Frontier: p.progress.Frontier, SetAside: quiet > 0}
}

// Notice returns the record of a notice that no message has caused.
func (p *Pipeline) Notice(body record.Body) record.Record {
	return p.encoders[0].Encode(new(record.Notice(0, body)))
}

// EndFile says that one of Config.Files has ended.
func (p *Pipeline) EndFile(file int) []record.Record {
	p.watermark.EndLane(file)
	return p.catchUp(false)
}

// End says that no event will follow.
func (p *Pipeline) End() []record.Record {
	p.progress.InputEnd = min(p.progress.InputEnd, max(p.newest(), p.progress.Frontier))
	p.stages.EndInput(p.progress.InputEnd)
	p.watermark.Force(nanos.Never - 1)
	return p.catchUp(true)
}

// EndAtLastEvent stops time at the newest event.
func (p *Pipeline) EndAtLastEvent() []record.Record {
	p.forceToLastEvent()
	return p.catchUp(false)
}

func (p *Pipeline) forceToLastEvent() { p.watermark.Force(p.newest()) }

// newest returns the time of the newest event.
func (p *Pipeline) newest() int64 {
	newest := p.watermark.Newest()
	for ref := range p.buffered.All() {
		newest = max(newest, ref.Time) // the watermark ignores how far an event is ahead of its stamp
	}
	return newest
}

// EndAt stops time at t, or at the newest event if that is later.
func (p *Pipeline) EndAt(t time.Time) []record.Record {
	p.forceToLastEvent()
	p.release(0)
	p.run(false)
	if t.After(p.Watermark()) {
		p.watermark.Force(min(int64(t.Sub(nanos.Time(0))), nanos.Never-2) + 1) // Sub, unlike UnixNano, does not overflow
	}
	return p.catchUp(false)
}

func (p *Pipeline) catchUp(ended bool) []record.Record {
	p.release(0)
	p.run(ended)
	return p.takeRecords()
}
