package backtest

import (
	"bytes"
	"container/list"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/cepd/cepd/internal/core/wire"
	"github.com/cepd/cepd/internal/service/explain"
	"github.com/cepd/cepd/internal/service/model"
)

const (
	draftSide = iota
	liveSide
	// waiterBytes is about the memory that a waiting match takes without its record.
	waiterBytes = 200
)

type digest [16]byte

func digestOf(data []byte) digest {
	sum := sha256.Sum256(data)
	return digest(sum[:])
}

// identity is the same for two matches of the same key, window and events. It ignores the steps' names,
// what the rule emits, and when the match was reported.
func (r record) identity(readsRecords bool) digest {
	data := wire.AppendText(nil, string(r.Key))
	data = wire.AppendInt(wire.AppendText(data, string(r.Window)), int64(r.Update))
	if r.Window == nil && r.Events == nil { // a query's row for one event
		data = wire.AppendInt(data, r.Time.UnixNano())
	}
	var events [][]byte
	for _, taken := range r.Events {
		for _, event := range taken {
			events = append(events, eventIdentity(event, readsRecords))
		}
	}
	slices.SortFunc(events, bytes.Compare)
	for _, event := range events {
		data = wire.AppendText(data, string(event))
	}
	return digestOf(data)
}

// eventIdentity leaves out what the rule has worked out for an event. A record that a rule has read counts by its own identity,
// since its id and its version differ between a draft and a live rule.
func eventIdentity(event json.RawMessage, mayBeRecord bool) []byte {
	var input struct {
		record
		ID, Kind, Rule string
	}
	if mayBeRecord && json.Unmarshal(event, &input) == nil && input.ID != "" && input.Rule != "" && input.Key != nil {
		identity := input.identity(true)
		if input.Events == nil && input.Window == nil { // the end of an alert
			return fmt.Append(identity[:], input.Rule, input.Kind, input.Time.UnixNano())
		}
		return fmt.Append(identity[:], input.Rule, input.Kind)
	}
	own, _ := explain.SplitFields(event)
	return own
}

// content covers what identity ignores. Two matches of one identity count as changed if their content differs.
func (r record) content() digest {
	data := wire.AppendInt(wire.AppendText(wire.AppendText(nil, string(r.Data)), string(r.Labels)), r.Time.UnixNano())
	for _, step := range slices.Sorted(maps.Keys(r.Events)) {
		data = wire.AppendInt(wire.AppendText(data, step), int64(len(r.Events[step])))
		for _, event := range r.Events[step] {
			_, fields := explain.SplitFields(event)
			data = wire.AppendText(data, string(fields))
		}
	}
	return digestOf(data)
}

// comparison pairs the matches of a draft and a live rule as they come. A draft's match with no partner
// is gained, and a live match with no partner is lost.
type comparison struct {
	result model.Comparison
	// readsRecords says that the rule has from.
	readsRecords bool
	sides        [2]side
	// overflowed says that memory ran out, so that some match was counted as unpaired before the end.
	overflowed bool
	// round counts the times that both rules have been given the same input. ended says that one could not finish a round.
	round int
	ended bool
}

// side holds one rule's matches that wait for a partner.
type side struct {
	waiting    list.List // of *waiter, oldest first
	byIdentity map[digest][]*list.Element
	// Half of the budget is for waiters, and half for their records, which may become samples.
	budget, textBytes int

	unpaired uint64
	samples  []json.RawMessage
}

type waiter struct {
	identity, content digest
	round             int
	text              json.RawMessage // nil where there was no room
}

func newComparison(version, budget int) *comparison {
	c := &comparison{result: model.Comparison{Version: version}}
	for i := range c.sides {
		c.sides[i] = side{byIdentity: map[digest][]*list.Element{}, budget: budget, samples: []json.RawMessage{}}
	}
	return c
}

func (c *comparison) add(from int, r record, text json.RawMessage) {
	if c.ended {
		return
	}
	if from == liveSide {
		c.result.Matches++
	}
	own, other := &c.sides[from], &c.sides[1-from]
	w := &waiter{identity: r.identity(c.readsRecords), content: r.content(), round: c.round}
	if len(other.byIdentity[w.identity]) > 0 {
		c.result.Kept++
		partner := other.take(w)
		if partner.content != w.content {
			c.result.Changed++
		}
		return
	}
	if len(text) <= sampleBytes(own.budget) && own.textBytes+len(text) <= own.budget/2 {
		w.text = text
		own.textBytes += len(text)
	}
	own.byIdentity[w.identity] = append(own.byIdentity[w.identity], own.waiting.PushBack(w))
	if own.waiting.Len()*waiterBytes > own.budget/2 {
		own.giveUp()
		c.overflowed = true
	}
}

// endRound follows each round. If one rule has not finished it, the comparison ends, and the round's waiting matches
// count as neither gained nor lost, since their partners may only be missing.
func (c *comparison) endRound(finished bool) {
	if finished {
		c.round++
		return
	}
	c.ended = true
	for i := range c.sides {
		s := &c.sides[i]
		for last := s.waiting.Back(); last != nil && last.Value.(*waiter).round == c.round; last = s.waiting.Back() {
			w := s.waiting.Remove(last).(*waiter)
			alike := s.byIdentity[w.identity]
			s.byIdentity[w.identity] = alike[:len(alike)-1]
		}
	}
}

// take removes a waiter of the same identity: the first with the same content among the oldest few, or else the oldest.
func (s *side) take(like *waiter) *waiter {
	const searched = 64
	elements := s.byIdentity[like.identity]
	at := slices.IndexFunc(elements[:min(len(elements), searched)], func(e *list.Element) bool { return e.Value.(*waiter).content == like.content })
	at = max(at, 0)
	w := s.waiting.Remove(elements[at]).(*waiter)
	copy(elements[1:], elements[:at])
	elements[0] = nil
	s.byIdentity[w.identity] = elements[1:]
	if len(elements) == 1 {
		delete(s.byIdentity, w.identity)
	}
	s.textBytes -= len(w.text)
	return w
}

// giveUp counts the oldest waiter as having no partner.
func (s *side) giveUp() {
	w := s.take(s.waiting.Front().Value.(*waiter))
	s.unpaired++
	if w.text != nil && len(s.samples) < matchSamples {
		s.samples = append(s.samples, w.text)
	}
}

func (c *comparison) finish() *model.Comparison {
	for i := range c.sides {
		for s := &c.sides[i]; s.waiting.Len() > 0; {
			s.giveUp()
		}
	}
	result := c.result
	result.Gained, result.GainedSamples = c.sides[draftSide].unpaired, c.sides[draftSide].samples
	result.Lost, result.LostSamples = c.sides[liveSide].unpaired, c.sides[liveSide].samples
	return &result
}
