package engine

import (
	"github.com/cepd/cepd/internal/core/keyed"
	"github.com/cepd/cepd/internal/core/trace"
	"github.com/cepd/cepd/internal/core/window"
	"github.com/cepd/cepd/internal/core/wire"
)

// windowRun is one key's windows under one rule.
type windowRun = keyed.Entry[windowState, *runner]

type windowState struct {
	window.State
	alarm
}

// alarm is how far a key has come towards firing, under a rule that fires once.
type alarm struct {
	// since is the first of the tests that having has passed in a row. While it does not hold, it is when the key's
	// alert ended with its window, or zero.
	since        int64
	testedTo     int64 // the end of the latest window that was tested
	holds, fired bool
}

// feedWindows gives a task's event to the class's window rules.
func (w *worker) feedWindows(c *class, t *task) {
	for _, r := range c.windowed {
		if !t.late || r.window.TakesLate() {
			r.runners[w.index].startRound = w.round
		}
	}
	for e := c.windows[w.index].First(t.route().key, t.route().hash); e != nil; {
		next := e.Next()
		if rn := e.Owner(); rn.startRound == w.round {
			rn.startRound = 0
			w.openWindow(e)
			w.expireWindow(&e.State, t.time)
			w.feed(&e.State, t)
			w.closeWindow(e)
		}
		e = next
	}
	for _, r := range c.windowed {
		if rn := r.runners[w.index]; rn.startRound == w.round {
			w.host.runner, w.host.key, w.spareWindow = rn, t.route().key, windowState{}
			if w.feed(&w.spareWindow, t); !w.spareWindow.Empty() {
				w.addWindow(rn, t.route().key, t.route().hash, w.spareWindow)
			}
		}
	}
}

func (w *worker) feed(s *windowState, t *task) {
	h := &w.windowHost
	r := h.runner.rule
	if s.Empty() {
		s.alarm = alarm{}
		h.growth += entryBytes + int64(len(h.key))
	}
	h.alarm, h.position = &s.alarm, t.event.Position
	var added int
	if t.late {
		w.at(t.instant(), trace.Late)
		added, _ = w.windows.OfferLate(r.window, &s.State, t.event.Time, t.time, h.inputsOf(r))
	} else {
		w.at(t.instant(), trace.Event)
		added = w.windows.Offer(r.window, &s.State, t.time, h.inputsOf(r))
	}
	h.growth += int64(added)
}

func (w *worker) expireWindow(s *windowState, until int64) {
	h := &w.windowHost
	for deadline := s.Deadline(); deadline <= until; deadline = s.Deadline() {
		w.atDeadline(deadline)
		h.alarm, h.position = &s.alarm, 0
		w.windows.Expire(h.runner.rule.window, &s.State)
	}
}

func (w *worker) passWindowDeadlines(rn *runner, frontier int64) {
	for e := rn.windows.Due(frontier); e != nil; e = rn.windows.Due(frontier) {
		w.openWindow(e)
		w.expireWindow(&e.State, frontier)
		w.closeWindow(e)
	}
}

func (w *worker) addWindow(rn *runner, key string, hash keyed.Hash, state windowState) {
	rn.windows.Add(ownKey(key, nil), hash, state, state.Deadline())
	w.due = min(w.due, state.Deadline())
}

// openWindow and closeWindow go around whatever may change a key's windows.
func (w *worker) openWindow(e *windowRun) {
	e.Owner().windows.Open(e)
	w.host.runner, w.host.key = e.Owner(), e.Key()
}

func (w *worker) closeWindow(e *windowRun) {
	if e.State.Empty() {
		e.Owner().windows.Remove(e)
		return
	}
	e.Owner().windows.Changed(e, e.State.Deadline())
	w.due = min(w.due, e.State.Deadline())
}

func (w *worker) refitWindows(rn *runner, old *compiledRule) {
	r := rn.rule
	if *r.Window == *old.Window && r.firesOnce() == old.firesOnce() && r.Resolve == old.Resolve && r.Suppress.For == old.Suppress.For {
		return
	}
	for _, e := range rn.windows.Entries() {
		w.openWindow(e)
		e.State.Refit(r.window)
		e.State.fired = e.State.fired && r.firing.find(e.Key()) != nil
		if !r.firesOnce() {
			e.State.alarm = alarm{}
		}
		w.closeWindow(e)
	}
}

func (w *worker) evictWindow(e *windowRun, now instant) {
	w.openWindow(e)
	w.host.now, w.windowHost.alarm = now, &e.State.alarm
	w.windowHost.Gone(now.time)
	e.Owner().windows.Remove(e)
}

func (s *windowState) append(p *window.Program, dst []byte) []byte {
	dst = wire.AppendBool(wire.AppendBool(dst, s.holds), s.fired)
	return s.AppendBinary(p, wire.AppendInt(wire.AppendInt(dst, s.since), s.testedTo))
}

func (w *worker) restoreWindow(rn *runner, key string, data []byte) error {
	hash := keyed.HashOf(key)
	if old := rn.windows.Find(key, hash); old != nil {
		rn.windows.Remove(old)
	}
	if data == nil {
		return nil
	}
	r := wire.NewReader(data)
	s := windowState{alarm: alarm{holds: r.Bool(), fired: r.Bool(), since: r.Int(), testedTo: r.Int()}}
	var err error
	if s.State, err = window.Decode(rn.rule.window, r); err != nil {
		return err
	}
	if r.Require(!s.Empty() && !r.More()) {
		w.addWindow(rn, key, hash, s)
	}
	return r.Err()
}
