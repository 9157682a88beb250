package engine

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/keyed"
	"github.com/cepd/cepd/internal/core/wire"
	"github.com/cepd/cepd/nfa"
)

// Image is an engine's state, or what has changed in it since the image before, as bytes to store.
type Image struct {
	// Whole says that the image needs no earlier one.
	Whole bool
	// Head is small, and says which version of the format the image has.
	Head []byte
	// Parts has a blob for each key group, and one for the rest. A blob is empty where nothing has changed.
	Parts [][]byte
}

const (
	imageVersion = 1
	sharedPart   = keyGroups // the buffer and the ledgers
)

// head is an Image's Head, as JSON.
type head struct {
	Version   int        `json:"version"`
	Arrivals  uint64     `json:"arrivals"`
	Watermark []byte     `json:"watermark"`
	Stalled   bool       `json:"stalled"`
	Budget    budget     `json:"budget"`
	Stores    uint64     `json:"stores"`
	RecentIDs uint64     `json:"recentIDs"`
	Rules     []ruleHead `json:"rules"`
}

// ruleHead names the stores that are in use. What earlier images hold of other stores has been dropped.
type ruleHead struct {
	ID         string `json:"id"`
	Runs       uint64 `json:"runs"`
	Overflows  uint64 `json:"overflows"`
	Suppressed uint64 `json:"suppressed"`
	Firing     uint64 `json:"firing"`
}

// A part is a list of items, each after its tag. An item overrides earlier ones, also of earlier images.
const (
	tagEvent   = iota // an event that states in this part hold
	tagWaiting        // an event in the buffer, until the watermark reaches it
	tagState          // store, key, state
	tagRemoved        // store, key
	tags
)

// Snapshot is an engine's state at one moment, not yet encoded.
type Snapshot struct {
	whole   bool
	head    head
	waiting []*arrival
	// after is the last arrival that the snapshot before has seen.
	after uint64
	cuts  []interface{ Finish() }
	room  keyed.Room

	once  sync.Once
	image Image

	lock    sync.Mutex // guards the rest
	parts   [sharedPart + 1]part
	codec   nfa.Codec[*event.Event]
	scratch []byte
}

type part struct {
	removed, items []byte
	events         map[uint64]struct{} // by arrival
}

// Snapshot marks the present state, which takes little time however large it is. It holds all of the state if whole
// is set or it is the first, and else what has changed since the last snapshot or [Restore].
// If an image is lost before it is stored, ask for a whole one next.
func (e *Engine) Snapshot(whole bool) *Snapshot {
	s := &Snapshot{whole: whole || e.snapshot == nil, head: e.head()}
	if e.snapshot != nil {
		e.snapshot.once.Do(e.snapshot.encode)
		s.after = e.snapshot.head.Arrivals
	}
	if room := e.room.Swap(nil); room != nil {
		s.room = *room
	}
	e.snapshot = s
	s.waiting = make([]*arrival, 0, e.waiting.Len())
	for t := range e.waiting.All() {
		s.waiting = append(s.waiting, t.arrival)
	}
	s.cutLedger(e.recentIDs)
	for _, r := range e.rules {
		s.cutLedger(r.overflows)
		s.cutLedger(r.suppressed)
		s.cutLedger(r.firing)
		for _, rn := range r.runners {
			if rn.windows != nil {
				s.cutWindows(rn)
			} else {
				s.cutRuns(rn)
			}
		}
	}
	return s
}

// Reserve allocates what the next snapshot needs if it is whole, so that taking it does not wait for the collector.
// It changes no result, and is worth calling only with very many keys. Like Prepare, it can run at any time.
func (e *Engine) Reserve() {
	keys := int(e.keys.Load())
	e.room.Store(new(keyed.NewRoom(keys + keys/8 + messagesPerLook)))
}

// countKeys tells Reserve how many entries there are.
func (e *Engine) countKeys() {
	keys := e.recentIDs.Len()
	for _, r := range e.rules {
		keys += r.overflows.Len() + r.suppressed.Len() + r.firing.Len()
		for _, rn := range r.runners {
			keys += rn.shard.Len()
		}
	}
	e.keys.Store(int64(keys))
}

func (e *Engine) head() head {
	e.gatherGrowth()
	watermark, _ := e.watermark.MarshalBinary() // it has no errors
	h := head{
		Version: imageVersion, Arrivals: e.arrivals, Watermark: watermark, Stalled: e.stalled, Budget: e.budget,
		Stores: e.stores, RecentIDs: e.recentIDs.id,
	}
	for _, r := range e.rules {
		h.Rules = append(h.Rules, ruleHead{ID: r.ID, Runs: r.runsID, Overflows: r.overflows.id, Suppressed: r.suppressed.id, Firing: r.firing.id})
	}
	return h
}

// Encode returns the snapshot's image, once. It can run on any goroutine while the engine goes on.
// If it has not finished when the next snapshot is taken, that one waits for it.
func (s *Snapshot) Encode() Image {
	s.once.Do(s.encode)
	image := s.image
	s.image = Image{} // the engine keeps its last snapshot
	return image
}

func (s *Snapshot) encode() {
	for _, cut := range s.cuts {
		cut.Finish()
	}
	s.lock.Lock()
	defer s.lock.Unlock()
	shared := &s.parts[sharedPart]
	waiting := slices.DeleteFunc(s.waiting, func(a *arrival) bool { return !s.whole && a.event.Arrival <= s.after })
	shared.items = slices.Grow(shared.items, encodedSize(waiting))
	for _, a := range waiting {
		shared.items = appendEvent(append(shared.items, tagWaiting), &a.event)
	}
	s.image = Image{Whole: s.whole, Parts: make([][]byte, len(s.parts))}
	s.image.Head, _ = json.Marshal(s.head) //nolint:errchkjson // numbers and texts always encode
	for i, p := range s.parts {
		if s.image.Parts[i] = p.items; len(p.removed) > 0 {
			s.image.Parts[i] = append(p.removed, p.items...)
		}
	}
	s.room = nil
	s.cuts, s.waiting, s.parts, s.codec, s.scratch = nil, nil, [len(s.parts)]part{}, nfa.Codec[*event.Event]{}, nil
}

// encodedSize is about what events without headers take in an image. Growing it as they come copies each five times.
func encodedSize(arrivals []*arrival) (bytes int) {
	const numbers = 32
	for _, a := range arrivals {
		if bytes += numbers + len(a.event.Raw()); a.event.Envelope != nil {
			bytes += len(a.event.Envelope.Subject)
		}
	}
	return bytes
}

func (s *Snapshot) cutLedger(l *ledger) {
	id := l.id
	s.cuts = append(s.cuts, l.Cut(s.whole, &s.room, &s.lock, func(key string, n *note) {
		if p := &s.parts[sharedPart]; n == nil {
			p.remove(id, key)
		} else {
			s.scratch = n.append(s.scratch[:0])
			p.add(id, key, s.scratch)
		}
	}))
}

func (s *Snapshot) cutRuns(rn *runner) {
	id := rn.rule.runsID
	s.cuts = append(s.cuts, rn.runs.Cut(s.whole, &s.room, &s.lock, func(key string, state *runState) {
		if p := &s.parts[groupOf(key)]; state == nil {
			p.remove(id, key)
		} else {
			s.scratch = s.codec.Append(s.scratch[:0], state, p.addEvent)
			p.add(id, key, s.scratch)
		}
	}))
}

func (s *Snapshot) cutWindows(rn *runner) {
	id, program := rn.rule.runsID, rn.rule.window
	s.cuts = append(s.cuts, rn.windows.Cut(s.whole, &s.room, &s.lock, func(key string, state *windowState) {
		if p := &s.parts[groupOf(key)]; state == nil {
			p.remove(id, key)
		} else {
			s.scratch = state.append(program, s.scratch[:0])
			p.add(id, key, s.scratch)
		}
	}))
}

func (p *part) remove(store uint64, key string) {
	p.removed = wire.AppendText(wire.AppendUint(append(p.removed, tagRemoved), store), key)
}

func (p *part) add(store uint64, key string, state []byte) {
	p.items = wire.AppendText(wire.AppendText(wire.AppendUint(append(p.items, tagState), store), key), state)
}

func (p *part) addEvent(e *event.Event) {
	if _, stored := p.events[e.Arrival]; stored {
		return
	}
	if p.events == nil {
		p.events = map[uint64]struct{}{}
	}
	p.events[e.Arrival] = struct{}{}
	p.items = appendEvent(append(p.items, tagEvent), e)
}

func appendEvent(dst []byte, e *event.Event) []byte {
	dst = wire.AppendText(wire.AppendUint(wire.AppendInt(wire.AppendUint(dst, e.Arrival), e.Time), e.Position), e.Raw())
	if dst = wire.AppendBool(dst, e.Envelope != nil); e.Envelope == nil {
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
