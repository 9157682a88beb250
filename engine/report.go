package engine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/nanos"
)

// instant is a place in the one order of records.
type instant struct {
	cause int
	time  int64
	phase phase
	// serial is the event's arrival, which orders one key's outputs where they do not all come from its worker.
	serial uint64
}

// phase orders what happens at one time.
type phase uint8

const (
	onArrival phase = iota
	atPauseEnd
	atAlertEnd
	atDeadline
	atEvent
	atEviction
)

// output is a record, or something that may become one, with its place in the order.
type output struct {
	instant
	rule *rule // nil for a record about a message
	key  string
	kind Kind
	json []byte // nil if it is no record, or not yet
	// made orders outputs that are otherwise equal.
	made   int
	shadow bool

	// over marks a match that was resolved while it was held, and the end of its alert, which follows it.
	over bool
	// ownTime is the time of a match or of such an end, which for a held one is before the instant.
	ownTime int64

	suppressBy   string // for a match
	suppressible bool
	dropped      int // for an overflow
	evicted      bool
	position     uint64 // of the message that caused it, if one did
}

func compareOutputs(a, b *output) int {
	if order := cmp.Or(cmp.Compare(a.cause, b.cause), cmp.Compare(a.time, b.time), cmp.Compare(a.phase, b.phase)); order != 0 {
		return order
	}
	if a.rule == nil || b.rule == nil {
		return cmp.Compare(a.made, b.made)
	}
	return cmp.Or(strings.Compare(a.rule.ID, b.rule.ID), strings.Compare(a.key, b.key), cmp.Compare(a.serial, b.serial), cmp.Compare(a.made, b.made))
}

// reporter merges the workers' outputs into one order, and makes the decisions that depend on that order.
type reporter struct {
	writer
	engine  *Engine
	due     int64 // no ledger of a rule has an earlier deadline
	outputs []output
	sorted  []*output
	own     []*output // records that the reporter's ledgers have made
}

// take moves outputs to the reporter.
func (p *reporter) take(outputs *[]output) {
	p.outputs = append(p.outputs, *outputs...)
	clear(*outputs)
	*outputs = (*outputs)[:0]
}

func (p *reporter) report(records []Record) []Record {
	for i := range p.outputs {
		p.outputs[i].made = i
		p.sorted = append(p.sorted, &p.outputs[i])
	}
	slices.SortFunc(p.sorted, compareOutputs)
	frontier := p.engine.progress.frontier
	for _, o := range p.sorted {
		if o.rule != nil {
			if o.time != nanos.Never { // the end of the input releases matches, which suppression must still meet
				o.rule.suppressed.forget(min(o.time, frontier))
			}
			p.passDeadlines(o.rule, min(o.time, frontier))
			p.judge(o)
			p.due = min(p.due, o.rule.nextNoteDeadline())
		}
	}
	if p.due <= frontier {
		p.due = nanos.Never
		for _, r := range p.engine.rules {
			r.suppressed.forget(frontier)
			p.passDeadlines(r, frontier)
			p.due = min(p.due, r.nextNoteDeadline())
		}
	}
	if len(p.own) > 0 {
		p.sorted = append(p.sorted, p.own...)
		slices.SortFunc(p.sorted, compareOutputs)
	}
	records = p.appendRecords(records)
	clear(p.outputs)
	p.outputs, p.sorted, p.own = p.outputs[:0], p.sorted[:0], nil
	return records
}

func (p *reporter) appendRecords(records []Record) []Record {
	records = slices.Grow(records, len(p.sorted))
	for _, o := range p.sorted {
		if t := p.engine.tracer; o.json == nil || t != nil && (o.rule == nil || o.key != t.key) {
			continue
		}
		name := p.source
		if o.rule != nil {
			name = o.rule.ID
		}
		records = append(records, Record{Kind: o.kind, Name: name, JSON: o.json, Shadow: o.shadow, Cause: o.cause})
	}
	return records
}

func (p *reporter) judge(o *output) {
	switch o.kind {
	case Match:
		p.match(o)
	case Resolved:
		p.resolve(o)
	case Overflow:
		p.overflow(o)
	case Timeout:
		o.rule.counts.timeouts++
	default:
	}
}

func (r *rule) nextNoteDeadline() int64 {
	return min(r.overflows.Earliest(), r.suppressed.Earliest(), r.firing.Earliest())
}

func (p *reporter) passDeadlines(r *rule, now int64) {
	for e := r.overflows.Due(now); e != nil; e = r.overflows.Due(now) {
		p.endPause(r, e)
	}
	for e := r.firing.Due(now); e != nil; e = r.firing.Due(now) {
		p.endAlert(p.ownOutput(r, e.Key(), p.atDeadline(r.firing.deadline(&e.State), atAlertEnd)), e)
	}
}

func (p *reporter) atDeadline(deadline int64, phase phase) instant {
	return instant{cause: p.engine.progress.causeOf(deadline), time: deadline, phase: phase}
}

// ownOutput adds an output that needs no judging. The caller gives it its record.
func (p *reporter) ownOutput(r *rule, key string, at instant) *output {
	o := &output{instant: at, rule: r, key: key, made: len(p.own)}
	p.own = append(p.own, o)
	return o
}
