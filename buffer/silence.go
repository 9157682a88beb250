package buffer

import (
	"time"

	"github.com/cepd/cepd/internal/core/nanos"
)

// Silence says that nothing has arrived for total since the last message. The frontier depends only on the largest
// total since then, not on how often it is told.
//
// After Config.Idle the frontier rises at the rate of the silence. It waits at the newest time until the silence has
// outlasted the recent arrival delays, so that producers that flush in batches are not overtaken.
func (w *Watermark) Silence(total time.Duration) {
	silence, idle := int64(total), int64(w.config.Idle)
	newest := w.Newest()
	if silence < idle || idle == forever || w.behind(newest) == Dawn {
		return
	}
	delay := w.delays.largest()
	if silence < delay {
		if w.quietFrom != Dawn {
			w.frontier = max(w.frontier, min(nanos.Add(w.quietFrom, silence-idle), w.slowest()))
		}
		return
	}
	// No lane has anything on its way any more, so the fastest counts.
	from := max(w.quietFrom, w.behind(newest))
	toNewest := max(0, newest-from)
	rise := min(silence-idle, toNewest) + max(0, silence-max(nanos.Add(idle, toNewest), delay))
	w.frontier = max(w.frontier, nanos.Add(from, rise))
}

const (
	second       = int64(time.Second)
	longestDelay = int64(time.Minute)
)

// delays keeps the largest arrival delay of each second in the last minute of traffic.
type delays struct {
	bySecond [longestDelay/second + 1]int64
	at       int   // the current second's place
	ends     int64 // when that second ends
}

func (d *delays) add(now, stamp, time int64) {
	if now >= d.ends {
		passed := min((now-d.ends)/second+1, int64(len(d.bySecond)))
		for range passed {
			d.at = (d.at + 1) % len(d.bySecond)
			d.bySecond[d.at] = 0
		}
		d.ends = now - now%second + second
	}
	if time < stamp {
		d.bySecond[d.at] = max(d.bySecond[d.at], stamp-max(time, stamp-longestDelay))
	}
}

func (d *delays) largest() (largest int64) {
	for _, delay := range d.bySecond {
		largest = max(largest, delay)
	}
	return largest
}
