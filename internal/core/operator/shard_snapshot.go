package operator

import (
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/keyed"
	"github.com/cepd/cepd/internal/core/state"
)

func (s *shard[S]) encoder() state.Encoder[S] {
	s.worker.setKey(&s.shardBase, "")
	return s.operator.Encoder()
}

func (s *shard[S]) Snapshot(w *state.Writer, id uint64) {
	state.AddShard(w, id, s.entries, s.encoder())
}

func (s *shard[S]) Restore(key string, data []byte, r *state.Reader) error {
	if old := s.find(key); old != nil {
		s.open(old)
		s.entries.Remove(old)
	}
	if data == nil {
		return nil
	}
	return s.decode(key, data, func(arrival uint64) *event.Event { return r.Event(arrival, s.rule.ReadsSteps) })
}

func (s *shard[S]) Restored() { s.entries.Restored() }

// decode adds a key that has no state yet.
func (s *shard[S]) decode(key string, data []byte, find func(arrival uint64) *event.Event) error {
	s.worker.setKey(&s.shardBase, key)
	var last *event.Event
	decoded, err := s.operator.Decode(data, func(arrival uint64) *event.Event {
		last = find(arrival)
		return last
	})
	if err == nil {
		s.table.fresh = decoded
		s.add(key, keyed.HashOf(key), &s.table.fresh, last)
	}
	return err
}

func (s *shard[S]) MoveTo(target func(key string) Shard, renumber func(*event.Event)) error {
	encode, events := s.encoder(), map[uint64]*event.Event{}
	for _, e := range s.entries.Entries() {
		clear(events)
		data := encode(nil, &e.State, func(held *event.Event) {
			renumber(held)
			events[held.Arrival] = held.WithoutSlots() // its slots fit only the old engine's schema
		})
		to := target(e.Key()).(*shard[S])
		if err := to.decode(e.Key(), data, func(arrival uint64) *event.Event { return events[arrival] }); err != nil {
			return err
		}
	}
	return nil
}
