package backtest

import (
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/partition"
)

// engines has one for each partition of a source, since each has a watermark of its own, as it has live.
type engines struct {
	partitions config.Partitions
	all        []*engine.Engine
}

func newEngines(partitions config.Partitions, settings engine.Config) (*engines, error) {
	e := &engines{partitions: partitions, all: make([]*engine.Engine, max(partitions.Count, 1))}
	settings.Limits.StateBytes = min(settings.Limits.StateBytes, stateBytes/int64(len(e.all)))
	for i := range e.all {
		var err error
		settings.Partition = partitions.Part(i)
		if e.all[i], err = engine.New(settings); err != nil {
			return nil, err
		}
	}
	return e, nil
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

func (e *engines) process(messages []engine.Message) (all []engine.Record, err error) {
	for i, part := range split(e.partitions, messages) {
		if len(part) == 0 {
			continue
		}
		records, err := e.all[i].Process(part)
		if err != nil {
			return nil, err
		}
		all = append(all, records...)
	}
	return all, nil
}

// end stops time at the newest event of any partition.
func (e *engines) end() (records []engine.Record) {
	var latest time.Time
	for _, one := range e.all {
		if records = append(records, one.EndAtLastEvent()...); one.Watermark().After(latest) {
			latest = one.Watermark()
		}
	}
	for _, one := range e.all {
		records = append(records, one.EndAt(latest)...)
	}
	return records
}

func (e *engines) timeOf(m engine.Message) (time.Time, bool) { return e.all[0].TimeOf(m) }

func (e *engines) status() engine.Status {
	parts := make([]engine.Status, len(e.all))
	for i, one := range e.all {
		parts[i] = one.Status()
	}
	return partition.SumStatus(parts)
}

func (e *engines) steps(rule string) []engine.StepStatus {
	parts := make([][]engine.StepStatus, len(e.all))
	for i, one := range e.all {
		parts[i] = one.Steps(rule)
	}
	return partition.SumSteps(parts)
}
