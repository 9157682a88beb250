package source

import (
	"testing"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/internal/nats/partition"
)

func TestAPartitionHasLostOnlyTheTrimmedRecordsThatItsMirrorLacks(t *testing.T) {
	for name, want := range map[string]string{"copied": "mtm", "not copied": "m(lost 2-3)m"} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.storeRecords("late.s", 1)
			f.storeRecords("match.r", 1)
			f.storeRecords("timeout.r", 1)
			f.storeRecords("shadow.r", 100)
			f.storeRecords("match.r", 1)
			s := config.Source{Name: "records", Partitions: config.Partitions{Count: 2, Token: 3, By: "rule"}}
			in, from := f.afterFirstRecord("cep.match.r", "cep.timeout.r")
			in = f.Partition(in, s, partition.OfToken(s.Partitions, "r"))
			if name == "copied" {
				f.check(f.OpenMirror(t.Context(), in, from))
				natstest.WaitFor(t, "the copies", func() bool {
					copied, err := f.Stream(t.Context(), in.Part.mirror.name)
					return err == nil && copied.CachedInfo().State.Msgs == 3
				})
			}
			f.trimTo(1000)
			if got := f.readText(f.startReader(in, from)); got != want {
				t.Errorf("read %q, want %q", got, want)
			}
		})
	}
}
