package engine

import "github.com/cepd/cepd/internal/core/event"

// warmer reads ahead what a worker is about to need. A key's state is a chain of pointers, seldom in the cache.
// Following one link of many chains at a time lets the processor fetch them side by side, which saves about a third
// of a worker's time. It changes no result.
type warmer struct {
	runs     []*run
	attempts []*attempt
	events   []*event.Event
	sum      byte // keeps the compiler from dropping the reads
}

const (
	warmedAtOnce = 32
	warmedPerRun = 4
)

func (w *warmer) tasks(tasks []task, worker int) {
	sum := w.sum
	for i := range tasks {
		sum += byte(tasks[i].event.Size()) + byte(tasks[i].inline[0].hash)
	}
	w.runs, w.events = w.runs[:0], w.events[:0]
	for i := range tasks {
		r := tasks[i].route()
		run := r.class.runs[worker].Peek(r.hash)
		if run != nil {
			w.runs = append(w.runs, run)
		}
		if window := r.class.windows[worker].Peek(r.hash); window != nil {
			sum += window.Warm()
		}
		if run != nil || r.starter != noStarter || len(r.class.windowed) > 0 {
			w.events = append(w.events, &tasks[i].event)
		}
	}
	for _, e := range w.events {
		sum += e.Warm()
	}
	w.sum = sum
	w.states(w.runs, false)
}

// states warms the runs' oldest attempts, and their events where those will be read.
func (w *warmer) states(runs []*run, expiring bool) {
	sum := w.sum
	for _, r := range runs {
		sum += r.Warm() + byte(r.State.Attempts())
	}
	w.attempts, w.events = w.attempts[:0], w.events[:0]
	readsText := false
	for _, r := range runs {
		rule, most := r.Owner().rule, len(w.attempts)+warmedPerRun
		readsText = readsText || expiring && !rule.NoTimeouts || !expiring && rule.readsSteps
		for a := range r.State.All() {
			if w.attempts = append(w.attempts, a); len(w.attempts) == most {
				break
			}
		}
	}
	for _, a := range w.attempts {
		w.events = append(w.events, a.Last(), a.First())
	}
	for _, e := range w.events {
		sum += byte(e.Size())
	}
	for i := 0; readsText && i < len(w.events); i++ {
		sum += w.events[i].Warm()
	}
	w.sum = sum
}
