package daemon

import (
	"context"
	"slices"
	"time"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/natsio"
	"github.com/cepd/cepd/internal/nats/partition"
	"github.com/cepd/cepd/internal/service/unit"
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
	// A lone process on a node's folder goes on from the cluster's checkpoints, which may be newer than the folder's.
	node, err := lastNode(c.Data)
	if err != nil {
		return nil, err
	}
	options.ShareCheckpoints = node != ""
	starts, err := unit.Arrangement{Options: options, Saved: from.Units, Shared: options.ShareCheckpoints}.Arrange(ctx)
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

// engines answers for the units of every source, wherever they run.
type engines interface {
	// input returns the stream that all of a source's units read.
	input(source string) natsio.Input
	steps(rule engine.Rule) ([]engine.StepStatus, error)
	// watermark returns that of the unit that keeps a key.
	watermark(rule engine.Rule, key []string) (time.Time, error)
	inspect(rule engine.Rule, key []string) (api.LiveKey, error)
}

func (d *Daemon) engines() engines {
	if d.member != nil {
		return d.member
	}
	return d.sources
}

func (all sources) input(source string) natsio.Input { return all.named(source).units[0].Input() }

func (all sources) steps(rule engine.Rule) ([]engine.StepStatus, error) {
	return partition.SumSteps(each(all.named(rule.Source).units, func(u *unit.Unit) []engine.StepStatus { return stepsIn(u, rule.ID) })), nil
}

func (all sources) keeperOf(rule engine.Rule, key []string) *unit.Unit {
	s := all.named(rule.Source)
	return s.units[partition.OfKey(s.Partitions, rule, key)]
}

func (all sources) watermark(rule engine.Rule, key []string) (time.Time, error) {
	return watermarkOf(all.keeperOf(rule, key)), nil
}

func (all sources) inspect(rule engine.Rule, key []string) (api.LiveKey, error) {
	return inspect(all.keeperOf(rule, key), rule.ID, key)
}

func stepsIn(u *unit.Unit, rule string) (steps []engine.StepStatus) {
	u.WithEngine(func(e *engine.Engine) { steps = e.Steps(rule) })
	return steps
}

func watermarkOf(u *unit.Unit) (watermark time.Time) {
	u.WithEngine(func(e *engine.Engine) { watermark = e.Watermark() })
	return watermark
}

func inspect(u *unit.Unit, rule string, key []string) (live api.LiveKey, err error) {
	u.WithEngine(func(e *engine.Engine) {
		live.Watermark = e.Watermark()
		live.KeyState, err = e.Inspect(rule, key)
	})
	return live, err
}
