package window

import (
	"time"

	"github.com/cepd/cepd/internal/core/nanos"
)

// Times are clamped to this range, from 1738 to 2202, so that adding a few spans to one cannot overflow.
const (
	latest   = nanos.Never - 6*int64(MaxSpan)
	earliest = -latest
)

func inRange(t int64) int64 { return min(max(t, earliest), latest) }

// grid numbers the windows that start at regular times. Window 0 starts at the epoch plus the offset.
type grid struct {
	length, slide, offset int64
	// If zone is set, length, slide and offset are measured on its wall clock, not in elapsed time.
	zone *time.Location
	// monthly makes the windows calendar months. Length and slide are then those of the longest.
	monthly bool
}

func newGrid(length, slide, offset time.Duration, zone *time.Location) grid {
	g := grid{length: int64(length), slide: int64(slide), offset: int64(offset), zone: zone}
	if zone != nil && time.Hour%slide == 0 {
		// The slide divides an hour, so a change of clocks moves no boundary and elapsed time can be used.
		// On the wall clock, a single window would cover the whole repeated hour.
		reference := time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)
		g.offset, g.zone = (g.offset-g.zoneOffset(reference.UnixNano()))%g.slide, nil
	}
	return g
}

func monthlyGrid(offset time.Duration, zone *time.Location) grid {
	return grid{length: int64(longestMonth), slide: int64(longestMonth), offset: int64(offset), zone: zone, monthly: true}
}

func (g *grid) start(number int64) int64 { return g.instant(g.wall(number) + g.offset) }
func (g *grid) end(number int64) int64   { return g.instant(g.wall(number+1) + g.endShift()) }

// endShift is how long after the next window's unshifted start a window ends.
func (g *grid) endShift() int64 { return g.offset + g.length - g.slide }

// lastStarted returns the number of the last window that starts at or before t.
func (g *grid) lastStarted(t int64) int64 { return g.lastPassed(t, g.offset) }

// firstOpen returns the number of the first window that ends after t.
func (g *grid) firstOpen(t int64) int64 { return g.lastPassed(t, g.endShift()) }

// wall returns what the wall clock shows after n slides.
func (g *grid) wall(n int64) int64 {
	if g.monthly {
		return time.Date(1970, time.January+time.Month(n), 1, 0, 0, 0, 0, time.UTC).UnixNano()
	}
	return n * g.slide
}

// slides is the inverse of wall, rounded down.
func (g *grid) slides(wall int64) int64 {
	if g.monthly {
		year, month, _ := nanos.Time(wall).Date()
		return int64(year-1970)*12 + int64(month-time.January)
	}
	return floorDiv(wall, g.slide)
}

// paneStart returns the last start or end of a window at or before t.
func (g *grid) paneStart(t int64) int64 {
	return max(g.start(g.lastStarted(t)), g.end(g.firstOpen(t)-1))
}

// lastPassed returns the largest n for which the clock has reached wall(n) + shift by t.
func (g *grid) lastPassed(t, shift int64) int64 {
	if g.zone == nil {
		return g.slides(t - shift)
	}
	n := g.slides(t + g.zoneOffset(t) - shift)
	for g.instant(g.wall(n+1)+shift) <= t { // the clock has been set back
		n++
	}
	return n
}

// instant returns the first time at which the zone's wall clock shows wall or later.
// time.Date will not do, since it does not say which side of a change of clocks it picks.
func (g *grid) instant(wall int64) int64 {
	if g.zone == nil {
		return wall
	}
	before, after := g.zoneOffset(wall-int64(day)), g.zoneOffset(wall+int64(day))
	if before == after || g.zoneOffset(wall-before) == before {
		return wall - before
	}
	if g.zoneOffset(wall-after) == after {
		return wall - after
	}
	// The clock jumps over wall, and wall-after lies just before the jump.
	_, jump := time.Unix(0, wall-after).In(g.zone).ZoneBounds()
	return jump.UnixNano()
}

// zoneOffset returns how far the zone's clock is ahead of UTC at t.
func (g *grid) zoneOffset(t int64) int64 {
	_, seconds := time.Unix(0, t).In(g.zone).Zone()
	return int64(seconds) * int64(time.Second)
}

func floorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}
