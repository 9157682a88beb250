package engine

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/keyed"
)

// Batch is messages that have been scanned and routed, and wait for [Engine.Apply].
type Batch struct {
	plan     *plan
	messages []Message
	items    []item // one for each message
	invalid  map[int]error
	ids      []string // under Config.Dedupe, one for each message; empty where it has none
	tallies  []classTally
}

// item is what Apply needs to know of a message.
type item struct {
	time    int64
	stamp   int64
	size    int
	ticket  ticket // without an arrival if no rule can use the event
	lane    int32
	again   int16 // after how many minutes a local stamp comes once more, or 0
	invalid bool
}

type classTally struct {
	class *class
	tally
}

// Prepare scans messages and finds their times and keys, which is most of the work that an event causes.
// It can run on any number of goroutines, also while the engine does something else.
// The messages must stay unchanged until [Engine.Apply] returns. Batches of a few thousand are the most efficient.
func (e *Engine) Prepare(messages []Message) *Batch {
	p := e.plan.Load().preparer()
	defer p.release()
	b := &Batch{plan: p.plan, messages: messages, items: make([]item, len(messages))}
	if p.dedupe != nil {
		b.ids = make([]string, len(messages))
	}
	for i := range messages {
		if err := p.prepare(&messages[i], &b.items[i]); err != nil {
			if b.invalid == nil {
				b.invalid = map[int]error{}
			}
			b.invalid[i], b.items[i].invalid = err, true
		} else if p.dedupe != nil {
			id, _, _ := p.dedupe.Key(&p.env)
			b.ids[i] = strings.Clone(id)
		}
	}
	b.tallies = p.takeTallies()
	for _, s := range p.unseen {
		if !s.seen.Load() && p.scanner.Seen(s.field) {
			s.seen.Store(true)
		}
	}
	return b
}

// TimeOf returns a message's event time, or false if it is invalid. Like Prepare, it can run at any time.
func (e *Engine) TimeOf(m Message) (time.Time, bool) {
	p := e.plan.Load().preparer()
	defer p.release()
	if err := p.scan(&m, stampOf(&m)); err != nil {
		return time.Time{}, false
	}
	return timeOf(p.env.Event.Time), true
}

// preparer is the scratch space of one goroutine in Prepare.
type preparer struct {
	*plan
	scanner   *event.Scanner
	env       cond.Env
	again     time.Duration // of the time of env's event
	slab      slab
	envelopes [256]recentEnvelope // of recent subjects, by hash, for messages without headers

	classesAt, guardsAt []int32
	routes              []route
	tallies             []tally // by class
	counted             []int32 // the classes whose tally is not zero
}

func (p *plan) preparer() *preparer {
	if pooled, ok := p.preparers.Get().(*preparer); ok {
		return pooled
	}
	return &preparer{
		plan:    p,
		env:     cond.Env{Lists: p.lists},
		scanner: event.NewScanner(p.fields, p.limits.EventDepth),
		tallies: make([]tally, len(p.classes)),
	}
}

func (p *preparer) release() { p.preparers.Put(p) }

func (p *preparer) prepare(m *Message, into *item) error {
	into.stamp, into.size = stampOf(m), len(m.Data)
	if err := p.scan(m, into.stamp); err != nil {
		return err
	}
	into.time, into.again = p.env.Event.Time, int16(p.again/time.Minute)
	if p.files > 0 {
		into.lane = int32(m.File)
	} else if len(p.timing.Lanes) > 0 {
		into.lane = int32(p.timing.laneOf(m.Subject))
	}
	if p.route(); len(p.routes) > 0 || !p.sifts {
		into.ticket = p.address(p.slab.copyOf(p.env.Event))
	}
	return nil
}

// fileShift puts a file's index above the line number in an event's position.
const fileShift = 44

func positionOf(m *Message) uint64 { return m.Position | uint64(m.File)<<fileShift }

// scan makes the message the event of p.env. That event is valid until the next scan.
func (p *preparer) scan(m *Message, stamp int64) error {
	switch {
	case m.File < 0 || p.files > 0 && m.File >= p.files:
		return fmt.Errorf("file %d is not one of Config.Files", m.File)
	case m.Invalid != "":
		return errors.New(m.Invalid)
	case len(m.Data) > p.limits.EventBytes:
		return fmt.Errorf("too large: %d bytes, over the limit of %d; raise --max-event-bytes", len(m.Data), p.limits.EventBytes)
	}
	scanned, err := p.scanner.Scan(eventOf(m))
	if err == nil && !p.scanner.WasUTF8() {
		scanned, err = p.scanner.Scan(event.AsUTF8(m.Data))
	}
	if err != nil {
		return err
	}
	scanned.Position = positionOf(m)
	if (p.readsEnvelope || !p.sifts) && (m.Subject != "" || len(m.Headers) > 0) {
		scanned.Envelope = p.envelope(m)
	}
	p.env.Event = scanned
	at, err := p.timing.timeOf(&p.env, m, stamp)
	if scanned.Time, p.again = at.Time, at.Again; err == nil && p.partitionBy != nil {
		err = p.partition.checkToken(p.partitionBy, &p.env, m.Subject)
	}
	return err
}

// eventOf returns the text of a message's event. A CloudEvent need have no data.
func eventOf(m *Message) []byte {
	if len(m.Data) == 0 && cloudEventHeader(m, "specversion") != "" {
		return []byte("{}")
	}
	return m.Data
}

// recentEnvelope has its subject's hash, so that a miss reads no cold memory.
type recentEnvelope struct {
	hash     keyed.Hash
	envelope *event.Envelope
}

func (p *preparer) envelope(m *Message) *event.Envelope {
	if len(m.Headers) > 0 {
		return &event.Envelope{Subject: m.Subject, Headers: m.Headers}
	}
	hash := keyed.HashOf(m.Subject)
	recent := &p.envelopes[hash%keyed.Hash(len(p.envelopes))]
	if recent.hash != hash || recent.envelope == nil || recent.envelope.Subject != m.Subject {
		*recent = recentEnvelope{hash: hash, envelope: &event.Envelope{Subject: m.Subject}}
	}
	return recent.envelope
}

// route lists in p.routes the classes that can use the event, and counts it for those whose filter it passes.
func (p *preparer) route() {
	p.routes = p.routes[:0]
	p.classesAt = p.filters.AppendCandidates(p.classesAt[:0], p.env.Event)
	for _, at := range p.classesAt {
		c := p.classes[at]
		if c.filter != nil {
			passes, err := c.filter.Test(&p.env)
			if err != nil {
				p.tallyOf(at).fail(err, p.env.Event.Clone())
			}
			if !passes {
				continue
			}
		}
		t := p.tallyOf(at)
		t.events++
		switch key, ok, err := keyOf(c.key, &p.env); {
		case err != nil:
			t.fail(err, p.env.Event.Clone())
		case !ok:
			t.nilKeys++
		default:
			if starter := p.starterOf(c); starter != noStarter || c.usesAll || !c.uses.Stops(&p.env) {
				p.routes = append(p.routes, route{class: c, key: key, starter: starter})
			}
		}
	}
}

func (p *preparer) takeTallies() (taken []classTally) {
	for _, at := range p.counted {
		taken = append(taken, classTally{p.classes[at], p.tallies[at]})
		p.tallies[at] = tally{}
	}
	p.counted = p.counted[:0]
	return taken
}

func (p *preparer) tallyOf(at int32) *tally {
	t := &p.tallies[at]
	if t.events == 0 && t.errors == 0 {
		p.counted = append(p.counted, at)
	}
	return t
}

// starterOf returns which of a class's starters the event may begin an attempt of.
func (p *preparer) starterOf(c *class) int32 {
	starter := int32(noStarter)
	p.guardsAt = c.starts.AppendCandidates(p.guardsAt[:0], p.env.Event)
	for _, at := range p.guardsAt {
		if guard := c.startGuards[at]; guard != nil {
			// An error must reach the rule, to be counted there.
			if meets, err := guard.Test(&p.env); !meets && err == nil {
				continue
			}
		}
		if starter != noStarter {
			return severalStarters
		}
		starter = at
	}
	return starter
}

// address gives an arrival the routes in p.routes.
func (p *preparer) address(a *arrival) ticket {
	p.env.Event = &a.event
	a.routes = append(a.inline[:0], p.routes...)
	for i := range a.routes {
		r := &a.routes[i]
		if len(r.class.key) == 1 {
			r.key, _, _ = keyOf(r.class.key, &p.env) // the first may lie in the scanner
		}
		r.hash, r.group = keyed.HashOf(r.key), int16(groupOf(r.key))
	}
	return ticketOf(a)
}
