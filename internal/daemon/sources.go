package daemon

import (
	"context"
	"slices"
	"time"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/natsio"
	"github.com/cepd/cepd/internal/partition"
	"github.com/cepd/cepd/internal/unit"
	"github.com/cepd/cepd/rules"
)

// source is a configured source and all its units. It answers for them as a whole.
type source struct {
	config.Source
	// units are by partition. A source without partitions has one.
	units []*unit.Unit
}

// sources are in the order of the configuration.
type sources []*source

// named returns the source of a rule that has loaded.
func (all sources) named(name string) *source {
	return all[slices.IndexFunc(all, func(s *source) bool { return s.Name == name })]
}

func (all sources) units() (units []*unit.Unit) {
	for _, s := range all {
		units = append(units, s.units...)
	}
	return units
}

// unitOptions settles a source's partitions, and returns the options of each of its units.
func (d *Daemon) unitOptions(ctx context.Context, c config.Config, s config.Source, set rules.Set, from checkpoint.Savepoint) ([]unit.Options, error) {
	s.Create = s.Create || d.nats != nil
	options := unit.Options{
		Source: s, Settings: c.Engine(s, set), Checkpoint: c.Checkpoint, Data: c.Data, Conn: d.conn, Records: d.records, Log: d.log,
	}
	starts, err := unit.Arrangement{Options: options, Saved: from.Units, Shared: c.Cluster != ""}.Arrange(ctx)
	if err != nil {
		return nil, named(s.Name, err)
	}
	all := make([]unit.Options, max(s.Partitions.Count, 1))
	for i := range all {
		all[i] = options
		all[i].Partition = i
		if saved, ok := starts[all[i].Name()]; ok {
			all[i].Savepoint = &saved
		}
	}
	return all, nil
}

// openUnits has each unit replay under the rules that it had, and then take the set. That also finishes a change
// that a crash cut short between the catalog and the unit.
func (d *Daemon) openUnits(ctx context.Context, c config.Config, set rules.Set, from checkpoint.Savepoint) error {
	for _, settings := range c.Sources {
		all, err := d.unitOptions(ctx, c, settings, set, from)
		if err != nil {
			return err
		}
		s := &source{Source: settings}
		d.sources = append(d.sources, s)
		for _, options := range all {
			u, err := unit.Open(ctx, options)
			if err != nil {
				return named(options.Name(), err)
			}
			s.units = append(s.units, u)
		}
	}
	for _, u := range d.sources.units() {
		if err := u.Recover(ctx); err != nil {
			return named(u.Name(), err)
		}
	}
	return nil
}

// input returns the stream that all the units read.
func (s *source) input() natsio.Input { return s.units[0].Input() }

// partitionLabel returns how the API shows a unit's partition: not at all where the source has none.
func (s *source) partitionLabel(index int) *int {
	if s.Partitions.Count == 0 {
		return nil
	}
	return &index
}

// status returns an entry for each unit, and the figures of each rule over all of them.
func (s *source) status() (entries []api.SourceStatus, rules []engine.RuleStatus) {
	var figures []engine.Status
	for i, u := range s.units {
		status := u.Status()
		entries, figures = append(entries, s.unitStatus(i, status, u.Err())), append(figures, status.Engine)
	}
	return entries, partition.SumStatus(figures).Rules
}

func (s *source) steps(id string) []engine.StepStatus {
	return partition.SumSteps(each(s.units, func(u *unit.Unit) (steps []engine.StepStatus) {
		u.WithEngine(func(e *engine.Engine) { steps = e.Steps(id) })
		return steps
	}))
}

func (s *source) keeperOf(rule engine.Rule, key []string) *unit.Unit {
	return s.units[partition.OfKey(s.Partitions, rule, key)]
}

// watermark returns that of the unit that keeps a key.
func (s *source) watermark(rule engine.Rule, key []string) (watermark time.Time) {
	s.keeperOf(rule, key).WithEngine(func(e *engine.Engine) { watermark = e.Watermark() })
	return watermark
}

func (s *source) inspect(rule engine.Rule, key []string) (live api.LiveKey, err error) {
	s.keeperOf(rule, key).WithEngine(func(e *engine.Engine) {
		live.Watermark = e.Watermark()
		live.KeyState, err = e.Inspect(rule.ID, key)
	})
	return live, err
}
