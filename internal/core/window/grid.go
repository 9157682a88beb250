package window

import (
	"sort"
	"time"

	"github.com/cepd/cepd/internal/core/nanos"
)

// Times are held to this range, from 1738 to 2202, so that adding a few spans to one cannot overflow.
const (
	latest   = nanos.Never - 6*int64(longestSpan)
	earliest = -latest
)

func inRange(t int64) int64 { return min(max(t, earliest), latest) }

// grid numbers the windows that start at regular times. Window 0 starts at the epoch plus the offset.
type grid struct {
	length, step, offset int64
	// zone, if set, makes the three readings of its clock instead of elapsed time.
	zone *time.Location
}

func newGrid(length, step, offset time.Duration, zone *time.Location) grid {
	g := grid{length: int64(length), step: int64(step), offset: int64(offset), zone: zone}
	if zone != nil && time.Hour%step == 0 {
		// A change of clocks by an hour maps this grid onto itself. By the clock, one window would swallow the repeated hour.
		reference := time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)
		g.offset, g.zone = (g.offset-g.ahead(reference.UnixNano()))%g.step, nil
	}
	return g
}

func (g *grid) start(number int64) int64 { return g.instant(number*g.step + g.offset) }
func (g *grid) end(number int64) int64   { return g.instant(number*g.step + g.offset + g.length) }

// lastStarted returns the number of the last window that starts at or before t.
func (g *grid) lastStarted(t int64) int64 { return g.lastPassed(t, g.offset) }

// firstOpen returns the number of the first window that ends after t.
func (g *grid) firstOpen(t int64) int64 { return g.lastPassed(t, g.offset+g.length) + 1 }

// paneStart returns the last start or end of a window at or before t.
func (g *grid) paneStart(t int64) int64 {
	return max(g.start(g.lastStarted(t)), g.end(g.firstOpen(t)-1))
}

// lastPassed returns the largest n for which the clock has reached n*step + shift by t.
func (g *grid) lastPassed(t, shift int64) int64 {
	if g.zone == nil {
		return floorDiv(t-shift, g.step)
	}
	n := floorDiv(t+g.ahead(t)-shift, g.step)
	for g.instant((n+1)*g.step+shift) <= t { // the clock has been set back
		n++
	}
	return n
}

// instant returns the first time at which the clock shows the reading or more.
// time.Date does not say which side of a change of clocks it picks.
func (g *grid) instant(reading int64) int64 {
	if g.zone == nil {
		return reading
	}
	before, after := g.ahead(reading-int64(day)), g.ahead(reading+int64(day))
	if before == after || g.ahead(reading-before) == before {
		return reading - before
	}
	if g.ahead(reading-after) == after {
		return reading - after
	}
	// The clock jumps over the reading. It does so at a whole second.
	const second = int64(time.Second)
	from := floorDiv(reading-after, second) * second
	return from + second*int64(sort.Search(int((after-before)/second)+1, func(i int) bool {
		return g.ahead(from+int64(i)*second) != before
	}))
}

// ahead returns how far the zone's clock is ahead of UTC at t.
func (g *grid) ahead(t int64) int64 {
	_, seconds := time.Unix(0, t).In(g.zone).Zone()
	return int64(seconds) * int64(time.Second)
}

func floorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}
