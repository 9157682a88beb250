package journal

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/pipeline"
)

// floodMatches make an entry of eight pieces.
const floodMatches = 128

// blockAfter has every write fail once the output has that many records.
func (w *world) blockAfter(records int) {
	w.output.around = func(write func() (uint64, error)) (uint64, error) {
		if len(w.output.records) >= records {
			return 0, errNoReply
		}
		return write()
	}
}

// beginFlood returns when the engine waits for the output, in the middle of a flood. The channel yields how that ends.
func (w *world) beginFlood(ctx context.Context) (*Journal, <-chan error) {
	w.settings = floodSettings(1)
	j := w.start()
	check(w.T, w.checkpoint(ctx, j))
	w.stream.publishFlood(floodMatches)
	w.stream.publish("clock", -1)
	w.blockAfter(10)
	applied := make(chan error, 1)
	go func() { applied <- j.Apply(ctx, Arrival{Messages: w.stream.messages}) }()
	time.Sleep(time.Minute)
	return j, applied
}

// wantOnce checks that no record is stored twice, and how many hold each text.
func (w *world) wantOnce(counts map[string]int) {
	w.Helper()
	texts := w.output.texts()
	if distinct := len(slices.Compact(slices.Sorted(slices.Values(texts)))); distinct != len(texts) {
		w.Errorf("%d of %d records are distinct", distinct, len(texts))
	}
	for text, want := range counts {
		if got := len(slices.DeleteFunc(slices.Clone(texts), func(r string) bool { return !strings.Contains(r, text) })); got != want {
			w.Errorf("%d records hold %s, want %d", got, text, want)
		}
	}
}

func wantFewPiecesQueued(t *testing.T, w *Writer) {
	t.Helper()
	queued := 0
	for _, e := range w.entries.Take() {
		queued += recordBytes(e.Records)
	}
	if queued == 0 || queued > queuedBytes+2*pipeline.PieceBytes {
		t.Errorf("%d bytes of records wait", queued)
	}
}

var wholeFlood = map[string]int{`"rule":"early"`: 1, `"rule":"flood"`: floodMatches, `"rule":"late"`: 1, `"kind":"gap"`: 0}

func TestAFloodWaitsForTheOutputAndAnInterruptLosesNoneOfIt(t *testing.T) {
	inWorld(t, labelled, func(w *world) {
		j, applied := w.beginFlood(w.Context())
		if len(applied) > 0 || j.BusyFor() != time.Minute {
			w.Fatalf("the engine has been busy for %v", j.BusyFor())
		}
		j.Interrupt()
		if err := <-applied; !errors.Is(err, ErrInterrupted) {
			w.Errorf("the flood ended with %v", err)
		}
		synctest.Wait() // until the writer has let go of the output
		wantFewPiecesQueued(w.T, j.Writer)
		w.output.around = nil
		if s, err := j.Snapshot(true), j.Commit(w.Context()); s.Image.Head != nil || !errors.Is(err, ErrInterrupted) {
			w.Errorf("an interrupted engine gave the image %s, and its commit %v", s.Image.Head, err)
		}
		j.WithEngine(func(*engine.Engine) { w.Error("an interrupted engine was handed out") })
		w.start()
		w.wantOnce(wholeFlood)
	})
}

func TestAStopEndsAFloodAndItsReplay(t *testing.T) {
	inWorld(t, labelled, func(w *world) {
		ctx, stop := context.WithCancel(w.Context())
		j, applied := w.beginFlood(ctx)
		stop()
		if err := <-applied; !errors.Is(err, ErrInterrupted) {
			w.Errorf("the flood ended with %v", err)
		}
		j.Close()
		w.blockAfter(20)
		ctx, stop = context.WithTimeout(w.Context(), time.Minute)
		defer stop()
		if _, err := w.tryStart(ctx); !errors.Is(err, context.DeadlineExceeded) {
			w.Errorf("the replay ended with %v", err)
		}
		w.output.around = nil
		w.start()
		w.wantOnce(wholeFlood)
	})
}

func TestOnlyASlowReplayLeavesAPausedRuleOut(t *testing.T) {
	for _, delay := range []time.Duration{0, time.Second} {
		inWorld(t, labelled, func(w *world) {
			j, applied := w.beginFlood(w.Context())
			j.Interrupt()
			if err := <-applied; !errors.Is(err, ErrInterrupted) {
				w.Errorf("the flood ended with %v", err)
			}
			j.Close()
			w.output.around = func(write func() (uint64, error)) (uint64, error) {
				time.Sleep(delay)
				return write()
			}
			w.settings = floodSettings(1)
			w.settings.Rules[1].Paused = true
			j = w.start()
			if delay == 0 {
				w.wantOnce(wholeFlood)
				return
			}
			w.wantOnce(map[string]int{`"rule":"early"`: 1, `"rule":"late"`: 1, "may be missing: flood": 1})
			if rules := j.Machine().Generation.Settings.Rules; len(rules) != 2 || w.found.Reproducible || len(w.output.records) > floodMatches/2 {
				w.Errorf("%d rules and %d records after %+v", len(rules), len(w.output.records), w.found)
			}
		})
	}
}

func TestAHandoverSendsAFloodInPiecesAndOnce(t *testing.T) {
	inWorld(t, labelled, func(w *world) {
		w.stream.publishFlood(floodMatches)
		w.stream.publish("clock", -1)
		last := len(w.stream.messages) - 1
		// The flood is still buffered in two units, and the third has a watermark that releases it.
		parts := [][]engine.Message{w.stream.messages[:last], slices.Clone(w.stream.messages[:last]), w.stream.messages[last:]}
		for i := range parts[1] {
			parts[1][i].Data = []byte(strings.Replace(string(parts[1][i].Data), `"f"`, `"g"`, 1))
		}
		try := func(ctx context.Context) (*Handover, error) {
			o := HandoverOptions{Name: "handover", Output: w.output, Purpose: "one", Source: w.stream, Log: quiet}
			var old []*engine.Engine
			for _, messages := range parts {
				e, err := engine.New(holdingEvents(floodSettings(1)))
				check(w.T, err)
				_, err = e.Process(messages)
				check(w.T, err)
				old, o.Old = append(old, e), append(o.Old, &Journal{machine: &Machine{Engine: e}})
			}
			h, err := BeginHandover(ctx, o)
			check(w.T, err)
			defer h.Close()
			return h, h.Redistribute(ctx, func() (records []engine.Record, err error) {
				_, records, err = engine.Redistribute(old, []engine.Config{holdingEvents(floodSettings(1))}, nil)
				return records, err
			})
		}
		w.blockAfter(floodMatches + 10)
		ctx, stop := context.WithTimeout(w.Context(), time.Minute)
		defer stop()
		h, err := try(ctx)
		if !errors.Is(err, context.DeadlineExceeded) {
			w.Fatalf("the first try ended with %v", err)
		}
		synctest.Wait()
		wantFewPiecesQueued(w.T, h.writer)
		w.output.around = nil
		for range 2 {
			_, err = try(w.Context())
			check(w.T, err)
			w.wantOnce(map[string]int{`"rule":"early"`: 2, `"rule":"flood"`: 2 * floodMatches, `"rule":"late"`: 2})
		}
	})
}
