package unit

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/internal/nats/output"
	"github.com/cepd/cepd/internal/nats/partition"
)

var keys = strings.Fields("a b c d e f g h")

// sendEach publishes an event for each key, on the key's own subject.
func (f *fixture) sendEach(keys []string, amount int) {
	for _, key := range keys {
		natstest.Publish(f, f.js, "events."+key, fmt.Sprintf(`{"key":%q,"amount":%d}`, key, amount))
	}
}

// setUp gives the source that many partitions, and returns the savepoints that its units start from.
func (f *fixture) setUp(count int, saved map[string]checkpoint.Checkpoint) (map[string]checkpoint.Checkpoint, error) {
	f.options.Source.Partitions = config.Partitions{}
	if count > 0 {
		f.options.Source.Partitions = config.Partitions{Count: count, Token: 2, By: "key"}
	}
	return Setup{Options: f.options, Saved: saved}.Apply(f.Context())
}

// runUnits starts each of the source's units in turn, lets it read to the stream's end, and returns their savepoints.
func (f *fixture) runUnits(starts map[string]checkpoint.Checkpoint) map[string]checkpoint.Checkpoint {
	f.Helper()
	saved := map[string]checkpoint.Checkpoint{}
	for i, name := range partition.Units(f.options.Source.Name, f.options.Source.Partitions) {
		f.options.Partition, f.options.Savepoint = i, nil
		if start, found := starts[name]; found {
			f.options.Savepoint = &start
		}
		u, err := Open(f.Context(), f.options)
		f.check(err)
		f.check(u.Recover(f.Context()))
		stream := u.source(u.Input())
		end, err := stream.End(f.Context())
		f.check(err)
		f.check(stream.ReadUpTo(f.Context(), u.journal.Machine().Mark.Cursor, end.Position, func(a journal.Arrival) error {
			return u.journal.Apply(f.Context(), a)
		}))
		saved[name], err = u.Savepoint(f.Context())
		f.check(err)
		u.Close()
	}
	f.options.Partition, f.options.Savepoint = 0, nil
	return saved
}

// newSavedFixture returns a savepoint of that many partitions, with an attempt for each key.
func newSavedFixture(t *testing.T, count int) (*fixture, map[string]checkpoint.Checkpoint) {
	t.Parallel()
	f := newIdleFixture(t, settingsOf(pairRule("pair", 1)))
	f.options.Source.Start.All = true
	_, err := f.setUp(count, nil)
	f.check(err)
	f.sendEach(keys, 0)
	return f, f.runUnits(nil)
}

// wantAMatchOfEachKey allows them in any order, since partitions write side by side.
func (f *fixture) wantAMatchOfEachKey() {
	f.Helper()
	page, err := f.options.Records.Oldest(f.Context(), output.Selection{}, 0, math.MaxUint64, 100)
	f.check(err)
	var got []string
	for _, data := range page.Records {
		var record struct{ Key string }
		f.check(json.Unmarshal(data, &record))
		got = append(got, record.Key)
	}
	slices.Sort(got)
	if !slices.Equal(got, keys) {
		f.Errorf("got %s", page.Records)
	}
}

func TestRedistributionKeepsEachAttemptEvenIfItIsRepeated(t *testing.T) {
	for _, c := range []struct{ from, to int }{{0, 2}, {2, 3}, {2, 0}} {
		t.Run(fmt.Sprint(c.from, " to ", c.to), func(t *testing.T) {
			f, saved := newSavedFixture(t, c.from)
			f.sendEach(keys[:3], 1) // the old units read these
			_, err := f.setUp(c.to, saved)
			f.check(err)
			f.sendEach(keys[3:], 1)
			starts, err := f.setUp(c.to, saved) // as after a crash before the new units have started
			f.check(err)
			if len(starts) != max(c.to, 1) {
				t.Fatalf("%d units have a savepoint", len(starts))
			}
			f.sendEach(keys, -1) // these move each partition's watermark
			f.runUnits(starts)
			f.wantAMatchOfEachKey()

			if again, err := f.setUp(c.to, saved); err != nil || again != nil {
				t.Errorf("once the units have run, the savepoint gives %d starts (%v)", len(again), err)
			}
			if folders, err := (Setup{Options: f.options}).folders(); err != nil || !slices.Equal(folders, slices.Sorted(maps.Keys(starts))) {
				t.Errorf("the data folder has %v (%v)", folders, err)
			}
		})
	}
}

func TestPartitionsChangeOnlyFromAWholeSavepoint(t *testing.T) {
	f, saved := newSavedFixture(t, 2)
	if _, err := f.setUp(3, nil); err == nil || !strings.Contains(err.Error(), "it last ran with partitions {count: 2") {
		t.Errorf("without a savepoint: %v", err)
	}
	delete(saved, "events=1of2")
	if _, err := f.setUp(3, saved); err == nil || !strings.Contains(err.Error(), "holds 1 units") {
		t.Errorf("with half a savepoint: %v", err)
	}
}
