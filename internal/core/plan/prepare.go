package plan

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/keyed"
	"github.com/cepd/cepd/internal/core/prefetch"
	"github.com/cepd/cepd/internal/core/rule"
)

// Prepared is a batch of messages that have been scanned and routed.
type Prepared struct {
	Plan *Plan
	// Revision is that of the plan's lists when preparing began.
	Revision uint64
	Messages []Message
	// Split is Messages, with each document's events in its place. From is nil, or has the index in Messages of each.
	Split []Message
	From  []int
	// Items has one for each of Split, and Errors says by index why some are invalid.
	Items  []Item
	Errors map[int]error
	// IDs is nil without Config.Dedupe. Otherwise it has each message's id, which is empty if there is none.
	IDs []string
	// Counters has what each class's filter and key made of the batch.
	Counters []ClassCounters
	Years    Years
}

// Item is what preparing has found out about one message.
type Item struct {
	Time, Stamp int64
	// Size is the message's length.
	Size int
	// Ref points to nothing if no rule can use the event.
	Ref  Ref
	Lane int32
	// RepeatsIn is set for a local time that the end of daylight saving repeats: it is the minutes between the two moments.
	RepeatsIn int16
	Invalid   bool
}

// ClassCounters are the counters of one class.
type ClassCounters struct {
	Class *Class
	// Rule, if set, is the id of the only one of its rules that they are of.
	Rule string
	rule.Counters
}

// prefetchedMessages is how far ahead messages are loaded. Those from NATS lie apart, in another core's cache.
const prefetchedMessages = 4

// Prepare scans and routes messages. Any number of goroutines may call it at once.
func (p *Plan) Prepare(messages []Message) *Prepared {
	pr := p.preparer()
	defer p.preparers.Put(pr)
	b := &Prepared{Plan: p, Revision: p.Lists.Revision(), Messages: messages}
	messages, b.From = p.Split(messages)
	b.Split, b.Items = messages, newItems(len(messages))
	pr.years = p.Years()
	if p.dedupe != nil {
		b.IDs = make([]string, len(messages))
	}
	for i := range messages {
		if p.abandoned.Load() {
			b.Plan = nil
			break
		}
		if ahead := i + prefetchedMessages; ahead < len(messages) {
			prefetch.Slice(messages[ahead].Data)
		}
		if err := pr.prepare(&messages[i], &b.Items[i]); err != nil {
			if b.Errors == nil {
				b.Errors = map[int]error{}
			}
			b.Errors[i], b.Items[i].Invalid = p.adviseEventsAt(err, &messages[i]), true
		} else if p.dedupe != nil {
			id, _, _ := p.dedupe.Key(&pr.env)
			b.IDs[i] = strings.Clone(id)
		}
	}
	b.Counters, b.Years = pr.TakeCounters(), pr.years
	p.NoteSeen(pr.scanner)
	return b
}

// spareItems holds the cleared Items of batches that are done, which would be a third of all garbage.
var spareItems sync.Pool

func newItems(count int) []Item {
	if spare, ok := spareItems.Get().(*[]Item); ok && cap(*spare) >= count {
		return (*spare)[:count]
	}
	return make([]Item, count, count+count/8)
}

// Release lets a later batch have this one's Items. It must then be prepared again before it is used.
func (b *Prepared) Release() {
	items := b.Items
	clear(items)
	spareItems.Put(&items)
	b.Plan, b.Items = nil, nil
}

// Abandon makes each Prepare, now and later, return soon with a batch that has no Plan, and must be prepared again.
// A costly filter can make one batch take minutes. Any goroutine may call it.
func (p *Plan) Abandon() { p.abandoned.Store(true) }

// TimeOf returns a message's event time, or false if the message is invalid. A stamp without a year goes on from years.
func (p *Plan) TimeOf(m *Message, years *Years) (int64, bool) {
	pr := p.preparer()
	defer p.preparers.Put(pr)
	if p.Config.Input.EventsAt != "" {
		events, _ := p.Split([]Message{*m})
		m = &events[0]
	}
	pr.years = *years
	_, err := pr.scan(m, stampOf(m))
	*years = pr.years
	if err != nil {
		return 0, false
	}
	return pr.env.Event.Time, true
}

// PartitionText returns what Config.Partition.By gives for an event, or "" if the source has no partitions.
func (p *Plan) PartitionText(e *event.Event) (text string) {
	if p.partitionBy != nil {
		text, _, _ = p.partitionBy.Key(&cond.Env{Event: e})
	}
	return text
}

// preparer is the working memory of one goroutine in Prepare.
type preparer struct {
	*Plan
	*Router
	Reader
	years     Years
	slab      slab
	envelopes [256]cachedEnvelope // by the subject's hash
}

func (p *Plan) preparer() *preparer {
	if pooled, ok := p.preparers.Get().(*preparer); ok {
		return pooled
	}
	return &preparer{Plan: p, Router: p.NewRouter(nil), Reader: Reader{scanner: event.NewScanner(p.Fields, p.Config.Limits.EventDepth), parser: p.parser}}
}

func (p *preparer) prepare(m *Message, item *Item) error {
	item.Stamp, item.Size = stampOf(m), len(m.Data)
	at, err := p.scan(m, item.Stamp)
	if err != nil {
		return err
	}
	item.Time, item.RepeatsIn = at.Time, int16(at.Again/time.Minute)
	if len(p.Config.Files) > 0 {
		item.Lane = int32(m.File)
	} else if len(p.time.Lanes) > 0 {
		item.Lane = int32(p.time.laneOf(m.Subject))
	}
	p.routes = p.routes[:0]
	p.addRoutes(p.early, false)
	// Unless the rules are fixed, an edit may give a buffered event a use.
	if len(p.routes) > 0 || !p.Config.FixedRules || len(p.deferred.classes) > 0 {
		kept := p.slab.copyOf(p.env.Event)
		item.Ref = p.attachRoutes(kept, p.slab.roomFor(kept, len(p.routes)))
	}
	return nil
}

// scan sets p.env.Event to the message's event, which is valid until the next scan, and returns its time.
func (p *preparer) scan(m *Message, stamp int64) (event.Reading, error) {
	switch files, limit := len(p.Config.Files), p.Config.Limits.EventBytes; {
	case m.File < 0 || files > 0 && m.File >= files:
		return event.Reading{}, fmt.Errorf("file %d is not one of Config.Files", m.File)
	case m.Invalid != "":
		return event.Reading{}, errors.New(m.Invalid)
	case isEmptyDocument(m):
		return event.Reading{}, ErrNoEvents
	case len(m.Data) > limit:
		return event.Reading{}, fmt.Errorf("too large: %d bytes, over the limit of %d; raise --max-event-bytes", len(m.Data), limit)
	}
	scanned, err := p.Read(m)
	if err != nil {
		return event.Reading{}, err
	}
	scanned.Position = PositionOf(m)
	if (p.readsEnvelope || !p.Config.FixedRules) && (m.Subject != "" || len(m.Headers) > 0) {
		scanned.Envelope = p.envelope(m)
	}
	p.env.Event = scanned
	p.noteSecrets(scanned, m)
	at, err := p.timeOf(m, stamp)
	scanned.Time = at.Time
	if err == nil && p.partitionBy != nil {
		err = p.Config.Partition.checkToken(p.partitionBy, &p.env, m.Subject)
	}
	return at, err
}

// cachedEnvelope lets messages with the same subject and no headers share an envelope.
// It repeats the subject's hash, so that a miss need not read the envelope.
type cachedEnvelope struct {
	hash     keyed.Hash
	envelope *event.Envelope
}

func (p *preparer) envelope(m *Message) *event.Envelope {
	if len(m.Headers) > 0 {
		return &event.Envelope{Subject: m.Subject, Headers: m.Headers}
	}
	hash := keyed.HashOf(m.Subject)
	cached := &p.envelopes[hash%keyed.Hash(len(p.envelopes))]
	if cached.hash != hash || cached.envelope == nil || cached.envelope.Subject != m.Subject {
		*cached = cachedEnvelope{hash: hash, envelope: &event.Envelope{Subject: m.Subject}}
	}
	return cached.envelope
}
