package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cepd/cepd/buffer"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/nanos"
)

// In a file, a stamp without a year takes the one that puts it nearest to the stamp before it. Batches are prepared side by
// side, so each starts from the last stamps that have been applied. If those prove too long ago, it is prepared again.

var errNoYear = errors.New("the stamp has no year; give that of the first one with --time-year, or time.year on a source")

// Years follows the stamps without a year through some messages. The zero value is before the first.
type Years struct {
	// Each of these has a rough time for each file, or nanos.Never. before is what it started from, and is shared.
	before, first, last []int64
}

// read returns the moment of a stamp in a message of a file, or else in one that arrived at stamp.
func (s *Years) read(y event.Yearless, c *Config, file int, stamp int64) (at event.Reading, err error) {
	switch {
	case len(c.Files) == 0 && stamp != buffer.NoStamp:
		year, _ := y.Near(stamp)
		return y.In(year)
	case c.Time.Year == 0:
		return at, errNoYear
	case len(c.Files) == 0:
		file = 0
	}
	at, err = y.In(s.next(y, c, file))
	if err != nil {
		return at, fmt.Errorf("%w; check time.year (--time-year)", err)
	}
	return at, nil
}

func (s *Years) next(y event.Yearless, c *Config, file int) (year int) {
	if s.last == nil {
		s.first = slices.Repeat([]int64{nanos.Never}, max(len(c.Files), 1))
		s.last = slices.Clone(s.first)
		copy(s.last, s.before)
	}
	previous := s.last[file]
	for earlier := file - 1; previous == nanos.Never && earlier >= 0; earlier-- { // a file's first stamp goes by the file before
		previous = s.last[earlier]
	}
	if previous == nanos.Never {
		previous = y.Roughly(c.Time.Year)
	}
	year, s.last[file] = y.Near(previous)
	if s.first[file] == nanos.Never {
		s.first[file] = s.last[file]
	}
	return year
}

// YearsHold reports whether the batch's stamps have the years that they would have if it were prepared now.
func (b *Prepared) YearsHold() bool {
	now := b.Plan.Years().before
	if b.Years.last == nil || slices.Equal(now, b.Years.before) {
		return true
	}
	for file, first := range b.Years.first {
		if first != nanos.Never && (now[file] == nanos.Never || max(first-now[file], now[file]-first) > event.SameYear) {
			return false
		}
	}
	return true
}

// Years returns what the next batch starts from.
func (p *Plan) Years() Years {
	if last := p.lastYears.Load(); last != nil {
		return Years{before: *last}
	}
	return Years{}
}

// KeepYears has later batches go on from the stamps that s has read.
func (p *Plan) KeepYears(s Years) {
	if s.last == nil {
		return
	}
	last := slices.Clone(s.last)
	for file, kept := range p.Years().before {
		if s.first[file] == nanos.Never {
			last[file] = kept
		}
	}
	p.lastYears.Store(&last)
}

// ResumeYears has later batches go on from the newest time of each file, which is nanos.Dawn before its first event.
func (p *Plan) ResumeYears(newest func(file int) int64) {
	last := make([]int64, max(len(p.Config.Files), 1))
	for file := range last {
		last[file] = newest(file)
		if last[file] == nanos.Dawn {
			last[file] = nanos.Never
		}
	}
	p.lastYears.Store(&last)
}
