package state

import (
	"slices"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/wire"
)

// Store is state that can be read back from images.
type Store interface {
	// Restore sets a key's state, or removes it if data is nil. The state's events come from r.
	Restore(key string, data []byte, r *Reader) error
	// Restored is called after the last key, so that the next image holds only what changes from then on.
	Restored()
}

// Reader reads parts of images into stores, on one goroutine.
type Reader struct {
	// Buffered collects the events that still wait for the watermark.
	Buffered []*event.Event

	stores   map[uint64]Store
	frontier int64
	givenUp  map[uint64]bool // by arrival
	scanner  *event.Scanner
	// The events of the current part by arrival, without slots and with them.
	bare, scanned map[uint64]*event.Event
	// Its fields by store, and the events that have been given them.
	computed map[storeEvent][]event.Computed
	attached map[storeEvent]*event.Event
	store    uint64          // the one that is being restored
	envelope *event.Envelope // the last one that had no headers
}

// anyDepth accepts events that came in under a higher limit than today's.
const anyDepth = 10_000

// NewReader returns a reader into stores by id, which skips the items of other stores. It scans events for fields,
// and skips buffered ones that the frontier has passed.
func NewReader(stores map[uint64]Store, fields []*event.Field, frontier int64) *Reader {
	return &Reader{
		stores: stores, frontier: frontier, scanner: event.NewScanner(fields, anyDepth),
		bare: map[uint64]*event.Event{}, scanned: map[uint64]*event.Event{}, givenUp: map[uint64]bool{},
		computed: map[storeEvent][]event.Computed{}, attached: map[storeEvent]*event.Event{},
	}
}

// Image returns a part of an image, which may have to be read from a file. Several goroutines call it at once.
type Image func(part int) ([]byte, error)

// Read reads the given parts of a whole image and of the images that followed it, one at a time. It can be called once.
func (r *Reader) Read(images []Image, parts ...int) error {
	for _, part := range parts {
		clear(r.bare)
		clear(r.scanned)
		clear(r.computed)
		clear(r.attached)
		for _, image := range images {
			data, err := image(part)
			if err != nil {
				return err
			}
			if err := r.readPart(wire.NewReader(data)); err != nil {
				return err
			}
		}
	}
	r.Buffered = slices.DeleteFunc(r.Buffered, func(e *event.Event) bool { return r.givenUp[e.Arrival] })
	for _, store := range r.stores {
		store.Restored()
	}
	return nil
}

func (r *Reader) readPart(in *wire.Reader) error {
	for in.More() {
		if err := r.readItem(in); err != nil {
			return err
		}
	}
	return in.Err()
}

func (r *Reader) readItem(in *wire.Reader) error {
	tag := in.Below(tags)
	if tag == tagGivenUp {
		r.givenUp[in.Uint()] = true
		return nil
	}
	if tag == tagComputed {
		of, fields := readComputed(in)
		r.computed[of] = fields
		return nil
	}
	if tag == tagEvent || tag == tagBuffered {
		switch e := r.readEvent(in); {
		case e == nil:
		case tag == tagEvent && r.bare[e.Arrival] == nil:
			r.bare[e.Arrival] = e.WithoutSlots()
		case tag == tagBuffered && e.Time > r.frontier:
			r.Buffered = append(r.Buffered, e.Clone())
		}
		return nil
	}
	r.store = in.Uint()
	store, key := r.stores[r.store], in.Text()
	var data []byte
	if tag == tagState {
		data = in.Bytes()
	}
	if store == nil || in.Err() != nil {
		return in.Err()
	}
	return store.Restore(key, data, r)
}

// readEvent returns an event that is valid until the next call, or nil if in has failed.
func (r *Reader) readEvent(in *wire.Reader) *event.Event {
	arrival, time, position := in.Uint(), in.Int(), in.Uint()
	e, err := r.scanner.Scan(in.Bytes())
	if !in.Require(err == nil) {
		return nil
	}
	e.Arrival, e.Time, e.Position = arrival, time, position
	if in.Bool() {
		e.Envelope = r.readEnvelope(in)
	}
	return e
}

func (r *Reader) readEnvelope(in *wire.Reader) *event.Envelope {
	subject, headers := in.Bytes(), in.Count()
	if headers == 0 {
		if r.envelope == nil || r.envelope.Subject != string(subject) {
			r.envelope = &event.Envelope{Subject: string(subject)}
		}
		return r.envelope
	}
	envelope := &event.Envelope{Subject: string(subject), Headers: map[string][]string{}}
	for range headers {
		name := in.Text()
		for range in.Count() {
			envelope.Headers[name] = append(envelope.Headers[name], in.Text())
		}
	}
	return envelope
}

// Event returns an event of the current part, or nil if there is none. With slots, its fields are quick to read.
func (r *Reader) Event(arrival uint64, withSlots bool) *event.Event {
	e, of := r.sharedEvent(arrival, withSlots), storeEvent{r.store, arrival}
	if e == nil || r.computed[of] == nil {
		return e
	}
	if r.attached[of] == nil {
		r.attached[of] = e.With(r.computed[of])
	}
	return r.attached[of]
}

func (r *Reader) sharedEvent(arrival uint64, withSlots bool) *event.Event {
	bare := r.bare[arrival]
	if bare == nil || !withSlots {
		return bare
	}
	if r.scanned[arrival] == nil {
		e, _ := r.scanner.Scan([]byte(bare.Raw())) // it was scanned when it was read
		e.Arrival, e.Time, e.Position, e.Envelope = bare.Arrival, bare.Time, bare.Position, bare.Envelope
		r.scanned[arrival] = e.Clone()
	}
	return r.scanned[arrival]
}
