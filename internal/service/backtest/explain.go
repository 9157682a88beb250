package backtest

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/pipeline"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/nats/partition"
	"github.com/cepd/cepd/internal/service/explain"
	"github.com/cepd/cepd/internal/service/model"
)

const whatIfCaveat = "This is a what-if, and not what happened: it supposes that this text ran all along, with today's lists, " +
	"and that no silence made an event late."

// Question asks what a rule did with one key.
type Question struct {
	Rule engine.Rule
	// Inputs and Lists replace the live rules and lists of the same names.
	Inputs []engine.Rule
	Lists  []*engine.List
	Key    []string
	// Since is compared with the time at which the stream stored an event. Zero means the stream's start.
	Since time.Time
	// Watermark is that of the live engine which keeps the key.
	Watermark time.Time
	// Live is set to tell what the live rule did. Otherwise the answer is a what-if.
	Live *Live
	// Lost is the id of a record that the live rule of this id makes for Key in a what-if. The rule is explained for its events.
	Lost string
	explain.Options
}

// Explain answers a question. Time stops at the live watermark, so that deadlines which passed in silence are explained too.
// Of a partitioned source it replays only the key's partition.
func (r *Runner) Explain(ctx context.Context, src Source, q Question) (model.Explanation, error) {
	turn, err := r.takeTurn(ctx)
	if err != nil {
		return model.Explanation{}, err
	}
	defer turn.end()
	switch {
	case q.Lost != "":
		return turn.explainLost(ctx, src, q)
	case q.Record != "":
		return turn.explainRecord(ctx, src, q)
	}
	result, _, err := turn.replay(ctx, src, q)
	return result, err
}

// explainRecord replays a second time if the first did not make the record, or did not list all of its attempt.
func (t *turn) explainRecord(ctx context.Context, src Source, q Question) (model.Explanation, error) {
	result, sought, err := t.replay(ctx, src, q)
	switch {
	case err != nil || q.Through != "":
	case slices.ContainsFunc(result.Moments, func(m model.Moment) bool { return m.ID == q.Record }): // it is listed as recorded
	case sought == nil && !q.Until.IsZero():
		q.Record = ""
		result, _, err = t.replay(ctx, src, q)
	case sought != nil && !listsAll(result.Moments, sought.Positions):
		q.Keep = sought.Positions
		result, _, err = t.replay(ctx, src, q)
	}
	return result, err
}

func listsAll(moments []model.Moment, positions map[uint64]bool) bool {
	listed := 0
	for _, m := range moments {
		if positions[m.Position] {
			listed++
		}
	}
	return listed >= len(positions)
}

// replay is one run of an explainer over a history.
type replay struct {
	Question
	turn      *turn
	source    Source
	partition int
	explainer *explain.Explainer
	guard     *pipeline.Guard
	history   *history
	// before has the engine's figures from when the history reached Since.
	before engine.Status
	// onCancel has a function called when the replay's context ends.
	onCancel func(func())
}

// course is what differs between a what-if and a replay of the live rule.
type course interface {
	// process gives the engine some messages of the key's partition. It returns io.EOF if it wants no more.
	process([]engine.Message) error
	// end takes the engine to where time stops.
	end() error
	caveats() []string
}

func (t *turn) replay(ctx context.Context, src Source, q Question) (result model.Explanation, sought *explain.Sought, err error) {
	r := &replay{Question: q, turn: t, source: src, guard: t.newGuard()}
	known := slices.Concat(q.Inputs, src.Settings.Rules)
	r.partition = partition.OfKey(src.Partitions, q.Rule, q.Key, rule.WithInputs(q.Rule, known)[1:]...)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r.onCancel = func(f func()) { context.AfterFunc(ctx, f) }
	r.source.Settings.Partition = src.Partitions.Part(r.partition)
	r.source.Settings.Limits.StateBytes = min(src.Settings.Limits.StateBytes, t.stateBytes)
	r.Rule.Paused = false
	settings := r.source.settings(rule.WithInputs(r.Rule, known), q.Lists)
	if q.Record != "" { // a match can be held past its own time
		r.Until = time.Time{}
	}
	var c course = whatIf{r}
	if q.Live != nil {
		c, err = r.openLive(ctx, settings, q.Until)
	} else {
		r.history, err = t.openHistory(ctx, src, q.Since, settings, []string{q.Rule.ID}, 0)
	}
	if err != nil {
		return result, nil, err
	}
	r.explainer, err = explain.New(settings, r.Rule, q.Key, r.Options)
	if err != nil {
		return result, nil, err
	}
	r.explainer.Muted = true
	r.adopt()
	stopped, err := outcome(ctx, r.guard, r.read(ctx, c))
	if err != nil {
		return result, nil, err
	}
	if stopped != nil {
		r.explainer.Stop(stopped)
	}
	result = r.explainer.Finish()
	result.WhatIf = q.Live == nil
	result.History = new(r.history.describe(r.explainer.Engine.Status(), r.before))
	result.Caveats = slices.Concat(c.caveats(), r.history.caveats(), result.Caveats)
	if result.WhatIf {
		result.Caveats = append(result.Caveats, entryCaveats(settings)...)
	}
	if src.Partitions.Count > 1 && rule.KeyParts(q.Rule) == 0 {
		result.Caveats = append(result.Caveats, "The query has no key, so this shows only the first of the source's partitions.")
	}
	result.Notes = append(result.Notes, r.history.notes()...)
	return result, r.explainer.Sought(), nil
}

// adopt prepares an engine that the explainer has just made.
func (r *replay) adopt() {
	p := r.explainer.Pipeline()
	r.guard.Add(p)
	r.history.cover(p)
	r.onCancel(p.Interrupt)
}

func (r *replay) read(ctx context.Context, c course) error {
	err := r.history.read(ctx, func(messages []engine.Message, early bool) error {
		messages = split(r.source.Partitions, messages)[r.partition]
		if len(messages) == 0 {
			return nil
		}
		if r.explainer.Muted && !early {
			r.history.approachSince(r.explainer.Pipeline(), &messages[0])
			r.unmute()
		}
		if err := c.process(messages); err != nil || !r.explainer.Done() {
			return err
		}
		return io.EOF
	})
	if err != nil || r.explainer.Done() {
		return err
	}
	if r.explainer.Muted {
		advance(r.explainer.Pipeline(), earliest(r.Since, r.Watermark))
		r.unmute()
	}
	return c.end()
}

func (r *replay) unmute() { r.explainer.Muted, r.before = false, r.explainer.Engine.Status() }

// stopTime returns where time stops.
func (r *replay) stopTime() time.Time {
	if !r.Until.IsZero() && r.Until.Before(r.Watermark) {
		return r.Until
	}
	return r.Watermark
}

// whatIf is the course of a rule that is supposed to have run all along.
type whatIf struct{ *replay }

func (w whatIf) process(messages []engine.Message) error {
	_, err := w.explainer.Engine.Process(messages)
	return err
}

func (w whatIf) end() error {
	w.explainer.Engine.EndAt(w.stopTime())
	return nil
}

func (whatIf) caveats() []string { return []string{whatIfCaveat} }
