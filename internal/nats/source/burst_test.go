package source

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/natstest"
)

func TestAPartitionLosesNothingWhenOnlyItsOwnConnectionBreaks(t *testing.T) {
	f := newFixture(t)
	in, from := f.input(config.Start{})
	r := f.startReader(f.Partition(in, config.Source{Name: "in", Partitions: config.Partitions{Count: 1, Token: 2}}, 0), from)
	f.untilSilence(r)
	second, err := f.Burst.Open()
	f.check(err)
	var want []string
	for n := range 50 {
		want = append(want, strconv.Itoa(n))
	}
	natstest.Publish(t, f.JetStream, "in.x", want...)
	natstest.WaitFor(t, "a delivery", func() bool { return r.received.Load() > 0 })
	f.check(second.Conn().ForceReconnect()) // which drops what has added up in the socket since
	if got := f.untilSilence(r); !slices.Equal(got, want) {
		t.Errorf("read %s", strings.Join(got, " "))
	}
}
