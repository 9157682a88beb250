package journal

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/pipeline"
)

const (
	// mostChanges is how many changes a timeline keeps of one rule, and mostEntryBytes bounds those of entries.
	mostChanges    = 40
	mostEntryBytes = 512 << 10
)

// Timeline says between which messages a unit's rules, lists and settings changed, so that an explanation can tell
// what ran when. No replay depends on it. It is immutable, and a checkpoint holds it as JSON.
type Timeline struct {
	// Rules has the changes of each rule that exists, oldest first. Each has at least one.
	Rules map[string][]Change `json:"rules"`
	// Entries has the latest changes to entries of lists, oldest first, and EntryBytes is about their size.
	Entries    []EntryChange `json:"entries,omitempty"`
	EntryBytes int           `json:"entryBytes,omitempty"`
	// Lists has the last change of each list that is not in Entries, and Settings that of the time settings or dedupe.
	Lists    map[string]Point `json:"lists,omitempty"`
	Settings Point            `json:"settings,omitzero"`
}

// Point is a place between two messages.
type Point struct {
	// After and Stamp are of the message before it. Stamp is zero if the unit has not read that.
	After     uint64    `json:"after"`
	Stamp     time.Time `json:"stamp,omitzero"`
	Watermark time.Time `json:"watermark,omitzero"`
}

// Change is where a rule began, got a new version, or was paused or resumed.
type Change struct {
	Point
	Version int  `json:"version"`
	Paused  bool `json:"paused,omitempty"`
	// WarmedFrom is set if the rule took its state from a warm-up there. It is the event time from which that covered it.
	WarmedFrom time.Time `json:"warmedFrom,omitzero"`
	// Origin says what came before a rule's first change. It is empty for the others.
	Origin Origin `json:"origin,omitempty"`
}

// EntryChange is where some entries started or ended. Before has them as they were until then.
type EntryChange struct {
	Point
	Before []cond.Entry `json:"before"`
	Now    []cond.Entry `json:"now"`
}

func (c EntryChange) bytes() int {
	bytes := 128
	for i, e := range c.Now {
		bytes += 2*(48+len(e.List)+len(e.Value)) + len(e.Data) + len(c.Before[i].Data)
	}
	return bytes
}

// withEntries returns the timeline after a change to entries.
func (t Timeline) withEntries(c EntryChange) *Timeline {
	t.Entries, t.EntryBytes = append(t.Entries, c), t.EntryBytes+c.bytes() // earlier timelines read none of what is appended
	count := 0
	for bytes := t.EntryBytes; bytes > mostEntryBytes && count < len(t.Entries); count++ {
		bytes -= t.Entries[count].bytes()
	}
	return new(t.WithoutEntries(count))
}

// WithoutEntries returns a timeline that says of its first changes to entries only which lists they were of.
func (t Timeline) WithoutEntries(count int) Timeline {
	if count == 0 {
		return t
	}
	lists := map[string]Point{}
	maps.Copy(lists, t.Lists)
	for _, c := range t.Entries[:count] {
		t.EntryBytes -= c.bytes()
		for _, e := range c.Now {
			if c.After >= lists[e.List].After {
				lists[e.List] = c.Point
			}
		}
	}
	t.Lists, t.Entries = lists, t.Entries[count:]
	if len(t.Entries) == 0 {
		t.Entries = nil // which frees a large change
	}
	return t
}

// LastPause returns the pause that has stopped a version of a rule, if its changes end with one. Otherwise it is zero.
func LastPause(changes []Change, version int) (pause pipeline.Pause) {
	last := len(changes) - 1
	if last < 0 || !changes[last].Paused || changes[last].Version != max(version, 1) {
		return pause
	}
	if ran := changes[last].Origin == Unknown || last > 0 && changes[last-1].Version == changes[last].Version; !ran {
		return pause
	}
	pause.Watermark = changes[last].Watermark
	for _, c := range changes {
		if c.Paused && c.Watermark.Equal(pause.Watermark) {
			pause.Round++
		}
	}
	return pause
}

// Origin is what came before a rule's first change.
type Origin string

// The origins.
const (
	Added     Origin = "added"   // the unit ran without the rule
	FirstRead Origin = "start"   // the unit read no earlier message
	Unknown   Origin = "unknown" // it is not on record
)

// Point returns where the machine is.
func (m *Machine) Point() Point {
	return Point{After: m.Mark.Position, Stamp: m.Mark.Stamp, Watermark: m.Engine.Watermark()}
}

// beginTimeline forgets all that came before the machine's mark.
func (m *Machine) beginTimeline(origin Origin) {
	m.Timeline = new(Timeline).next(m.Point(), m.Generation, m.Generation, origin)
}

// setGeneration notes a generation that the engine has just taken.
func (m *Machine) setGeneration(g *Generation) {
	m.Timeline, m.Generation = m.Timeline.next(m.Point(), m.Generation, g, Added), g
}

// setWarmedGeneration is setGeneration for a switch. covered has the coverage of the warm-up's targets from before it.
func (m *Machine) setWarmedGeneration(g *Generation, covered map[string]time.Time) {
	m.setGeneration(g)
	for id, before := range covered {
		// A rule whose own state reaches far enough back keeps that.
		if changes, now := slices.Clone(m.Timeline.Rules[id]), m.pipeline().CoveredSince(id); len(changes) > 0 && !now.Equal(before) {
			if last := changes[len(changes)-1]; last.Point != m.Point() { // the version is the same
				changes = append(changes, Change{Point: m.Point(), Version: last.Version})
			}
			changes[len(changes)-1].WarmedFrom = now
			m.Timeline.Rules[id] = changes
		}
	}
}

// next returns the timeline after g has replaced old. A rule that it has not had gets the origin.
func (t *Timeline) next(at Point, old, g *Generation, origin Origin) *Timeline {
	next := &Timeline{Rules: make(map[string][]Change, len(g.Settings.Rules)), Lists: map[string]Point{}, Settings: t.Settings}
	next.Entries, next.EntryBytes = t.Entries, t.EntryBytes
	for _, rule := range g.Settings.Rules {
		changes, change := t.Rules[rule.ID], Change{Point: at, Version: max(rule.Version, 1), Paused: rule.Paused}
		if len(changes) == 0 {
			change.Origin = origin
		} else if last := changes[len(changes)-1]; last.Version == change.Version && last.Paused == change.Paused {
			next.Rules[rule.ID] = changes
			continue
		}
		changes = slices.Concat(changes, []Change{change})
		if len(changes) > mostChanges {
			changes = changes[1:]
			changes[0].Origin = Unknown
		}
		next.Rules[rule.ID] = changes
	}
	oldLists := make(map[string]string, len(old.lists))
	for list, hash := range old.lists {
		oldLists[list.Name()] = hash
	}
	for list, hash := range g.lists {
		if before, existed := oldLists[list.Name()]; existed && before != hash {
			next.Lists[list.Name()] = at
		} else if changed, ok := t.Lists[list.Name()]; ok {
			next.Lists[list.Name()] = changed
		}
	}
	if old.Settings.Input != g.Settings.Input || old.Settings.Dedupe != g.Settings.Dedupe || !sameTime(old.Settings.Time, g.Settings.Time) {
		next.Settings = at
	}
	return next
}

func sameTime(a, b engine.Time) bool {
	sameLanes := slices.Equal(a.Lanes, b.Lanes)
	a.Lanes, b.Lanes = nil, nil
	return sameLanes && reflect.DeepEqual(a, b)
}

// LockedTimeline returns where the journal is, and its timeline. Call it only within [Journal.WithEngine].
func (j *Journal) LockedTimeline() (Point, Timeline) { return j.machine.Point(), *j.machine.Timeline }
