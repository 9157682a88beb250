package buffer_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/cepd/cepd/buffer"
)

const (
	epoch   = 1_700_000_000 * time.Second
	forever = time.Duration(math.MaxInt64)
	dawn    = time.Duration(math.MinInt64)
	s       = time.Second
	ms      = time.Millisecond
)

// move is something that happens to a watermark, and where its frontier then is. Times count from epoch.
type move struct {
	do   func(*buffer.Watermark)
	want time.Duration
}

func event(lane int, at, stamp time.Duration) func(*buffer.Watermark) {
	return func(w *buffer.Watermark) { w.Observe(lane, int64(epoch+at), int64(epoch+stamp)) }
}

func silence(total time.Duration) func(*buffer.Watermark) {
	return func(w *buffer.Watermark) { w.Silence(total) }
}

func TestFrontier(t *testing.T) {
	stream := buffer.Config{OutOfOrderness: 2 * s, Idle: s, Stream: true}
	lanes := buffer.Config{OutOfOrderness: 2 * s, Idle: 5 * s, Stream: true, Lanes: 2}
	for name, test := range map[string]struct {
		config buffer.Config
		moves  []move
	}{
		"trails the newest and never goes back": {stream, []move{
			{event(0, 10*s, 10*s), 8 * s}, {event(0, 9*s, 11*s), 8 * s}, {event(0, 12*s, 12*s), 10 * s},
		}},
		"a fast clock counts no further than its stamp": {stream, []move{{event(0, 600*s, 10*s), 8 * s}}},
		"in a file it does":                             {buffer.Config{OutOfOrderness: 2 * s, Lanes: 1}, []move{{event(0, 600*s, 10*s), 598 * s}}},
		"silence before any event moves nothing":        {stream, []move{{silence(time.Hour), dawn}}},
		"rises with silence after idle": {stream, []move{
			{event(0, 10*s, 10*s), 8 * s}, {silence(s), 8 * s}, {silence(1500 * ms), 8500 * ms}, {silence(9 * s), 16 * s},
		}},
		"waits at the newest for a producer that flushes in batches": {stream, []move{
			{event(0, 0, 20*s), -2 * s}, {event(0, 19*s, 20*s), 17 * s}, {silence(19 * s), 19 * s}, {silence(23 * s), 22 * s},
		}},
		"waits at most a minute on a replay": {stream, []move{
			{event(0, 0, 24*time.Hour), -2 * s}, {silence(60 * s), 0}, {silence(65 * s), 5 * s},
		}},
		"forgets a delay after a minute of traffic": {stream, []move{
			{event(0, 0, 30*s), -2 * s}, {event(0, 92*s, 92*s), 90 * s}, {silence(5 * s), 94 * s},
		}},
		"a message starts the silence anew": {stream, []move{
			{event(0, 10*s, 10*s), 8 * s}, {silence(2 * s), 9 * s}, {(*buffer.Watermark).Interrupt, 9 * s},
			{silence(s), 9 * s}, {silence(4 * s), 12 * s},
		}},
		"idle off": {buffer.Config{Idle: forever, Stream: true}, []move{{event(0, s, s), s}, {silence(time.Hour), s}}},
		"unbounded disorder": {buffer.Config{OutOfOrderness: forever, Idle: s, Lanes: 1}, []move{
			{event(0, s, s), dawn}, {silence(time.Hour), dawn},
		}},
		"the slowest lane counts until it is idle": {lanes, []move{
			{event(0, 50*s, 100*s), dawn}, {event(1, 10*s, 101*s), 8 * s}, {event(0, 60*s, 105*s), 8 * s}, {event(0, 61*s, 106*s), 59 * s},
		}},
		"a lane that never speaks goes idle": {lanes, []move{{event(0, 10*s, 10*s), dawn}, {event(0, 15*s, 15*s), 13 * s}}},
		"silence makes every lane idle":      {lanes, []move{{event(0, 10*s, 10*s), dawn}, {silence(6 * s), 9 * s}}},
		"a file holds time back until it ends": {buffer.Config{Idle: s, Lanes: 2}, []move{
			{event(0, 5*s, 0), dawn}, {event(1, 50*s, time.Hour), 5 * s}, {func(w *buffer.Watermark) { w.EndLane(0) }, 50 * s},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := buffer.NewWatermark(test.config)
			for i, m := range test.moves {
				m.do(w)
				got := time.Duration(w.Frontier())
				if got != dawn {
					got -= epoch
				}
				if got != m.want {
					t.Fatalf("after move %d the frontier is at %v, want %v", i, got, m.want)
				}
			}
		})
	}
}

// Two watermarks see the same traffic; one is told of each silence often, the other once.
func TestPunctualEventsAreNeverLateHoweverSilenceIsTold(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 1))
		upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }
		config := buffer.Config{OutOfOrderness: 1 + upTo(5*s), Idle: upTo(3 * s), Lanes: random.IntN(3), Stream: true}
		often, once := buffer.NewWatermark(config), buffer.NewWatermark(config)
		now := epoch
		for range 200 {
			gap := upTo([]time.Duration{10 * ms, 4 * s, 90 * s}[random.IntN(3)])
			for total := time.Duration(0); total < gap; total += 1 + upTo(gap) {
				often.Silence(total)
			}
			often.Silence(gap)
			once.Silence(gap)
			if often.Frontier() != once.Frontier() {
				t.Fatalf("seed %d: told often, the frontier is at %d; told once, at %d", seed, often.Frontier(), once.Frontier())
			}
			now += gap
			delay := []time.Duration{upTo(config.OutOfOrderness), upTo(2 * time.Minute), -upTo(time.Hour)}[random.IntN(3)]
			if delay < config.OutOfOrderness && int64(now-delay) < once.Frontier() {
				t.Fatalf("seed %d: an event %v old is late under a bound of %v", seed, delay, config.OutOfOrderness)
			}
			lane := random.IntN(config.Lanes + 1)
			often.Observe(lane, int64(now-delay), int64(now))
			once.Observe(lane, int64(now-delay), int64(now))
		}
	}
}
