package engine

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/cepd/cepd/internal/event"
	"github.com/cepd/cepd/internal/keyed"
	"github.com/cepd/cepd/internal/wire"
)

// ErrNewerFormat means that an image was made by a later release.
var ErrNewerFormat = errors.New("the state was stored by a newer cepd")

// Restore returns an engine in the state of the last image. The images are a whole one and those that followed it.
// config must be what the engine had then, apart from Workers. Its counters start anew.
func Restore(config Config, images ...Image) (*Engine, error) {
	if len(images) == 0 || !images[0].Whole {
		return nil, errors.New("restore: the first image must be a whole one")
	}
	var h head
	for i, image := range images {
		if image.Whole && i > 0 {
			return Restore(config, images[i:]...)
		}
		var err error
		if h, err = readHead(image); err != nil {
			return nil, fmt.Errorf("restore: %w", err)
		}
	}
	e, err := New(config)
	if err != nil {
		return nil, err
	}
	if err = e.restoreHead(h); err == nil {
		err = e.restoreParts(images)
	}
	if err != nil {
		return nil, fmt.Errorf("restore: %w", err)
	}
	e.snapshot = &Snapshot{head: h}
	e.countKeys()
	return e, nil
}

func readHead(image Image) (head, error) {
	var version struct{ Version int }
	if json.Unmarshal(image.Head, &version) == nil && version.Version > imageVersion {
		return head{}, fmt.Errorf("%w: its format is %d, and this one reads up to %d", ErrNewerFormat, version.Version, imageVersion)
	}
	var h head
	if json.Unmarshal(image.Head, &h) != nil || h.Version < 1 || len(image.Parts) != sharedPart+1 {
		return head{}, wire.ErrDamaged
	}
	return h, nil
}

func (e *Engine) restoreHead(h head) error {
	if !slices.EqualFunc(e.rules, h.Rules, func(r *rule, stored ruleHead) bool { return r.ID == stored.ID }) {
		return errors.New("the rules are not those that the state was stored under")
	}
	for i, r := range e.rules {
		stored := h.Rules[i]
		r.runsID, r.overflows.id, r.suppressed.id, r.firing.id = stored.Runs, stored.Overflows, stored.Suppressed, stored.Firing
	}
	e.arrivals, e.stalled, e.budget, e.stores, e.recentIDs.id = h.Arrivals, h.Stalled, h.Budget, h.Stores, h.RecentIDs
	err := e.watermark.UnmarshalBinary(h.Watermark)
	e.progress.frontier = e.watermark.Frontier()
	return err
}

func (e *Engine) restoreParts(images []Image) error {
	var group errgroup.Group
	for _, w := range e.workers {
		group.Go(func() error { return w.restore(images) })
	}
	group.Go(func() error { return e.restoreShared(images) })
	return group.Wait()
}

func (w *worker) restore(images []Image) error {
	l := newLoader(w.engine)
	for _, rn := range w.runners {
		l.stores[rn.rule.runsID] = func(key string, data []byte) error {
			if rn.windows != nil {
				return w.restoreWindow(rn, key, data)
			}
			return w.restoreRun(l, rn, key, data)
		}
	}
	for group := w.index; group < keyGroups; group += len(w.engine.workers) {
		if err := l.load(images, group); err != nil {
			return err
		}
	}
	for _, rn := range w.runners {
		rn.shard.Restored()
	}
	return nil
}

func (w *worker) restoreRun(l *loader, rn *runner, key string, data []byte) error {
	hash := keyed.HashOf(key)
	if old := rn.runs.Find(key, hash); old != nil {
		w.open(old)
		rn.runs.Remove(old)
	}
	if data == nil {
		return nil
	}
	var last *event.Event
	state, err := w.codec.Decode(rn.rule.program, data, func(arrival uint64) (*event.Event, bool) {
		last = l.event(arrival, rn.rule.readsSteps)
		return last, last != nil
	})
	if err == nil {
		w.add(rn, ownKey(key, last), hash, state)
	}
	return err
}

func (e *Engine) restoreShared(images []Image) error {
	l := newLoader(e)
	ledgers := []*ledger{e.recentIDs}
	for _, r := range e.rules {
		ledgers = append(ledgers, r.overflows, r.suppressed, r.firing)
	}
	for _, ledger := range ledgers {
		l.stores[ledger.id] = ledger.restore
	}
	if err := l.load(images, sharedPart); err != nil {
		return err
	}
	for _, ledger := range ledgers {
		ledger.Restored()
	}
	slices.SortFunc(l.waiting, func(a, b *event.Event) int { return cmp.Compare(a.Arrival, b.Arrival) })
	for _, waiting := range l.waiting {
		e.buffer(waiting.Time, ticketOf(&arrival{event: *waiting}))
	}
	e.reroute(e.plan.Load())
	return nil
}

func (l *ledger) restore(key string, data []byte) error {
	if old := l.find(key); old != nil {
		l.Remove(old)
	}
	if data == nil {
		return nil
	}
	n, err := decodeNote(data)
	l.put(nil, key, n)
	return err
}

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
