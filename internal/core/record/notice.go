package record

import (
	"bytes"
	"fmt"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/redact"
)

// This file has the notices: the results that are about the source, and not about a rule.

// Notice returns the result of a notice that the message at an index has caused.
func Notice(cause int, body Body) Result {
	return Result{Instant: Instant{Cause: cause, Time: nanos.Dawn, Phase: OnArrival}, Body: body}
}

// Late is an event behind the watermark.
type Late struct {
	Message         *plan.Message
	Time, Watermark int64
}

func (l *Late) identify(e *Encoder, _ *Result) { e.identify(plan.PositionOf(l.Message)) }

func (l *Late) write(e *Encoder, _ *Result) {
	e.position(l.Message)
	e.time("time", l.Time)
	e.time("watermark", l.Watermark)
	e.name("event")
	e.raw(string(bytes.TrimSpace(e.plan.JSONOf(l.Message))))
}

// Invalid is a message that is not an event with a time.
type Invalid struct {
	Message *plan.Message
	Reason  error
}

func (v *Invalid) identify(e *Encoder, _ *Result) { e.identify(plan.PositionOf(v.Message)) }

func (v *Invalid) write(e *Encoder, _ *Result) {
	const shownOfOversize = 4096
	e.position(v.Message)
	e.text("reason", v.Reason.Error())
	switch data, limit := v.Message.Data, e.config.Limits.EventBytes; {
	case len(e.secrets) > 0 && (len(data) > limit || e.config.Input != plan.Input{}): // a secret could be anywhere in it
		e.text("raw", redact.Mask)
	case len(data) <= limit:
		e.text("raw", plan.SecretsOfInvalid(e.secrets, data).Hide(string(data)))
	default:
		e.text("raw", string(data[:min(limit, shownOfOversize)]))
		e.flag("truncated", true)
	}
}

// GivenUp is an event that a full buffer has dropped because it is dated ahead of the stream's Clock.
type GivenUp struct {
	Event *event.Event
	Clock int64
	// Flag names the limit that was reached.
	Flag string
}

func (*GivenUp) kind() Kind { return KindInvalid }

// identify adds the time, since the event may be from an earlier stream whose positions have come again.
func (g *GivenUp) identify(e *Encoder, _ *Result) { e.identify(g.Event.Position, uint64(g.Event.Time)) }

func (g *GivenUp) write(e *Encoder, _ *Result) {
	file, line := plan.SplitPosition(g.Event.Position)
	e.position(&plan.Message{File: file, Position: line})
	e.text("reason", fmt.Sprintf("given up: the buffer is full, and at %s this event was dated furthest ahead, at %s; mend the clock, or raise %s",
		event.AppendTime(nil, g.Clock), event.AppendTime(nil, g.Event.Time), g.Flag))
	e.text("raw", e.secrets.Hide(g.Event.Raw()))
}

// EvictedIDs is ids that the state budget has made deduplication forget. Messages is how many the engine had taken by then.
type EvictedIDs struct {
	Count, Messages uint64
	Frontier        int64
}

func (v *EvictedIDs) identify(e *Encoder, _ *Result) { e.identifyInPartition(v.Messages) }

func (v *EvictedIDs) write(e *Encoder, _ *Result) {
	e.partition()
	e.dropped(max(0, v.Frontier), v.Count, StateLimit)
}

// Stalled is a silence that has stopped time at Frontier, after so many Messages.
type Stalled struct {
	Messages uint64
	Frontier int64
	// SetAside says that invalid, late or duplicate messages came meanwhile.
	SetAside bool
}

func (s *Stalled) identify(e *Encoder, _ *Result) {
	e.identifyInPartition(s.Messages)
	e.identify(uint64(s.Frontier))
}

func (s *Stalled) write(e *Encoder, _ *Result) {
	e.partition()
	reason := "nothing has arrived for %v; time stands still until something does"
	if s.SetAside {
		reason = "only invalid, late or duplicate messages have arrived for %v; time stands still until a good event does"
	}
	e.text("reason", fmt.Sprintf(reason, e.config.Time.StallAfter))
	if s.Frontier != nanos.Dawn {
		e.time("time", s.Frontier)
	}
}

// Gap is the loss of the input from position First to Last, or of the state made from it.
type Gap struct {
	Reason      string
	First, Last uint64
}

func (g *Gap) identify(e *Encoder, _ *Result) {
	e.identifyInPartition(g.First)
	e.identify(g.Last)
	e.identifyText(g.Reason)
}

func (g *Gap) write(e *Encoder, _ *Result) {
	e.partition()
	e.text("reason", g.Reason)
	e.number("from", int64(g.First))
	e.number("to", int64(g.Last))
}

// identifyInPartition identifies a notice that no message caused, which another partition could otherwise make with the same id.
func (e *Encoder) identifyInPartition(position uint64) {
	e.identify(position)
	if e.config.Partition.By != "" {
		e.identify(uint64(e.config.Partition.Index))
	}
}

func (e *Encoder) partition() {
	if e.config.Partition.By != "" {
		e.number("partition", int64(e.config.Partition.Index))
	}
}

func (e *Encoder) position(m *plan.Message) {
	if 0 <= m.File && m.File < len(e.config.Files) {
		e.text("file", e.config.Files[m.File])
	}
	position, element := plan.ElementOf(m.Position)
	e.number("position", int64(position))
	if element > 0 {
		e.number("element", int64(element))
	}
}
