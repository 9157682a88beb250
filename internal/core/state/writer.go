package state

import (
	"maps"
	"slices"
	"sync"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/keyed"
	"github.com/cepd/cepd/internal/core/wire"
)

// An image has a part for each key group, and a shared one for the watermark buffer and the maps.
const (
	SharedPart = keyed.Groups
	Parts      = SharedPart + 1
)

// A part is a list of items, each after its tag. An item overrides earlier ones, also those of earlier images.
const (
	tagEvent    = iota // an event that states in this part refer to
	tagBuffered        // an event that waits for the watermark
	tagState           // store, key, state
	tagRemoved         // store, key
	tagGivenUp         // the arrival of a buffered event of an earlier image, which no longer waits
	tagComputed        // store, arrival, and the fields that the store's rule has attached to that event
	tags
)

// Writer writes the parts of one image. Adding a store only marks its keys. Each key is encoded later:
// by [Writer.Finish], or by the key's owner just before it next changes.
type Writer struct {
	whole     bool
	cutBuffer keyed.CutBuffer
	cuts      []storeCut

	lock    sync.Mutex // guards the rest
	parts   [Parts]part
	current *part  // the part of the state that is being encoded
	store   uint64 // and its store
	scratch []byte
}

// storeCut is a keyed.Cut, whatever the type of its state, and the parts that its keys go to.
type storeCut struct {
	anyCut
	partOf func(key string) int
}

type anyCut interface {
	Finish()
	FinishInParts(parts int, partOf func(key string) int) (finish func(part int))
}

type part struct {
	removed, items []byte
	events         map[uint64]struct{} // the arrivals of those that are written
	computed       map[storeEvent]struct{}
}

// NewWriter returns a writer of all state if whole is set, and else of what has changed. cutBuffer may be nil.
func NewWriter(whole bool, cutBuffer keyed.CutBuffer) *Writer {
	return &Writer{whole: whole, cutBuffer: cutBuffer}
}

// GiveUp removes buffered events of earlier images, by their arrivals.
func (w *Writer) GiveUp(arrivals []uint64) {
	w.lock.Lock()
	defer w.lock.Unlock()
	shared := &w.parts[SharedPart]
	for _, arrival := range arrivals {
		shared.removed = wire.AppendUint(append(shared.removed, tagGivenUp), arrival)
	}
}

// SaveEvent stores an event that a state refers to, so that the state need only name it by its Arrival.
type SaveEvent func(*event.Event)

// Encoder appends one key's state. It may run on any goroutine, but never on two at once.
type Encoder[S any] func(dst []byte, state *S, save SaveEvent) []byte

// AddShard adds one worker's share of an operator's store to an image.
func AddShard[S, O any](w *Writer, id uint64, shard *keyed.Shard[S, O], encode Encoder[S]) {
	addStore(w, id, shard, keyed.GroupOf, encode)
}

func addStore[S, O any](w *Writer, id uint64, shard *keyed.Shard[S, O], partOf func(key string) int, encode Encoder[S]) {
	save := w.saveEvent
	cut := shard.Cut(w.whole, &w.cutBuffer, &w.lock, func(key string, state *S) {
		p := &w.parts[partOf(key)]
		if state == nil {
			p.removed = wire.AppendText(wire.AppendUint(append(p.removed, tagRemoved), id), key)
			return
		}
		w.current, w.store = p, id
		w.scratch = encode(w.scratch[:0], state, save)
		p.items = wire.AppendText(wire.AppendText(wire.AppendUint(append(p.items, tagState), id), key), w.scratch)
	})
	w.cuts = append(w.cuts, storeCut{cut, partOf})
}

func (w *Writer) saveEvent(e *event.Event) {
	p := w.current
	if fields := e.Computed(); len(fields) > 0 {
		p.saveComputed(storeEvent{w.store, e.Arrival}, fields)
	}
	if _, written := p.events[e.Arrival]; written {
		return
	}
	if p.events == nil {
		p.events = map[uint64]struct{}{}
	}
	p.events[e.Arrival] = struct{}{}
	p.items = appendEvent(append(p.items, tagEvent), e)
}

func (p *part) saveComputed(of storeEvent, fields []event.Computed) {
	if _, written := p.computed[of]; written {
		return
	}
	if p.computed == nil {
		p.computed = map[storeEvent]struct{}{}
	}
	p.computed[of] = struct{}{}
	p.items = appendComputed(append(p.items, tagComputed), of, fields)
}

// Finish encodes the keys that are left and the buffered events, and returns the parts.
func (w *Writer) Finish(buffered []*event.Event) [][]byte {
	for _, cut := range w.cuts {
		cut.Finish()
	}
	parts := make([][]byte, Parts)
	for i := range parts {
		parts[i] = w.take(i, buffered)
	}
	w.release()
	return parts
}

// FinishInParts is Finish that hands each part to put as soon as it is complete, so that the image is never in memory whole.
func (w *Writer) FinishInParts(buffered []*event.Event, put func(index int, part []byte)) {
	var finishers []func(part int)
	for _, cut := range w.cuts {
		finishers = append(finishers, cut.FinishInParts(Parts, cut.partOf))
	}
	for i := range Parts {
		for _, finish := range finishers {
			finish(i)
		}
		part := w.take(i, buffered)
		put(i, part)
		if i+1 < SharedPart {
			w.reserve(i+1, len(part))
		}
	}
	w.release()
}

// reserve makes room in a key group's part, which is most often about as large as the one before it.
func (w *Writer) reserve(index, bytesBefore int) {
	const most = 32 << 20
	w.lock.Lock()
	defer w.lock.Unlock()
	p := &w.parts[index]
	p.items = slices.Grow(p.items, max(0, min(bytesBefore+bytesBefore/8, most)-len(p.items)))
}

// take returns a part whose keys have all been encoded, and forgets it.
func (w *Writer) take(index int, buffered []*event.Event) []byte {
	w.lock.Lock()
	p := w.parts[index]
	w.parts[index] = part{}
	w.lock.Unlock()
	if index == SharedPart {
		p.items = slices.Grow(p.items, encodedSize(buffered))
		for _, e := range buffered {
			p.items = appendEvent(append(p.items, tagBuffered), e)
		}
	}
	if len(p.removed) > 0 {
		return append(p.removed, p.items...)
	}
	return p.items
}

// release frees the memory. The shards keep their last cut, which points to the lock and so keeps the writer alive.
func (w *Writer) release() {
	w.lock.Lock()
	defer w.lock.Unlock()
	w.cutBuffer, w.cuts, w.scratch = nil, nil, nil
}

// encodedSize is about what events without headers take in an image. Growing the part by append would copy each five times.
func encodedSize(events []*event.Event) (bytes int) {
	const numberBytes = 32
	for _, e := range events {
		bytes += numberBytes + len(e.Raw())
		if e.Envelope != nil {
			bytes += len(e.Envelope.Subject)
		}
	}
	return bytes
}

func appendEvent(dst []byte, e *event.Event) []byte {
	dst = wire.AppendUint(wire.AppendInt(wire.AppendUint(dst, e.Arrival), e.Time), e.Position)
	dst = wire.AppendBool(wire.AppendText(dst, e.Raw()), e.Envelope.FromNATS())
	if !e.Envelope.FromNATS() {
		return dst
	}
	dst = wire.AppendCount(wire.AppendText(dst, e.Envelope.Subject), len(e.Envelope.Headers))
	if len(e.Envelope.Headers) == 0 {
		return dst
	}
	for _, name := range slices.Sorted(maps.Keys(e.Envelope.Headers)) {
		dst = wire.AppendCount(wire.AppendText(dst, name), len(e.Envelope.Headers[name]))
		for _, value := range e.Envelope.Headers[name] {
			dst = wire.AppendText(dst, value)
		}
	}
	return dst
}
