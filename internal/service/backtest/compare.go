package backtest

import (
	"container/list"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/internal/core/wire"
)

const (
	draftSide = iota
	liveSide
	// waiterBytes is about what an unpaired match takes without its record.
	waiterBytes = 200
)

type digest [16]byte

func digestOf(data []byte) digest {
	sum := sha256.Sum256(data)
	return digest(sum[:])
}

// alert is the same for two matches that say the same thing happened: whatever the steps are called, what they emit,
// and how long they waited.
func (r record) alert() digest {
	data := wire.AppendText(nil, string(r.Key))
	if r.Window != nil {
		data = wire.AppendInt(wire.AppendInt(wire.AppendText(data, string(r.Window)), int64(r.Update)), r.Time.UnixNano())
	}
	var events []string
	for _, step := range r.Events {
		for _, event := range step {
			events = append(events, string(event))
		}
	}
	slices.Sort(events)
	for _, event := range events {
		data = wire.AppendText(data, event)
	}
	return digestOf(data)
}

// wording tells apart the records of one alert that a reader would not take for the same.
func (r record) wording() digest {
	data := wire.AppendInt(wire.AppendText(wire.AppendText(nil, string(r.Data)), string(r.Labels)), r.Time.UnixNano())
	for _, step := range slices.Sorted(maps.Keys(r.Events)) {
		data = wire.AppendInt(wire.AppendText(data, step), int64(len(r.Events[step])))
	}
	return digestOf(data)
}

// comparison pairs the matches of a draft and a live rule as they come. What finds no partner is gained or lost.
type comparison struct {
	result api.Comparison
	sides  [2]side
	// overflowed says that some match was given up on before the end.
	overflowed bool
}

// side holds one rule's matches that wait for a partner.
type side struct {
	waiting list.List // of *waiter, oldest first
	byAlert map[digest][]*list.Element
	// Half of the budget is for waiters, and half for their records, which may become samples.
	budget, textBytes, sampleBytes int

	alone   uint64
	samples []json.RawMessage
}

type waiter struct {
	alert, wording digest
	text           json.RawMessage // nil where there was no room
}

func newComparison(version, budget int) *comparison {
	c := &comparison{result: api.Comparison{Version: version}}
	for i := range c.sides {
		s := &c.sides[i]
		s.byAlert, s.budget, s.sampleBytes, s.samples = map[digest][]*list.Element{}, budget, sampleBytes(budget), []json.RawMessage{}
	}
	return c
}

func (c *comparison) add(from int, r record, text json.RawMessage) {
	if from == liveSide {
		c.result.Matches++
	}
	own, other := &c.sides[from], &c.sides[1-from]
	w := &waiter{alert: r.alert(), wording: r.wording()}
	if len(other.byAlert[w.alert]) > 0 {
		if c.result.Kept++; other.take(w).wording != w.wording {
			c.result.Changed++
		}
		return
	}
	if len(text) <= own.sampleBytes && own.textBytes+len(text) <= own.budget/2 {
		w.text, own.textBytes = text, own.textBytes+len(text)
	}
	own.byAlert[w.alert] = append(own.byAlert[w.alert], own.waiting.PushBack(w))
	if own.waiting.Len()*waiterBytes > own.budget/2 {
		own.giveUp()
		c.overflowed = true
	}
}

// take removes the oldest waiter of an alert, or rather one that is also worded alike, if that is among the first few.
func (s *side) take(like *waiter) *waiter {
	const searched = 64
	elements := s.byAlert[like.alert]
	at := slices.IndexFunc(elements[:min(len(elements), searched)], func(e *list.Element) bool { return e.Value.(*waiter).wording == like.wording })
	at = max(at, 0)
	w := s.waiting.Remove(elements[at]).(*waiter)
	copy(elements[1:], elements[:at])
	if elements[0], s.byAlert[w.alert] = nil, elements[1:]; len(elements) == 1 {
		delete(s.byAlert, w.alert)
	}
	s.textBytes -= len(w.text)
	return w
}

// giveUp counts the oldest waiter as having no partner.
func (s *side) giveUp() {
	w := s.take(s.waiting.Front().Value.(*waiter))
	if s.alone++; w.text != nil && len(s.samples) < matchSamples {
		s.samples = append(s.samples, w.text)
	}
}

func (c *comparison) finish() *api.Comparison {
	for i := range c.sides {
		for s := &c.sides[i]; s.waiting.Len() > 0; {
			s.giveUp()
		}
	}
	result := c.result
	result.Gained, result.GainedSamples = c.sides[draftSide].alone, c.sides[draftSide].samples
	result.Lost, result.LostSamples = c.sides[liveSide].alone, c.sides[liveSide].samples
	return &result
}
