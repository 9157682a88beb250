package natsio

import (
	"fmt"
	"slices"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/partition"
	"github.com/cepd/cepd/internal/subject"
)

// The server's own transform is the judge, since savepoints and keys are dealt out by cepd's copy of its hash.
func TestAMirrorTakesEachSubjectOnceToItsPartition(t *testing.T) {
	subjects := []string{"a", "a.b", "a.ü", "a.b.c", "a.x.c", "x.y.z", "a.b.c.d", "a.k9.c.d.e", "a.b.c.d.e.f"}
	for _, filter := range []string{">", "a.>", "a.*.>", "a.b.>", "*.*.c", "a.b.c", "a.*.c.>", "a.*"} {
		for token := 1; token <= 5; token++ {
			m := mirror{partitions: config.Partitions{Count: 13, Token: token}, copied: []string{filter}}
			for _, name := range subjects {
				var got, want []string
				if subject.Matches(filter, name) {
					want = []string{fmt.Sprint(partition.OfSubject(m.partitions, name), ".", name)}
				}
				for _, settings := range m.transforms() {
					transform, err := server.NewSubjectTransform(settings.Source, settings.Destination)
					if err != nil {
						t.Fatalf("%+v: %v", settings, err)
					}
					if mapped, err := transform.Match(name); err == nil {
						got = append(got, mapped)
					}
				}
				if !slices.Equal(got, want) {
					t.Errorf("%s by token %d takes %s to %v, want %v", filter, token, name, got, want)
				}
			}
		}
	}
}
