package operator

import (
	"github.com/cepd/cepd/internal/core/keyed"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/state"
)

// Expect has a window rule's shard test a key's windows from a time on, whether or not the key has events.
func Expect(in Shard, key string, now int64) {
	s := in.(*shard[windowState])
	windows := s.rule.Program.(*rule.WindowProgram).Windows
	switch e := s.find(key); {
	case e == nil:
		s.table.fresh.Expect(windows, now)
		s.add(key, keyed.HashOf(key), &s.table.fresh, nil)
	case !e.State.Expected():
		before := s.open(e)
		e.State.Expect(windows, now)
		s.close(e, before, true)
	}
}

// DismissUnlisted is [Dismiss] for each key that is no longer listed.
func DismissUnlisted(in Shard, listed func(key string) bool, now int64) {
	for _, e := range in.(*shard[windowState]).entries.Entries() {
		if e.State.Expected() && !listed(e.Key()) {
			Dismiss(in, e.Key(), now)
		}
	}
}

// Dismiss has a window rule's shard stop expecting a key, and ends its alert.
func Dismiss(in Shard, key string, now int64) {
	s := in.(*shard[windowState])
	e := s.find(key)
	if e == nil || !e.State.Expected() {
		return
	}
	before := s.open(e)
	s.worker.at(record.Instant{Time: now, Phase: record.AtDeadline}, "") // which is no moment of an explanation
	if e.State.fired {
		s.worker.add(&record.Resolved{Time: now, Reason: record.Unlisted})
		e.State.pending = pending{since: now, testedTo: e.State.testedTo}
	} else if e.State.holds {
		e.State.pending = pending{testedTo: e.State.testedTo}
	}
	e.State.Dismiss(s.rule.Program.(*rule.WindowProgram).Windows)
	s.worker.growth += int64(state.EntryBytes + len(e.Key()) + e.State.Size()) // its entry counts from now on
	s.close(e, before, true)
}
