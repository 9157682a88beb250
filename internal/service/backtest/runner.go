// Package backtest owns runs over a stream's history, apart from live state: backtests and explanations, and the share
// of the machine that they may take. It publishes nothing.
package backtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/natsio"
	"github.com/cepd/cepd/internal/nats/partition"
	"github.com/cepd/cepd/internal/service/explain"
)

const (
	mostRuns = 2
	// slotWait lets a run that has just been cancelled make room.
	slotWait = 2 * time.Second
	// stateBytes bounds what each engine of a run keeps.
	stateBytes = 256 << 20
)

// ErrBusy is the error of a run for which there is no room.
var ErrBusy = fmt.Errorf("%d backtests or explanations are running already; try again when one has ended", mostRuns)

// Source is a live source, as a run needs it.
type Source struct {
	// Settings are those of its engine, with the live rules and lists.
	Settings   engine.Config
	Input      natsio.Input
	Partitions config.Partitions
}

// settings returns those of an engine that runs beside the live one.
func (s Source) settings(rules []engine.Rule, lists []*engine.List) engine.Config {
	c := s.Settings
	c.Rules, c.Lists, c.FixedRules, c.Workers, c.Created = rules, overlay(c.Lists, lists), true, 1, s.Input.Created
	c.Limits.StateBytes = min(c.Limits.StateBytes, stateBytes)
	if len(c.Time.Lanes) == 0 {
		c.Time.Lanes = s.Input.Lanes
	}
	return c
}

// overlay returns the lists, with those of own in place of their namesakes.
func overlay(lists, own []*engine.List) (all []*engine.List) {
	named := map[string]bool{}
	for _, l := range own {
		all, named[l.Name()] = append(all, l), true
	}
	for _, l := range lists {
		if !named[l.Name()] {
			all = append(all, l)
		}
	}
	return all
}

// Runner runs backtests and explanations. Its methods can be called from many goroutines.
type Runner struct {
	conn  *natsio.Conn
	slots chan struct{}
}

// NewRunner returns a runner that reads through conn.
func NewRunner(conn *natsio.Conn) *Runner {
	return &Runner{conn: conn, slots: make(chan struct{}, mostRuns)}
}

func (r *Runner) enter(ctx context.Context) error {
	select {
	case r.slots <- struct{}{}:
		return nil
	case <-time.After(slotWait):
		return ErrBusy
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *Runner) leave() { <-r.slots }

// Question asks what a rule did with one key.
type Question struct {
	Rule engine.Rule
	// Lists stand in for the live ones of their names.
	Lists []*engine.List
	Key   []string
	// Since is a time of storing. The zero time means the stream's start.
	Since time.Time
	// Watermark is that of the live engine which keeps the key.
	Watermark time.Time
	explain.Options
}

// Explain answers a question. Time stops at the live watermark, so that what silence has set off is explained too.
// Of a partitioned source it reads only the key's partition.
func (r *Runner) Explain(ctx context.Context, source Source, q Question) (api.Explanation, error) {
	if err := r.enter(ctx); err != nil {
		return api.Explanation{}, err
	}
	defer r.leave()
	index := partition.OfKey(source.Partitions, q.Rule, q.Key)
	source.Settings.Partition = source.Partitions.Part(index)
	explainer, err := explain.New(source.settings(nil, q.Lists), q.Rule, q.Key, q.Options)
	if err != nil {
		return api.Explanation{}, err
	}
	past, err := r.open(ctx, source, q.Since)
	if err != nil {
		return api.Explanation{}, err
	}
	err = past.read(ctx, func(messages []engine.Message) error {
		records, err := explainer.Engine.Process(split(source.Partitions, messages)[index])
		if err = errors.Join(err, explainer.Add(records)); err == nil && explainer.Done() {
			return io.EOF
		}
		return err
	})
	if err != nil {
		return api.Explanation{}, err
	}
	if end := q.Watermark; !explainer.Done() {
		if !q.Until.IsZero() && q.Until.Before(end) {
			end = q.Until
		}
		err = explainer.Add(explainer.Engine.EndAt(end))
	}
	result := explainer.Finish()
	result.History, result.Notes = new(past.summary(explainer.Engine.Status())), append(result.Notes, past.notes()...)
	return result, err
}
