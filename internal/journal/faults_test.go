package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cepd/cepd/engine"
)

// threeRules make entries of three records.
func threeRules(least int) engine.Config {
	settings := settingsOf(pairRule("one", least), pairRule("two", least), pairRule("three", least))
	settings.Time.Idle = time.Second
	return settings
}

// play takes a unit through matches, a checkpoint, an edit and a silence, from wherever its journal stands.
func (w *world) play(ctx context.Context) error {
	j, err := w.tryStart(ctx)
	if err != nil {
		return err
	}
	defer j.Close()
	end := uint64(len(w.stream.messages))
	for position := j.Machine().Mark.Position; position <= end; position++ {
		switch position {
		case 3, 6:
			err = w.checkpoint(ctx, j)
		case 4:
			err = j.Reconfigure(ctx, threeRules(10))
		case end:
			err = j.Apply(ctx, Arrival{Silence: 2 * time.Hour})
		}
		if err == nil && position < end {
			synctest.Wait() // so that the writes are the same in each run
			err = j.Apply(ctx, Arrival{Messages: w.stream.messages[position : position+1]})
		}
		if err == nil {
			synctest.Wait()
			err = j.Commit(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fault is what happens to one write.
type fault struct {
	// stored says that the write arrives, and late that it does so only before the next write.
	stored, late bool
	// kills says that the process dies without a reply.
	kills bool
}

// playWith has the fault strike the nth write, and returns how many writes there were.
func (w *world) playWith(f fault, n int) (writes int) {
	w.settings = threeRules(100)
	for _, event := range []struct {
		key    string
		amount int
	}{{"a", 0}, {"b", 0}, {"a", 100}, {"c", 0}, {"d", 0}, {"b", 50}, {"e", 0}, {"c", 50}, {"e", 5}} {
		w.stream.publish(event.key, event.amount)
	}
	ctx, kill := context.WithCancel(w.Context())
	defer kill()
	var late func() (uint64, error)
	dead := false
	w.output.around = func(write func() (uint64, error)) (uint64, error) {
		if dead {
			return 0, errNoReply
		}
		if late != nil {
			_, _ = late() // nobody waits for its reply
			late = nil
		}
		writes++
		if writes != n {
			return write()
		}
		if f.late {
			late = write
		} else if f.stored {
			_, _ = write() // the reply is lost
		}
		if f.kills {
			dead = true
			kill()
		}
		return 0, errNoReply
	}
	if err := w.play(ctx); err != nil { // a start that fails is tried again too
		dead = false
		check(w.T, w.play(w.Context()))
	}
	return writes
}

func TestAFaultAtAnyWriteChangesNoRecord(t *testing.T) {
	faults := map[string]fault{
		"refused": {}, "reply lost": {stored: true}, "late": {stored: true, late: true},
		"killed before": {kills: true}, "killed after": {stored: true, kills: true}, "killed, and late": {stored: true, late: true, kills: true},
	}
	for mode, limits := range map[string]Limits{"batched": batched, "labelled": labelled, "unbatched": unbatched} {
		var want []string
		var writes int
		inWorld(t, limits, func(w *world) {
			writes = w.playWith(fault{}, 0)
			want = w.output.texts()
		})
		if len(want) != 15 {
			t.Fatalf("%s: want 9 matches and 6 timeouts, got %s", mode, want)
		}
		for name, f := range faults {
			for n := 1; n <= writes; n++ {
				inWorld(t, limits, func(w *world) {
					w.playWith(f, n)
					// A unit that dies before its first checkpoint says that it has rebuilt its state.
					got := slices.DeleteFunc(w.output.texts(), func(r string) bool { return strings.Contains(r, "every checkpoint was lost") })
					if !slices.Equal(got, want) {
						w.Errorf("%s, write %d %s: got\n%s\nwant\n%s", mode, n, name, strings.Join(got, "\n"), strings.Join(want, "\n"))
					}
				})
			}
		}
	}
}

func TestAWriterThatWasTakenOverStoresNothing(t *testing.T) {
	for _, limits := range []Limits{batched, unbatched} {
		inWorld(t, limits, func(w *world) {
			stale := w.start()
			w.send(stale, "a", 0)
			check(w.T, w.checkpoint(w.Context(), stale))
			current := w.start()
			w.send(current, "a", 1)
			check(w.T, stale.Apply(w.Context(), Arrival{Messages: w.stream.messages[2:]}))
			if err := stale.Watch(w.Context()); !errors.Is(err, ErrFenced) || !stale.Stopped() {
				w.Errorf("the stale writer got %v", err)
			}
			w.wantRecords(`"key":"a"`)
		})
	}
}

func TestACommitLostWhileRunningIsAGap(t *testing.T) {
	inWorld(t, batched, func(w *world) {
		j := w.start()
		go func() { _ = j.Watch(w.Context()) }() // it ends with the test
		w.output.loseCommit()
		w.send(j, "a", 0)
		synctest.Wait()
		w.wantRecords("has lost the last commit")
		if !j.NeedsCheckpoint() {
			w.Error("the gap asks for no checkpoint")
		}
	})
}

func TestProgressIsCommittedEachSecondButAQuietStreamCostsNoWrites(t *testing.T) {
	inWorld(t, batched, func(w *world) {
		w.settings = threeRules(1)
		j := w.start()
		w.stream.publish("a", 5)
		before := w.output.sequence
		for i, a := range []Arrival{{Messages: w.stream.messages}, {Silence: time.Minute}} {
			check(w.T, j.Apply(w.Context(), a))
			time.Sleep(10 * commitInterval)
			synctest.Wait()
			if writes := w.output.sequence - before; writes != 1 || j.Machine().Mark.Decided != uint64(i) {
				w.Errorf("%d writes at %+v", writes, j.Machine().Mark)
			}
		}
	})
}

func TestAHandoverThatIsTriedAgainKeepsItsCursorAndRepeatsNoRecord(t *testing.T) {
	var records []engine.Record
	for n := range 5 {
		records = append(records, engine.Record{JSON: fmt.Append(nil, n)})
	}
	inWorld(t, batched, func(w *world) {
		options := HandoverOptions{Name: "handover", Output: w.output, Purpose: "two", Source: w.stream, Log: quiet}
		w.stream.publish("a", 0)
		first, err := BeginHandover(w.Context(), options)
		check(w.T, err)
		ctx, kill := context.WithCancel(w.Context())
		w.output.around = func(write func() (uint64, error)) (uint64, error) {
			if len(w.output.records) == 0 {
				return write()
			}
			kill()
			return 0, errNoReply
		}
		if err := first.Publish(ctx, records); err == nil {
			w.Error("the first try was not cut short")
		}
		first.Close()
		w.output.around = nil
		w.stream.publish("b", 0)
		second, err := BeginHandover(w.Context(), options)
		check(w.T, err)
		defer second.Close()
		check(w.T, second.Publish(w.Context(), records))
		w.wantRecords("0", "1", "2", "3", "4")
		if second.At != first.At || second.History != first.History {
			w.Errorf("the second try is at %+v, and the first was at %+v", second.At, first.At)
		}
	})
}
