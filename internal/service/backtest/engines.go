package backtest

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/core/pipeline"
	records "github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/nats/partition"
)

// engines has an engine for each partition of a source, so that each has its own watermark, as in the live service.
type engines struct {
	parts []*pipeline.Pipeline
	// before has each one's figures from after the history's early messages, or nil while it reads those.
	before  []*figures
	history *history
	guard   *pipeline.Guard
	// take gets the records, a bounded piece at a time.
	take func([]engine.Record) error
	// stopped is set once they have needed too much memory. They have then given all records up to the time complete.
	stopped  *pipeline.MemoryError
	complete time.Time
}

type figures struct {
	engine.Status
	steps map[string][]engine.StepStatus
}

func (t *turn) newEngines(h *history, partitions config.Partitions, settings engine.Config, take func([]engine.Record) error) (*engines, error) {
	count := max(partitions.Count, 1)
	all := &engines{parts: make([]*pipeline.Pipeline, count), before: make([]*figures, count), history: h, guard: t.newGuard(), take: take}
	settings.Limits.StateBytes = min(settings.Limits.StateBytes, t.stateBytes/int64(len(all.parts)))
	for i := range all.parts {
		settings.Partition = partitions.Part(i)
		p, err := pipeline.New(settings)
		if err != nil {
			return nil, err
		}
		p.SetFlush(func(records []engine.Record) error { return all.takeFrom(i, records) })
		h.cover(p)
		all.guard.Add(p)
		all.parts[i] = p
	}
	return all, nil
}

// takeFrom drops the records of the history's early messages.
func (all *engines) takeFrom(i int, records []engine.Record) error {
	if all.before[i] == nil {
		return nil
	}
	return all.take(records)
}

// begin has an engine's records and figures count from here on.
func (all *engines) begin(i int) {
	p := all.parts[i]
	all.before[i] = &figures{Status: p.Status(), steps: map[string][]engine.StepStatus{}}
	for _, r := range all.before[i].Rules {
		all.before[i].steps[r.ID] = p.Steps(r.ID)
	}
}

// split returns the messages by partition.
func split(p config.Partitions, messages []engine.Message) [][]engine.Message {
	if p.Count == 0 {
		return [][]engine.Message{messages}
	}
	parts := make([][]engine.Message, p.Count)
	for _, m := range messages {
		i := partition.OfSubject(p, m.Subject)
		parts[i] = append(parts[i], m)
	}
	return parts
}

// each makes a call of each engine, and passes its records on. Running out of memory sets stopped, and is no error.
func (all *engines) each(ctx context.Context, call func(i int, e *engine.Engine) ([]engine.Record, error)) error {
	if all.stopped != nil {
		return nil
	}
	defer context.AfterFunc(ctx, all.guard.Interrupt)()
	all.complete = earliest(all.watermarks()...)
	for i, p := range all.parts {
		made, err := call(i, (*engine.Engine)(p))
		all.stopped, err = outcome(ctx, all.guard, err)
		if all.stopped != nil || err != nil {
			return err
		}
		if err := all.takeFrom(i, made); err != nil {
			return err
		}
	}
	return nil
}

// outcome says why a guarded engine's call, which returned err, did not finish. Both results are nil if it did.
func outcome(ctx context.Context, guard *pipeline.Guard, err error) (*pipeline.MemoryError, error) {
	if stopped, ok := errors.AsType[*pipeline.MemoryError](guard.Err()); ok {
		return stopped, nil
	}
	return nil, cmp.Or(context.Cause(ctx), err, guard.Err())
}

// process gives each engine its part of the messages.
func (all *engines) process(ctx context.Context, parts [][]engine.Message, early bool) error {
	return all.each(ctx, func(i int, e *engine.Engine) ([]engine.Record, error) {
		if len(parts[i]) == 0 {
			return nil, nil
		}
		if !early && all.before[i] == nil {
			all.history.approachSince(all.parts[i], &parts[i][0])
			all.begin(i)
		}
		return e.Process(parts[i])
	})
}

// end stops time at the newest event of any partition.
func (all *engines) end(ctx context.Context) error {
	err := all.each(ctx, func(_ int, e *engine.Engine) ([]engine.Record, error) { return e.EndAtLastEvent(), nil })
	if err != nil {
		return err
	}
	end := latest(all.watermarks()...)
	return all.each(ctx, func(i int, e *engine.Engine) ([]engine.Record, error) {
		if all.before[i] == nil {
			advance(all.parts[i], earliest(all.history.since, end))
			all.begin(i)
		}
		return e.EndAt(end), nil
	})
}

func (all *engines) watermarks() []time.Time {
	times := make([]time.Time, len(all.parts))
	for i, p := range all.parts {
		times[i] = p.Watermark()
	}
	return times
}

// status returns the sum of the engines' figures, and the sum from after the early messages.
// The rules' counts of events and of suppressed matches in the first leave those messages out.
func (all *engines) status() (now, before engine.Status) {
	var nows, befores []engine.Status
	for i, p := range all.parts {
		if all.before[i] == nil { // it was stopped within them
			all.begin(i)
		}
		s := p.Status()
		for at, early := range all.before[i].Rules {
			s.Rules[at].Events -= early.Events
			s.Rules[at].Suppressed -= early.Suppressed
		}
		nows, befores = append(nows, s), append(befores, all.before[i].Status)
	}
	return partition.SumStatus(nows), partition.SumStatus(befores)
}

// steps is for after status.
func (all *engines) steps(rule string) []engine.StepStatus {
	parts := make([][]engine.StepStatus, len(all.parts))
	for i, p := range all.parts {
		parts[i] = p.Steps(rule)
		for at, early := range all.before[i].steps[rule] {
			parts[i][at].Reached -= early.Reached
		}
	}
	return partition.SumSteps(parts)
}

// addUnreported adds the records that a rule has lost since its last overflow records.
func (all *engines) addUnreported(rule string, to *burstLosses) {
	for _, p := range all.parts {
		to.timeouts += p.Unreported(rule, records.BurstLimit)
		to.matches += p.Unreported(rule, records.MatchLimit)
	}
}
