package window

import (
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/wire"
)

// Feature is the compiled aggregates of a feature. It is read-only, so goroutines may share it.
type Feature struct {
	aggregates []Aggregate
	tracks     []track // for each aggregate
	logs       int     // how many of the columns are a paneLog
	// grain is what deadlines are rounded up to, so that they move seldom.
	grain int64
}

// track says how one aggregate of a feature divides time into panes, which are numbered from the epoch.
type track struct {
	Aggregate
	step     int64 // the length of a pane; a nanosecond if the span is exact
	lifetime int64 // how long after its start a pane is covered
	logged   bool  // its column is a paneLog
	input    int   // the index of its aggregate among those of an event
	slot     int   // the index of its column in a state's logs or others
}

// expiry returns the first time at which a pane is not covered.
func (t *track) expiry(pane int64) int64 { return nanos.Add(pane*t.step, t.lifetime) }

// CompileFeature compiles aggregates that each have their Over, and their Every if they are not exact.
func CompileFeature(aggregates []Aggregate) *Feature {
	f := &Feature{aggregates: append([]Aggregate(nil), aggregates...), grain: 1}
	for i, a := range aggregates {
		f.addTrack(a, i)
	}
	return f
}

func (f *Feature) addTrack(a Aggregate, input int) {
	t := track{Aggregate: a, step: max(int64(a.Every), 1), lifetime: nanos.Add(int64(a.Over), int64(a.Every)), input: input, slot: len(f.tracks) - f.logs}
	if a.Func.subtracts() {
		t.logged, t.slot = true, f.logs
		f.logs++
	}
	f.tracks, f.grain = append(f.tracks, t), max(f.grain, int64(a.Over)/4)
}

// FeatureState is one key's aggregates. The zero value is empty. It may be moved, but a copy shares its memory.
type FeatureState struct {
	// Each aggregate has a column. The commonest kind is held by value, which saves a cache miss for each.
	logs   []paneLog
	others []column

	due, deadline int64 // when the first and the last pane expire
	oldest        int64
	size          int
}

const featureSize = 80

func (s *FeatureState) column(t *track) column {
	if t.logged {
		return &s.logs[t.slot]
	}
	return s.others[t.slot]
}

func (s *FeatureState) makeColumns(f *Feature) {
	s.logs, s.others = make([]paneLog, f.logs), make([]column, 0, len(f.tracks)-f.logs)
	for i := range f.tracks {
		if t := &f.tracks[i]; t.Func.Hashes() {
			s.others = append(s.others, new(recentSet))
		} else if !t.logged {
			s.others = append(s.others, new(valueQueue))
		}
	}
}

// Empty reports whether the state holds nothing, so that it can be dropped.
func (s *FeatureState) Empty() bool { return s.size == 0 }

// Deadline returns a time from which nothing in the state can be read, at most a quarter of the longest span
// after the first such time. It is nanos.Never only for an empty state.
func (s *FeatureState) Deadline() int64 {
	if s.Empty() {
		return nanos.Never
	}
	return s.deadline
}

// Size returns the state's accounted bytes, which encoding and decoding do not change.
func (s *FeatureState) Size() int { return s.size }

// Oldest returns the time from which the state's oldest content dates, or nanos.Never if it is empty.
func (s *FeatureState) Oldest() int64 {
	if s.Empty() {
		return nanos.Never
	}
	return s.oldest
}

// Add advances a state to an event and adds the event, with an input for each aggregate. Events come in order of time.
// It returns by how much Size has grown, or 0.
func (m *Machine) Add(f *Feature, s *FeatureState, time int64, inputs []Input) (added int) {
	time = inRange(time)
	size := s.size
	m.read(f.aggregates, time, inputs)
	s.add(f, time, m.partials)
	return max(s.size-size, 0)
}

func (s *FeatureState) add(f *Feature, time int64, partials []partial) {
	if s.Empty() {
		s.makeColumns(f)
	}
	step, pane := int64(1), time
	for i := range f.tracks {
		t := &f.tracks[i]
		if t.step != step {
			step, pane = t.step, floorDiv(time, t.step)
		}
		if p := &partials[t.input]; !p.isEmpty() {
			s.column(t).add(t.Func, pane, p)
		}
	}
	s.settle(f, time)
}

// Stale reports whether Advance would change the state.
func (s *FeatureState) Stale(_ *Feature, now int64) bool { return now >= s.due && !s.Empty() }

// Advance drops what a read at now does not cover. It may leave the state empty.
func (s *FeatureState) Advance(f *Feature, now int64) {
	if s.Stale(f, now) {
		s.settle(f, now)
	}
}

// settle drops the panes that have expired by now, and sums up the rest.
func (s *FeatureState) settle(f *Feature, now int64) {
	due, last, oldest, size := nanos.Never, nanos.Dawn, nanos.Never, featureSize
	for i := range f.tracks {
		t := &f.tracks[i]
		c := s.column(t)
		held := c.extent()
		for held.any && t.expiry(held.oldest) <= now {
			c.dropOldest(t.Func)
			held = c.extent()
		}
		size += held.size
		if held.any {
			due, last, oldest = min(due, t.expiry(held.oldest)), max(last, t.expiry(held.newest)), min(oldest, held.oldest*t.step)
		}
	}
	if due == nanos.Never {
		*s = FeatureState{}
		return
	}
	if s.Empty() || last > s.deadline {
		s.deadline = nanos.Add(floorDiv(last-1, f.grain)*f.grain, f.grain)
	}
	s.due, s.oldest, s.size = due, oldest, size
}

// Value computes aggregate number i as of the last Add or Advance. Collect and Set give an Array.
// Like Has and Len, it writes nothing.
func (s *FeatureState) Value(f *Feature, i int) event.Value {
	t := &f.tracks[i]
	if s.Empty() {
		return new(partial).result(&t.Aggregate)
	}
	return s.column(t).result(&t.Aggregate)
}

// Has reports whether aggregate number i, a Set, holds the value with a key text.
func (s *FeatureState) Has(f *Feature, i int, keyText string) bool {
	return s.members(f, i)[keyText] != nil
}

// Len returns how many values aggregate number i, a Set, holds.
func (s *FeatureState) Len(f *Feature, i int) int { return len(s.members(f, i)) }

func (s *FeatureState) members(f *Feature, i int) map[string]*member {
	if t := &f.tracks[i]; !s.Empty() && t.Func.Hashes() {
		return s.others[t.slot].(*recentSet).members
	}
	return nil
}

// AppendBinary appends the state without changing it. Equal states give equal bytes.
// A column that holds anything is the number of its oldest pane, and then its rows as appendRow writes them.
func (s *FeatureState) AppendBinary(f *Feature, dst []byte) []byte {
	for i := range f.tracks {
		t := &f.tracks[i]
		var held extent
		if !s.Empty() {
			held = s.column(t).extent()
		}
		dst = wire.AppendBool(dst, held.any)
		if held.any {
			dst = s.column(t).appendRows(wire.AppendInt(dst, held.oldest), t.Func)
		}
	}
	return dst
}

// DecodeFeature reads what FeatureState.AppendBinary wrote under f. Whatever the bytes, a state that it returns is safe to use.
func DecodeFeature(f *Feature, r *wire.Reader) (FeatureState, error) {
	var s FeatureState
	s.makeColumns(f)
	for i := range f.tracks {
		if t := &f.tracks[i]; r.Bool() {
			decodeColumn(t, s.column(t), r)
		}
	}
	if r.Err() != nil {
		return FeatureState{}, r.Err()
	}
	s.settle(f, nanos.Dawn)
	return s, nil
}

func decodeColumn(t *track, c column, r *wire.Reader) {
	pane, lastPane := r.Int(), floorDiv(latest, t.step)
	r.Require(floorDiv(earliest, t.step) <= pane && pane <= lastPane)
	p, values := new(partial), int64(0)
	for more := true; more; {
		*p = partial{}
		var gap uint64
		gap, more = readRow(r, t.Func, p)
		if t.logged {
			values += p.n
		}
		if !r.Require(!p.isEmpty() && (t.logged || p.more == nil) && values <= maxValues && gap <= uint64(lastPane-pane)) {
			return
		}
		c.add(t.Func, pane, p)
		pane += int64(gap)
	}
}
