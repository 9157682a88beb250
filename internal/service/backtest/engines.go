package backtest

import (
	"cmp"
	"context"
	"errors"
	"slices"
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
	guard *pipeline.Guard
	// take gets the records, a bounded piece at a time.
	take func([]engine.Record) error
	// stopped is set once they have needed too much memory. They have then given all records up to the time complete.
	stopped  *pipeline.MemoryError
	complete time.Time
}

func (t *turn) newEngines(partitions config.Partitions, settings engine.Config, take func([]engine.Record) error) (*engines, error) {
	all := &engines{parts: make([]*pipeline.Pipeline, max(partitions.Count, 1)), guard: t.newGuard(), take: take}
	settings.Limits.StateBytes = min(settings.Limits.StateBytes, t.stateBytes/int64(len(all.parts)))
	for i := range all.parts {
		settings.Partition = partitions.Part(i)
		p, err := pipeline.New(settings)
		if err != nil {
			return nil, err
		}
		p.SetFlush(take)
		all.guard.Add(p)
		all.parts[i] = p
	}
	return all, nil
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
	all.complete = slices.MinFunc(all.watermarks(), time.Time.Compare)
	for i, p := range all.parts {
		made, err := call(i, (*engine.Engine)(p))
		all.stopped, err = outcome(ctx, all.guard, err)
		if all.stopped != nil || err != nil {
			return err
		}
		if err := all.take(made); err != nil {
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
func (all *engines) process(ctx context.Context, parts [][]engine.Message) error {
	return all.each(ctx, func(i int, e *engine.Engine) ([]engine.Record, error) {
		if len(parts[i]) == 0 {
			return nil, nil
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
	latest := slices.MaxFunc(all.watermarks(), time.Time.Compare)
	return all.each(ctx, func(_ int, e *engine.Engine) ([]engine.Record, error) { return e.EndAt(latest), nil })
}

func (all *engines) watermarks() []time.Time {
	times := make([]time.Time, len(all.parts))
	for i, p := range all.parts {
		times[i] = p.Watermark()
	}
	return times
}

func (all *engines) status() engine.Status {
	parts := make([]engine.Status, len(all.parts))
	for i, p := range all.parts {
		parts[i] = p.Status()
	}
	return partition.SumStatus(parts)
}

func (all *engines) steps(rule string) []engine.StepStatus {
	parts := make([][]engine.StepStatus, len(all.parts))
	for i, p := range all.parts {
		parts[i] = p.Steps(rule)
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
