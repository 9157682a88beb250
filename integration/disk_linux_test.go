package integration

import (
	"math"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cepd/cepd/internal/nats/natstest"
)

// limitFiles makes the process's writes past a file size fail, as they do on a full disk.
func (p *process) limitFiles(bytes uint64) {
	if err := unix.Prlimit(p.cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: math.MaxUint64}, nil); err != nil {
		p.t.Fatal(err)
	}
}

func TestAFullDiskUnderTheEmbeddedNATSIsAPause(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, *killSeed, false)
	s := w.launch().awaitReady()
	stop := w.feed(s.natsURL)
	s.awaitPosition(3000)
	s.limitFiles(0)
	natstest.WaitFor(t, "the reason", func() bool { return strings.Contains(s.status().Error, "file too large") })
	stop()
	s.limitFiles(math.MaxUint64)
	natstest.WaitFor(t, "cepd to be ready", func() bool { return s.status().Ready })
	stop = w.feed(s.natsURL)
	s.awaitPosition(int(s.status().Sources[0].Position) + 2000)
	stop()
	s.stop()
	w.wantUninterrupted()
}

func TestAFullDiskUnderTheEmbeddedNATSIsNoSilence(t *testing.T) {
	t.Parallel()
	s := serveSources(t, everyRule, `[{name: events, time: {idle: 100ms}}]`)
	s.post("events.x", userEvent("ann", "a", time.Now()))
	s.awaitPosition(1)
	s.limitFiles(0)
	if err := natstest.Connect(t, s.natsURL).Conn().Publish("events.x", []byte("{}")); err != nil {
		t.Fatal(err)
	}
	natstest.WaitFor(t, "the reason", func() bool { return strings.Contains(s.status().Error, "file too large") })
	// An idle tick that was under way may still move the watermark. If the source had not paused, the watermark would never stop.
	watermark, moved := *s.status().Sources[0].Watermark, time.Now()
	natstest.WaitFor(t, "time to stand still", func() bool {
		if now := *s.status().Sources[0].Watermark; !now.Equal(watermark) {
			watermark, moved = now, time.Now()
		}
		return time.Since(moved) > 2*time.Second
	})
	s.limitFiles(math.MaxUint64)
}
