package engine

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strings"
)

// instant is a place in the one order of records.
type instant struct {
	cause int
	time  int64
	phase phase
}

// phase orders what happens at one time.
type phase uint8

const (
	onArrival phase = iota
	atOverflowReport
	atDeadline
	atEvent
)

// output is a record, or something that may become one, with its place in the order.
type output struct {
	instant
	rule    *rule // nil for a record about a message
	key     string
	kind    Kind
	json    []byte
	dropped int // attempts, for an overflow
}

// compareOutputs is for a stable sort, which keeps one key's outputs in the order in which they were made.
func compareOutputs(a, b *output) int {
	if order := cmp.Or(cmp.Compare(a.cause, b.cause), cmp.Compare(a.time, b.time), cmp.Compare(a.phase, b.phase)); order != 0 || a.rule == nil {
		return order
	}
	return cmp.Or(strings.Compare(a.rule.ID, b.rule.ID), strings.Compare(a.key, b.key))
}

// reporter merges the workers' outputs into one order, and does what depends on that order.
type reporter struct {
	writer
	progress     *progress
	attemptLimit int
	rules        []*rule
	outputs      []output
	sorted       []*output
	timed        []*output // made by the reporter's own deadlines
}

// reports is what the reporter keeps for one rule.
type reports struct {
	overflows                  *overflows
	matches, timeouts, dropped uint64
}

func (p *reporter) newReports(r *rule) reports {
	p.rules = append(p.rules, r)
	return reports{overflows: newOverflows()}
}

// take moves outputs to the reporter.
func (p *reporter) take(outputs *[]output) {
	p.outputs = append(p.outputs, *outputs...)
	clear(*outputs)
	*outputs = (*outputs)[:0]
}

func (p *reporter) report() []Record {
	for i := range p.outputs {
		p.sorted = append(p.sorted, &p.outputs[i])
	}
	slices.SortStableFunc(p.sorted, compareOutputs)
	for _, o := range p.sorted {
		p.count(o)
	}
	for _, r := range p.rules {
		p.passOverflowDeadlines(r)
	}
	if len(p.timed) > 0 {
		p.sorted = append(p.sorted, p.timed...)
		slices.SortStableFunc(p.sorted, compareOutputs)
	}
	records := slices.Grow([]Record(nil), len(p.sorted))
	for _, o := range p.sorted {
		if o.json == nil {
			continue
		}
		name := p.source
		if o.rule != nil {
			name = o.rule.ID
		}
		records = append(records, Record{Kind: o.kind, Name: name, JSON: o.json, Cause: o.cause})
	}
	clear(p.outputs)
	p.outputs, p.sorted, p.timed = p.outputs[:0], p.sorted[:0], nil
	return records
}

func (p *reporter) count(o *output) {
	switch o.kind {
	case Match:
		o.rule.reports.matches++
	case Timeout:
		o.rule.reports.timeouts++
	case Overflow:
		o.rule.reports.dropped += uint64(o.dropped)
		p.overflow(o)
	default:
	}
}

func (p *reporter) late(cause int, m *Message, time, watermark int64) {
	p.beginMessage(Late, m)
	p.time("time", time)
	p.time("watermark", watermark)
	p.name("event")
	p.raw(string(bytes.TrimSpace(m.Data)))
	p.addArrival(cause, Late)
}

// shownOfOversize is how much of a message over the size limit its record shows.
const shownOfOversize = 4096

func (p *reporter) invalid(cause int, m *Message, reason error, mostBytes int) {
	p.beginMessage(Invalid, m)
	p.text("reason", reason.Error())
	if len(m.Data) > mostBytes {
		p.text("raw", string(m.Data[:min(mostBytes, shownOfOversize)]))
		p.json = append(p.json, `,"truncated":true`...)
	} else {
		p.text("raw", string(m.Data))
	}
	p.addArrival(cause, Invalid)
}

func (p *reporter) addArrival(cause int, kind Kind) {
	p.outputs = append(p.outputs, output{instant: instant{cause: cause, time: math.MinInt64, phase: onArrival}, kind: kind, json: p.end()})
}
