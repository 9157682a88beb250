package window

import (
	"time"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/wire"
)

// This file has SQL's OVER. A frame only moves forward, as a feature's span does, so it is kept in a feature's columns.
// For a frame of rows, the number of a key's row takes the place of its time.

// Frame is the rows that an aggregate covers, up to the current one.
type Frame struct {
	// Rows is set if Preceding counts rows. Otherwise it is in nanoseconds, and the frame includes its lower bound.
	Rows, Unbounded bool
	Preceding       int64
	// Lag makes a First give the value of the frame's very first row, which may be nil.
	Lag bool
}

// MaxRows bounds the Preceding of a frame of rows.
const MaxRows = maxEvents

// endless is more rows than a key will ever have.
const endless = 1 << 60

// Frames is the compiled aggregates of OVER. It is read-only, so goroutines may share it.
type Frames struct {
	aggregates []Aggregate
	frames     []Frame
	// byTime has the frames that time empties, and byRow the others. track is each aggregate's index in one of them.
	byTime, byRow *Feature
	track         []int
	ttl           int64
}

func (f Frame) emptiesWithTime() bool { return !f.Rows && !f.Unbounded }

// CompileFrames takes a frame for each aggregate. What time does not empty is forgotten when a key has been silent for ttl.
func CompileFrames(aggregates []Aggregate, frames []Frame, ttl time.Duration) *Frames {
	f := &Frames{aggregates: aggregates, frames: frames, byTime: &Feature{grain: 1}, byRow: &Feature{grain: 1}, ttl: int64(ttl)}
	for i, a := range aggregates {
		into := f.byRow
		if frames[i].emptiesWithTime() {
			into = f.byTime
		}
		a.Over = time.Duration(frames[i].Preceding + 1)
		if frames[i].Unbounded {
			a.Over, a.Every = endless, endless
		}
		f.track = append(f.track, len(into.tracks))
		into.addTrack(a, i)
	}
	return f
}

// TakesPeers reports whether aggregate number i also covers the later rows of the current one's time.
func (f *Frames) TakesPeers(i int) bool { return !f.frames[i].Rows }

// FrameState is one key's frames. The zero value is empty. It may be moved, but a copy shares its memory.
type FrameState struct {
	byTime FeatureState
	byRow  *rowFrames
}

type rowFrames struct {
	FeatureState
	rows int64 // how many there have been
	last int64 // the time of the newest
	// deadline is rounded up, so that it moves seldom.
	deadline int64
}

const rowFramesSize = 96

// Empty reports whether the state holds nothing, so that it can be dropped.
func (s *FrameState) Empty() bool { return s.byTime.Empty() && s.byRow == nil }

// Size returns the state's accounted bytes, which encoding and decoding do not change.
func (s *FrameState) Size() int {
	if s.byRow == nil {
		return s.byTime.Size()
	}
	return s.byTime.Size() + rowFramesSize + s.byRow.Size()
}

// Oldest returns the time from which the state dates, or nanos.Never if it is empty. Rows that time does not empty
// count as of the newest.
func (s *FrameState) Oldest() int64 {
	if s.byRow == nil {
		return s.byTime.Oldest()
	}
	return min(s.byTime.Oldest(), s.byRow.last)
}

// Deadline returns when Advance is next due, or nanos.Never for an empty state.
func (s *FrameState) Deadline() int64 {
	if s.byRow == nil {
		return s.byTime.Deadline()
	}
	return min(s.byTime.Deadline(), s.byRow.deadline)
}

// Refit recomputes the deadline under frames that may have another ttl. The result may be overdue.
func (s *FrameState) Refit(f *Frames) {
	if grain := max(f.ttl/4, 1); s.byRow != nil {
		s.byRow.deadline = floorDiv(s.byRow.last+f.ttl+grain-1, grain) * grain
	}
}

// Advance drops what a row at now would not cover. It may leave the state empty.
func (s *FrameState) Advance(f *Frames, now int64) {
	s.byTime.Advance(f.byTime, now)
	s.forgetRows(f, now)
}

func (s *FrameState) forgetRows(f *Frames, now int64) {
	if s.byRow != nil && now >= s.byRow.last+f.ttl {
		s.byRow = nil
	}
}

// AddRow advances a state to a row and adds it, with an input for each aggregate. Rows come in order of time.
// It returns by how much Size has grown, or 0.
func (m *Machine) AddRow(f *Frames, s *FrameState, time int64, inputs []Input) (added int) {
	time = inRange(time)
	size := s.Size()
	m.read(f.aggregates, time, inputs)
	if len(f.byTime.tracks) > 0 {
		s.byTime.add(f.byTime, time, m.partials)
	}
	if len(f.byRow.tracks) > 0 {
		s.forgetRows(f, time)
		if s.byRow == nil {
			s.byRow = new(rowFrames)
		}
		s.byRow.rows, s.byRow.last = s.byRow.rows+1, time
		s.byRow.add(f.byRow, s.byRow.rows, m.partials)
		s.Refit(f)
	}
	return max(s.Size()-size, 0)
}

// Value computes aggregate number i as of the newest row.
func (s *FrameState) Value(f *Frames, i int) event.Value {
	frame, at, counted := &f.frames[i], f.track[i], s.byRow
	switch {
	case frame.emptiesWithTime():
		return s.byTime.Value(f.byTime, at)
	case counted == nil:
		return new(FeatureState).Value(f.byRow, at)
	case frame.Lag && !counted.Empty() && counted.column(&f.byRow.tracks[at]).extent().oldest != counted.rows-frame.Preceding:
		return event.Value{}
	}
	return counted.Value(f.byRow, at)
}

// Timed returns the part of the state that is worth prefetching.
func (s *FrameState) Timed() *FeatureState { return &s.byTime }

// AppendBinary appends the state without changing it. Equal states give equal bytes.
func (s *FrameState) AppendBinary(f *Frames, dst []byte) []byte {
	dst = wire.AppendBool(s.byTime.AppendBinary(f.byTime, dst), s.byRow != nil)
	if s.byRow == nil {
		return dst
	}
	return s.byRow.AppendBinary(f.byRow, wire.AppendInt(wire.AppendInt(dst, s.byRow.rows), s.byRow.last))
}

// DecodeFrames reads what FrameState.AppendBinary wrote. Whatever the bytes, a state that it returns is safe to use.
func DecodeFrames(f *Frames, r *wire.Reader) (s FrameState, err error) {
	s.byTime, err = DecodeFeature(f.byTime, r)
	if r.Bool() {
		s.byRow = &rowFrames{rows: r.Int(), last: r.Int()}
		r.Require(s.byRow.rows > 0 && s.byRow.rows < endless && s.byRow.last == inRange(s.byRow.last))
		s.byRow.FeatureState, err = DecodeFeature(f.byRow, r)
	}
	if err != nil || r.Err() != nil {
		return FrameState{}, wire.ErrDamaged
	}
	s.Refit(f)
	return s, nil
}
