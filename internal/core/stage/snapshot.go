package stage

import (
	"cmp"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/keyed"
	"github.com/cepd/cepd/internal/core/operator"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/state"
)

// Snapshot adds all of the rule's state to an image.
func (r *Rule) Snapshot(w *state.Writer) {
	for _, m := range r.Maps() {
		m.Snapshot(w)
	}
	for _, shard := range r.shards {
		shard.Snapshot(w, r.StoreID)
	}
}

// Entries returns how many entries the rule has in all its stores.
func (r *Rule) Entries() (entries int) {
	for _, m := range r.Maps() {
		entries += m.Len()
	}
	for _, shard := range r.shards {
		entries += shard.Status().Keys
	}
	return entries
}

// RestoreShards reads the key groups' parts of images, with each worker reading its own.
func (s *Stage) RestoreShards(images []state.Image, fields []*event.Field, frontier int64) error {
	if len(s.Rules) == 0 {
		return nil
	}
	errs := make([]error, len(s.workers))
	Each(len(s.workers), true, func(worker int) {
		stores := map[uint64]state.Store{}
		for _, r := range s.Rules {
			if r.shards != nil {
				stores[r.StoreID] = r.shards[worker]
			}
		}
		var groups []int
		for group := worker; group < keyed.Groups; group += len(s.workers) {
			groups = append(groups, group)
		}
		errs[worker] = state.NewReader(stores, fields, frontier).Read(images, groups...)
	})
	return cmp.Or(errs...)
}

// MoveTo moves the rule's state into the same rule of other engines. byKey picks the one for a key,
// and bySuppression the one for a text of suppress.by. renumber gives an event its new Arrival.
func (r *Rule) MoveTo(byKey, bySuppression func(string) *Rule, renumber func(*event.Event)) error {
	r.CopyTo(func(key string) *record.Alerts { return byKey(key).Alerts }, func(text string) *record.Alerts { return bySuppression(text).Alerts })
	for _, shard := range r.shards {
		if err := shard.MoveTo(func(key string) operator.Shard { return byKey(key).shardOf(key) }, renumber); err != nil {
			return err
		}
	}
	return nil
}
