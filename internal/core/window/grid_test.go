package window

import (
	"testing"
	"time"
)

func TestMonthsFollowTheCalendar(t *testing.T) {
	for _, name := range []string{"UTC", "Europe/Berlin", "Pacific/Auckland", "America/Los_Angeles"} {
		zone, _ := time.LoadLocation(name)
		for _, days := range []int{0, 14, 27, -1} {
			g := mustCompile(t, Spec{Monthly: true, Zone: name, Offset: time.Duration(days) * day}, justCount, false).grid
			for month := time.Month(-30); month < 800; month++ {
				start, end := time.Date(1970, month, 1+days, 0, 0, 0, 0, zone).UnixNano(), time.Date(1970, month+1, 1+days, 0, 0, 0, 0, zone).UnixNano()
				for _, when := range []int64{start, start/2 + end/2, end - 1} {
					if number := g.lastStarted(when); number != g.firstOpen(when) || g.start(number) != start || g.end(number) != end {
						t.Fatalf("%s, offset %dd: %v is not in its month", name, days, time.Unix(0, when).In(zone))
					}
				}
			}
		}
	}
}
