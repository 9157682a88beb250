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
	tags
)

// Writer writes the parts of one image. Adding a store only marks its keys. Each key is encoded later:
// by [Writer.Finish], or by the key's owner just before it next changes.
type Writer struct {
	whole     bool
	cutBuffer keyed.CutBuffer
	cuts      []interface{ Finish() }

	lock    sync.Mutex // guards the rest
	parts   [Parts]part
	current *part // the part of the state that is being encoded
	scratch []byte
}

type part struct {
	removed, items []byte
	events         map[uint64]struct{} // the arrivals of those that are written
}

// NewWriter returns a writer of all state if whole is set, and else of what has changed. cutBuffer may be nil.
func NewWriter(whole bool, cutBuffer keyed.CutBuffer) *Writer {
	return &Writer{whole: whole, cutBuffer: cutBuffer}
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
	w.cuts = append(w.cuts, shard.Cut(w.whole, &w.cutBuffer, &w.lock, func(key string, state *S) {
		p := &w.parts[partOf(key)]
		if state == nil {
			p.removed = wire.AppendText(wire.AppendUint(append(p.removed, tagRemoved), id), key)
			return
		}
		w.current = p
		w.scratch = encode(w.scratch[:0], state, save)
		p.items = wire.AppendText(wire.AppendText(wire.AppendUint(append(p.items, tagState), id), key), w.scratch)
	}))
}

func (w *Writer) saveEvent(e *event.Event) {
	p := w.current
	if _, written := p.events[e.Arrival]; written {
		return
	}
	if p.events == nil {
		p.events = map[uint64]struct{}{}
	}
	p.events[e.Arrival] = struct{}{}
	p.items = appendEvent(append(p.items, tagEvent), e)
}

// Finish encodes the keys that are left and the buffered events, and returns the parts.
func (w *Writer) Finish(buffered []*event.Event) [][]byte {
	for _, cut := range w.cuts {
		cut.Finish()
	}
	w.lock.Lock()
	defer w.lock.Unlock()
	shared := &w.parts[SharedPart]
	shared.items = slices.Grow(shared.items, encodedSize(buffered))
	for _, e := range buffered {
		shared.items = appendEvent(append(shared.items, tagBuffered), e)
	}
	parts := make([][]byte, Parts)
	for i, p := range w.parts {
		parts[i] = p.items
		if len(p.removed) > 0 {
			parts[i] = append(p.removed, p.items...)
		}
	}
	// The shards keep their last cut, which points to the lock and so keeps the writer alive.
	w.cutBuffer, w.cuts, w.parts, w.scratch = nil, nil, [Parts]part{}, nil
	return parts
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
	dst = wire.AppendBool(wire.AppendText(dst, e.Raw()), e.Envelope != nil)
	if e.Envelope == nil {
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
