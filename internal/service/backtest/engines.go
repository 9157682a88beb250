package backtest

import (
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/partition"
)

// engines has an engine for each partition of a source, so that each has its own watermark, as in the live service.
type engines []*engine.Engine

func newEngines(partitions config.Partitions, settings engine.Config) (engines, error) {
	all := make(engines, max(partitions.Count, 1))
	settings.Limits.StateBytes = min(settings.Limits.StateBytes, stateBytes/int64(len(all)))
	for i := range all {
		settings.Partition = partitions.Part(i)
		e, err := engine.New(settings)
		if err != nil {
			return nil, err
		}
		all[i] = e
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

// process gives each engine its part of the messages.
func (all engines) process(parts [][]engine.Message) (records []engine.Record, err error) {
	for i, e := range all {
		if len(parts[i]) == 0 {
			continue
		}
		more, err := e.Process(parts[i])
		if err != nil {
			return nil, err
		}
		records = append(records, more...)
	}
	return records, nil
}

// end stops time at the newest event of any partition.
func (all engines) end() (records []engine.Record) {
	var latest time.Time
	for _, e := range all {
		records = append(records, e.EndAtLastEvent()...)
		if e.Watermark().After(latest) {
			latest = e.Watermark()
		}
	}
	for _, e := range all {
		records = append(records, e.EndAt(latest)...)
	}
	return records
}

func (all engines) status() engine.Status {
	parts := make([]engine.Status, len(all))
	for i, e := range all {
		parts[i] = e.Status()
	}
	return partition.SumStatus(parts)
}

func (all engines) steps(rule string) []engine.StepStatus {
	parts := make([][]engine.StepStatus, len(all))
	for i, e := range all {
		parts[i] = e.Steps(rule)
	}
	return partition.SumSteps(parts)
}
