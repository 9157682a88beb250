package engine

import (
	"bytes"
	"fmt"
	"math"

	"github.com/cepd/cepd/buffer"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/redact"
	"github.com/cepd/cepd/internal/core/wire"
)

// This file writes the records that are about the source, not about a rule.

func (p *reporter) late(cause int, m *Message, time, watermark int64) {
	p.beginMessage(Late, m)
	p.time("time", time)
	p.time("watermark", watermark)
	p.name("event")
	p.raw(string(bytes.TrimSpace(event.AsUTF8(eventOf(m)))))
	p.endNotice(cause, Late)
}

// shownOfOversize is how much of a message over the size limit its record shows.
const shownOfOversize = 4096

func (p *reporter) invalid(cause int, m *Message, reason error) {
	p.beginMessage(Invalid, m)
	p.text("reason", reason.Error())
	switch most := p.engine.config.Limits.EventBytes; {
	case len(m.Data) <= most:
		p.text("raw", p.secrets.Hide(string(m.Data)))
	case len(p.secrets) > 0:
		p.text("raw", redact.Mask)
	default:
		p.text("raw", string(m.Data[:min(most, shownOfOversize)]))
		p.json = append(p.json, `,"truncated":true`...)
	}
	p.endNotice(cause, Invalid)
}

// idsEvicted reports ids that the state budget has made Config.Dedupe forget.
func (p *reporter) idsEvicted(cause, count int) {
	p.beginOwnNotice(Overflow, p.engine.arrivals)
	p.dropped(max(0, p.engine.progress.frontier), note{count: uint64(count), evicted: true})
	p.endNotice(cause, Overflow)
}

func (p *reporter) stalled() Record {
	e := p.engine
	p.beginOwnNotice(Stalled, e.arrivals)
	p.identify(uint64(e.progress.frontier))
	p.text("reason", fmt.Sprintf("nothing has arrived for %v; time stands still until something does", e.config.Time.StallAfter))
	if e.progress.frontier != buffer.Dawn {
		p.time("time", e.progress.frontier)
	}
	return Record{Kind: Stalled, Name: p.source, JSON: p.end()}
}

// Gap returns the record with which a program reports that it has lost the input from position first to last, or the
// state made of it. The same arguments give the same id. It changes nothing in the engine.
func (e *Engine) Gap(reason string, first, last uint64) Record {
	p := &e.reporter
	p.beginOwnNotice(Gap, first)
	p.identify(last)
	p.identity = wire.AppendText(p.identity, reason)
	p.text("reason", reason)
	p.number("from", int64(first))
	p.number("to", int64(last))
	return Record{Kind: Gap, Name: p.source, JSON: p.end()}
}

func (p *reporter) beginNotice(kind Kind, position uint64) {
	p.begin(kind)
	p.identify(position)
	p.text("source", p.source)
}

// beginOwnNotice starts a record that no message caused, which each part of a source could make alike.
func (p *reporter) beginOwnNotice(kind Kind, position uint64) {
	p.beginNotice(kind, position)
	if partition := p.engine.config.Partition; partition.By != "" {
		p.identify(uint64(partition.Index))
		p.number("partition", int64(partition.Index))
	}
}

func (p *reporter) beginMessage(kind Kind, m *Message) {
	p.beginNotice(kind, positionOf(m))
	if 0 <= m.File && m.File < len(p.files) {
		p.text("file", p.files[m.File])
	}
	p.number("position", int64(m.Position))
}

func (p *reporter) endNotice(cause int, kind Kind) {
	p.outputs = append(p.outputs, output{instant: instant{cause: cause, time: math.MinInt64, phase: onArrival}, kind: kind, json: p.end()})
}
