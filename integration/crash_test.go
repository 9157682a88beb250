package integration

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/cepd/cepd/internal/nats/natstest"
)

var (
	kills    = flag.Int("kills", 24, "how often TestKillsChangeNoRecord kills cepd, half of it with each sort of NATS")
	killSeed = flag.Uint64("kill-seed", 1, "the seed of the crash tests' events and moments")
)

// sleepUpTo picks the moment of a crash.
func sleepUpTo(random *rand.Rand, most time.Duration) {
	time.Sleep(time.Duration(random.Int64N(int64(most))))
}

func TestKillsChangeNoRecord(t *testing.T) {
	t.Parallel()
	for _, nats := range []string{"embedded", "external"} {
		t.Run(nats, func(t *testing.T) {
			t.Parallel()
			w := newWorkload(t, *killSeed, nats == "external")
			moments := rand.New(rand.NewPCG(*killSeed, 1))
			startup := 100 * time.Millisecond
			for range *kills / 2 {
				began := time.Now()
				p := w.launch()
				if moments.IntN(5) == 0 { // while it recovers
					sleepUpTo(moments, startup)
					p.kill()
					continue
				}
				stop := w.feed(p.awaitReady().natsURL)
				startup = time.Since(began)
				sleepUpTo(moments, 250*time.Millisecond)
				p.kill()
				stop()
			}
			w.wantUninterrupted()
		})
	}
}

func TestCrashesWithIdleTicksReportEachAbsenceOnce(t *testing.T) {
	t.Parallel()
	dir := folderWith(t, map[string]string{
		"rules.yaml": `{id: unpaid, key: user, within: 200ms, pattern: [{begin: order}, {notFollowedBy: paid, where: type == "paid"}]}`,
		"cepd.yaml":  "checkpoint: {interval: 400ms, minPause: 10ms}",
	})
	args := append([]string{"--config", "cepd.yaml"}, promptly...)
	moments := rand.New(rand.NewPCG(*killSeed, 2))
	var want []string
	for range *kills / 2 {
		s := startServe(t, dir, args...)
		for range moments.IntN(3) {
			want = append(want, fmt.Sprintf("u%04d", len(want)))
			s.post("", fmt.Sprintf(`{"user":%q}`, want[len(want)-1]))
			sleepUpTo(moments, 500*time.Millisecond)
		}
		sleepUpTo(moments, 300*time.Millisecond)
		s.kill()
	}
	s := startServe(t, dir, args...)
	want = append(want, "last")
	s.post("", `{"user":"last"}`)
	natstest.WaitFor(t, "the last absence", func() bool { return slices.Contains(keysOf(s.records("")), "last") })
	got := keysOf(s.records(""))
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("got absences of %v, want %v", got, want)
	}
}

func TestSilenceGoesOnWhereItStoodAtACrash(t *testing.T) {
	t.Parallel()
	dir := folderWith(t, map[string]string{"rules.yaml": unpaidRule})
	s := startServe(t, dir, promptly...)
	s.post("", `{"user":"debtor","type":"order"}`)
	reported := s.awaitRecords("", 1)[0].Time
	s.kill()
	s = startServe(t, dir, promptly...)
	deadline, err := time.Parse(time.RFC3339Nano, reported)
	if watermark := s.status().Sources[0].Watermark; err != nil || watermark.Before(deadline.Add(-1)) {
		t.Fatalf("the watermark is %v after an absence at %s", watermark, reported)
	}
	wantKeys(t, s.records(""), "debtor")
}
