package buffer_test

import (
	"encoding/hex"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/cepd/cepd/buffer"
)

// junk tells a watermark of one message that is set aside.
type junk func(w *buffer.Watermark, stamp time.Duration)

func invalid(w *buffer.Watermark, stamp time.Duration) { w.SetAside(int64(epoch + stamp)) }

func stuck(w *buffer.Watermark, stamp time.Duration) {
	w.ObserveLate(0, int64(epoch-24*time.Hour), int64(epoch+stamp))
}

func replayed(w *buffer.Watermark, stamp time.Duration) {
	w.ObserveLate(0, int64(epoch-24*time.Hour+stamp), int64(epoch+stamp))
}

func resent(w *buffer.Watermark, stamp time.Duration) {
	w.ObserveDuplicate(int64(epoch), int64(epoch+stamp))
}

// flow sends junk at an interval, after from and up to until. It confirms each silence as a reader does, a little short.
func flow(w *buffer.Watermark, send junk, every, from, until time.Duration) {
	for stamp := from + every; stamp <= until; stamp += every {
		w.Silence(max(0, every-200*ms))
		send(w, stamp)
	}
}

func frontierOf(w *buffer.Watermark) time.Duration { return time.Duration(w.Frontier()) - epoch }

func afterOneEvent(config buffer.Config) *buffer.Watermark {
	w := buffer.NewWatermark(config)
	event(0, 0, 0)(w)
	return w
}

var usual = buffer.Config{OutOfOrderness: s, Idle: s, Stream: true}

func TestJunkAtAnyRateMovesTimeAsSilenceDoes(t *testing.T) {
	const span = 10 * time.Minute
	for name, send := range map[string]junk{"invalid": invalid, "late": stuck, "duplicate": resent} {
		for _, idle := range []time.Duration{0, s, 30 * s} {
			for _, every := range []time.Duration{10 * ms, 500 * ms, s, 1200 * ms, 2 * s, 2400 * ms, 20 * s, 30 * s, 40 * s} {
				w := afterOneEvent(buffer.Config{OutOfOrderness: s, Idle: idle, Stream: true})
				flow(w, send, every, 0, span)
				if got, inSilence := frontierOf(w), span-idle-s; got > span-s || got < inSilence-5*s {
					t.Errorf("%s every %v, idle %v: the frontier is at %v, and in silence at %v", name, every, idle, got, inSilence)
				}
			}
		}
	}
}

func TestAnOutageAmidJunkIsNoSilence(t *testing.T) {
	for _, idle := range []time.Duration{s, 30 * s} {
		for _, begins := range []time.Duration{0, 5 * s, time.Minute} {
			for _, lasts := range []time.Duration{1100 * ms, 10 * s, time.Hour} {
				w := afterOneEvent(buffer.Config{OutOfOrderness: s, Idle: idle, Stream: true})
				flow(w, invalid, 100*ms, 0, begins)
				invalid(w, begins+lasts)
				flow(w, invalid, 100*ms, begins+lasts, begins+lasts+3*s)
				if got := frontierOf(w); got > begins-s {
					t.Errorf("idle %v: an outage of %v from %v has moved the frontier to %v", idle, lasts, begins, got)
				}
			}
		}
	}
}

func TestAReplayReleasesWhatWaitsAndNoMore(t *testing.T) {
	w := afterOneEvent(usual)
	event(0, 3*s, 0)(w)
	event(0, 30*time.Minute, 0)(w)
	flow(w, replayed, 500*ms, 0, 5*s)
	if got := frontierOf(w); got != 3*s {
		t.Fatalf("the frontier is at %v, and an event waits at 3s", got)
	}
	flow(w, replayed, 10*s, 5*s, 605*s)
	flow(w, invalid, 500*ms, 605*s, 665*s)
	if got := frontierOf(w); got != 3*s {
		t.Fatalf("the replay has moved the frontier to %v", got)
	}
	w.Silence(10 * s)
	if got := frontierOf(w); got != 13*s {
		t.Fatalf("70s after the replay the frontier is at %v", got)
	}
}

func TestJunkDoesNotOvertakeOldEventsThatAreInOrder(t *testing.T) {
	w := buffer.NewWatermark(usual)
	for stamp := time.Duration(0); stamp < time.Hour; stamp += 30 * s {
		at := stamp/1000 - 24*time.Hour
		if int64(epoch+at) < w.Frontier() {
			t.Fatalf("the event that arrives at %v is late", stamp)
		}
		event(0, at, stamp)(w)
		flow(w, invalid, 500*ms, stamp, stamp+29*s)
	}
}

func TestAnOvertakenProducerCatchesUp(t *testing.T) {
	const behind = 10 * time.Minute
	w := buffer.NewWatermark(buffer.Config{OutOfOrderness: s, Idle: 5 * s, Stream: true, Lanes: 2})
	event(1, -behind, 0)(w)
	late := false
	for stamp := 10 * s; stamp < 2*behind; stamp += s {
		event(0, stamp, stamp)(w)
		late = int64(epoch+stamp-behind) < w.Frontier()
		if late {
			w.ObserveLate(1, int64(epoch+stamp-behind), int64(epoch+stamp))
		} else {
			event(1, stamp-behind, stamp)(w)
		}
	}
	if late {
		t.Error("the slow lane is late for good")
	}
}

func TestLateJunkDoesNotKeepALaneActive(t *testing.T) {
	for _, lane := range []int{1, 2} {
		w := afterOneEvent(buffer.Config{OutOfOrderness: s, Idle: 5 * s, Stream: true, Lanes: 2})
		event(1, 0, 0)(w)
		for stamp := s; stamp <= 20*s; stamp += s {
			w.ObserveLate(lane, int64(epoch+stamp-time.Hour), int64(epoch+stamp))
			event(0, stamp, stamp)(w)
		}
		if got := frontierOf(w); got != 19*s {
			t.Errorf("with junk in lane %d the frontier is at %v", lane, got)
		}
	}
}

func TestJunkInAPipeOnlyReleasesWhatWaits(t *testing.T) {
	for idle, want := range map[time.Duration]time.Duration{s: 0, forever: -s} {
		w := afterOneEvent(buffer.Config{OutOfOrderness: s, Idle: idle, Lanes: 1})
		flow(w, invalid, 100*ms, 0, time.Minute)
		if got := frontierOf(w); got != want {
			t.Errorf("idle %v: the frontier is at %v, want %v", idle, got, want)
		}
	}
}

// One watermark is told of every silence. The other is told only of the last that moved the first, and is often restored.
func TestJunkMakesNoPunctualEventLateAndReplaysAgree(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 2))
		upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }
		config := buffer.Config{OutOfOrderness: 1 + upTo(5*s), Idle: upTo(3 * s), Lanes: random.IntN(3), Stream: true}
		live, replay := buffer.NewWatermark(config), buffer.NewWatermark(config)
		var now time.Duration
		for range 300 {
			gap := upTo([]time.Duration{10 * ms, s, 4 * s, 90 * s}[random.IntN(4)])
			var decided time.Duration
			for total := upTo(gap + 1); total < gap; total += 1 + upTo(gap) {
				before := live.Frontier()
				live.Silence(total)
				if live.Frontier() != before {
					decided = total
				}
			}
			if decided > 0 {
				replay.Silence(decided)
			}
			now += gap
			at, stamp := int64(epoch+now-upTo(time.Hour)+upTo(30*time.Minute)), int64(epoch+now)
			kind, lane := random.IntN(6), random.IntN(config.Lanes+1)
			for _, w := range []*buffer.Watermark{live, replay} {
				switch {
				case kind < 3:
					w.SetAside(stamp)
				case kind == 3:
					w.ObserveDuplicate(at, stamp)
				case at < w.Frontier():
					w.ObserveLate(lane, at, stamp)
				default:
					w.Observe(lane, at, stamp)
				}
			}
			if live.Frontier() != replay.Frontier() || live.Frontier() > stamp-int64(config.OutOfOrderness) {
				t.Fatalf("seed %d: at %v the frontier is at %v, and in the replay at %v", seed, now, frontierOf(live), frontierOf(replay))
			}
			stored, _ := replay.MarshalBinary()
			replay = buffer.NewWatermark(config)
			if err := replay.UnmarshalBinary(stored); err != nil {
				t.Fatal(err)
			}
		}
	}
}

// Each is a watermark of the usual settings after an event at 0 and a silence of 1.5s. Version 2 has had junk at 2s too.
func TestStoredWatermarksOpen(t *testing.T) {
	for _, stored := range []struct {
		hex         string
		clock, want time.Duration
	}{{storedVersion1, 0, 8 * s}, {storedVersion2, 2 * s, 4 * s}} {
		data, _ := hex.DecodeString(stored.hex)
		w := buffer.NewWatermark(usual)
		if err := w.UnmarshalBinary(data); err != nil || frontierOf(w) != -500*ms || w.Clock() != int64(epoch+stored.clock) {
			t.Fatalf("the frontier is at %v and the clock at %d: %v", frontierOf(w), w.Clock(), err)
		}
		for stamp := stored.clock; stamp <= 10*s; stamp += s {
			invalid(w, stamp)
		}
		if got := frontierOf(w); got != stored.want {
			t.Errorf("the frontier has gone on to %v, want %v", got, stored.want)
		}
	}
}

const (
	storedVersion1 = "80ece485c3bfce972f8080d0e2c6bfce972f80d8f9a8bfbfce972f80a8a69ccebfce972f00000000000000000000000000000000000000" +
		"0000000000000000000000000000000000000000000000000000000000000000000000000000000000008080d0e2c6bfce972f8080d0e2" +
		"c6bfce972f0001"
	storedVersion2 = "80ece485c3bfce972f8080d0e2c6bfce972f80ece485c3bfce972f80a8a69ccebfce972f00000000000000000000000000000000000000" +
		"0000000000000000000000000000000000000000000000000000000000000000000000000000000000008080d0e2c6bfce972f8080d0e2" +
		"c6bfce972f000180d0fcd5d5bfce972f8080d0e2c6bfce972f80d8f9a8bfbfce972fffcfacf30e00feffffffffffffffff01feffffffff" +
		"ffffffff0100"
)
