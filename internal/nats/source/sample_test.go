package source

import (
	"fmt"
	"testing"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
)

func TestASampleSpansTheStreamAndThenTakesTheNewest(t *testing.T) {
	f := newFixture(t)
	in, _ := f.input(config.Start{})
	var last uint64
	sampleAfter := func(published int) string {
		for range published {
			_, err := f.JetStream.PublishAsync("in.a", []byte("{}"))
			f.check(err)
		}
		<-f.JetStream.PublishAsyncComplete()
		var runs [][2]uint64
		var err error
		last, err = f.Sample(f.Context(), in, last, func(m *engine.Message) {
			if len(runs) == 0 || runs[len(runs)-1][1]+1 != m.Position {
				runs = append(runs, [2]uint64{m.Position})
			}
			runs[len(runs)-1][1] = m.Position
		})
		f.check(err)
		return fmt.Sprint(runs)
	}
	for _, c := range []struct {
		published int
		want      string
	}{{0, "[]"}, {3500, "[[1 500] [1001 1500] [2001 2500] [3001 3500]]"}, {0, "[]"}, {3, "[[3501 3503]]"}, {997, "[[4001 4500]]"}} {
		if got := sampleAfter(c.published); got != c.want {
			t.Errorf("after %d more messages the sample is %s, want %s", c.published, got, c.want)
		}
	}
}
