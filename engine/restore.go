package engine

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/keyed"
	"github.com/cepd/cepd/internal/core/wire"
)

// ErrNewerFormat means that an image was made by a later release.
var ErrNewerFormat = errors.New("the state was stored by a newer cepd")

// Restore returns an engine in the state of the last image. The images are a whole one and those that followed it.
// config must be what the engine had then, apart from Workers. Its counters start anew.
// Images carry no checksum: most damage is an error, but it is for their store to detect all.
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
