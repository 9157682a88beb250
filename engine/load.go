package engine

import (
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/wire"
)

// loader reads parts on one goroutine.
type loader struct {
	// stores take a key's state, or nil if it was removed.
	stores   map[uint64]func(key string, data []byte) error
	frontier int64
	scanner  *event.Scanner
	waiting  []*event.Event
	// The events of the part at hand, by arrival, without slots and with them.
	bare, scanned map[uint64]*event.Event
	envelope      *event.Envelope // the last one that had no headers
}

// anyDepth accepts events that were let in under a higher limit.
const anyDepth = 10_000

func newLoader(e *Engine) *loader {
	return &loader{
		stores: map[uint64]func(string, []byte) error{}, frontier: e.progress.frontier, scanner: event.NewScanner(e.plan.Load().fields, anyDepth),
		bare: map[uint64]*event.Event{}, scanned: map[uint64]*event.Event{},
	}
}

func (l *loader) load(images []Image, part int) error {
	clear(l.bare)
	clear(l.scanned)
	for _, image := range images {
		r := wire.NewReader(image.Parts[part])
		for r.More() {
			if err := l.item(r); err != nil {
				return err
			}
		}
		if err := r.Err(); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) item(r *wire.Reader) error {
	tag := r.Below(tags)
	if tag == tagEvent || tag == tagWaiting {
		switch e := l.readEvent(r); {
		case e == nil:
		case tag == tagEvent && l.bare[e.Arrival] == nil:
			l.bare[e.Arrival] = e.Bare()
		case tag == tagWaiting && e.Time > l.frontier:
			l.waiting = append(l.waiting, e.Clone())
		}
		return nil
	}
	store, key := l.stores[r.Uint()], r.Text()
	var data []byte
	if tag == tagState {
		data = r.Bytes()
	}
	if store == nil || r.Err() != nil {
		return r.Err()
	}
	return store(key, data)
}

// readEvent returns an event that is valid until the next call, or nil if the reader has failed.
func (l *loader) readEvent(r *wire.Reader) *event.Event {
	arrival, time, position := r.Uint(), r.Int(), r.Uint()
	e, err := l.scanner.Scan(r.Bytes())
	if !r.Require(err == nil) {
		return nil
	}
	e.Arrival, e.Time, e.Position = arrival, time, position
	if r.Bool() {
		e.Envelope = l.readEnvelope(r)
	}
	return e
}

func (l *loader) readEnvelope(r *wire.Reader) *event.Envelope {
	subject, headers := r.Bytes(), r.Count()
	if headers == 0 {
		if l.envelope == nil || l.envelope.Subject != string(subject) {
			l.envelope = &event.Envelope{Subject: string(subject)}
		}
		return l.envelope
	}
	envelope := &event.Envelope{Subject: string(subject), Headers: map[string][]string{}}
	for range headers {
		name := r.Text()
		for range r.Count() {
			envelope.Headers[name] = append(envelope.Headers[name], r.Text())
		}
	}
	return envelope
}

// event returns an event of the part at hand, or nil.
func (l *loader) event(arrival uint64, withSlots bool) *event.Event {
	bare := l.bare[arrival]
	if bare == nil || !withSlots {
		return bare
	}
	if l.scanned[arrival] == nil {
		e, _ := l.scanner.Scan([]byte(bare.Raw())) // it was scanned when it was read
		e.Arrival, e.Time, e.Position, e.Envelope = bare.Arrival, bare.Time, bare.Position, bare.Envelope
		l.scanned[arrival] = e.Clone()
	}
	return l.scanned[arrival]
}
