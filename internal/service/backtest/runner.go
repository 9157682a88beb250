// Package backtest runs rules over the events stored in a stream, apart from live state, and publishes nothing.
// Start with [Runner], which runs backtests and explanations and limits their share of the machine.
package backtest

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/partition"
	"github.com/cepd/cepd/internal/nats/source"
	"github.com/cepd/cepd/internal/service/explain"
	"github.com/cepd/cepd/internal/service/model"
)

const (
	maxRuns = 2
	// slotWait is how long a run waits for a slot, so that a run which was just cancelled has time to end.
	slotWait = 2 * time.Second
	// stateBytes bounds what each engine of a run keeps.
	stateBytes = 256 << 20
)

// ErrBusy means that too many runs are under way.
var ErrBusy = fmt.Errorf("%d backtests or explanations are running already; try again when one has ended", maxRuns)

// Source is a live source, as a run needs it.
type Source struct {
	// Settings are those of its engine, with the live rules and lists.
	Settings   engine.Config
	Input      source.Input
	Partitions config.Partitions
}

// settings returns the live settings, adapted to a run of these rules. The lists replace live lists of the same names.
func (s Source) settings(rules []engine.Rule, lists []*engine.List) engine.Config {
	c := s.Settings
	c.Rules, c.FixedRules = rules, true
	c.Workers = 1
	c.Created = s.Input.Created
	c.Limits.StateBytes = min(c.Limits.StateBytes, stateBytes)
	if len(c.Time.Lanes) == 0 {
		c.Time.Lanes = s.Input.Lanes
	}
	c.Lists = slices.Clone(lists)
	for _, live := range s.Settings.Lists {
		if !slices.ContainsFunc(lists, func(l *engine.List) bool { return l.Name() == live.Name() }) {
			c.Lists = append(c.Lists, live)
		}
	}
	return c
}

// Runner runs backtests and explanations. Its methods can be called from many goroutines.
type Runner struct {
	conn  *source.Client
	slots chan struct{}
}

// NewRunner returns a runner that reads through conn.
func NewRunner(conn *source.Client) *Runner {
	return &Runner{conn: conn, slots: make(chan struct{}, maxRuns)}
}

func (r *Runner) acquire(ctx context.Context) error {
	select {
	case r.slots <- struct{}{}:
		return nil
	case <-time.After(slotWait):
		return ErrBusy
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *Runner) release() { <-r.slots }

// Question asks what a rule did with one key.
type Question struct {
	Rule engine.Rule
	// Lists replace the live lists of the same names.
	Lists []*engine.List
	Key   []string
	// Since is compared with the time at which the stream stored an event. Zero means the stream's start.
	Since time.Time
	// Watermark is that of the live engine which keeps the key.
	Watermark time.Time
	explain.Options
}

// Explain answers a question. Time stops at the live watermark, so that deadlines which passed in silence are explained too.
// Of a partitioned source it reads only the key's partition.
func (r *Runner) Explain(ctx context.Context, src Source, q Question) (model.Explanation, error) {
	if err := r.acquire(ctx); err != nil {
		return model.Explanation{}, err
	}
	defer r.release()
	index := partition.OfKey(src.Partitions, q.Rule, q.Key)
	src.Settings.Partition = src.Partitions.Part(index)
	explainer, err := explain.New(src.settings(nil, q.Lists), q.Rule, q.Key, q.Options)
	if err != nil {
		return model.Explanation{}, err
	}
	history, err := r.openHistory(ctx, src, q.Since)
	if err != nil {
		return model.Explanation{}, err
	}
	err = history.read(ctx, func(messages []engine.Message) error {
		_, err := explainer.Engine.Process(split(src.Partitions, messages)[index])
		if err == nil && explainer.Done() {
			return io.EOF
		}
		return err
	})
	if err != nil {
		return model.Explanation{}, err
	}
	if end := q.Watermark; !explainer.Done() {
		if !q.Until.IsZero() && q.Until.Before(end) {
			end = q.Until
		}
		explainer.Engine.EndAt(end)
	}
	result := explainer.Finish()
	result.History = new(history.describe(explainer.Engine.Status()))
	result.Notes = append(result.Notes, history.notes()...)
	return result, nil
}
