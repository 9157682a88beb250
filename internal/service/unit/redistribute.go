package unit

import (
	"cmp"
	"context"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/output"
	"github.com/cepd/cepd/internal/nats/partition"
)

// redistribute turns a savepoint into one with today's partitions. The old units are recovered from it as at any start,
// and read on to one position, where their state is split among the new units. All records on the way are committed,
// so after a crash it is enough to start from the same savepoint again.
func (s Setup) redistribute(ctx context.Context, saved *savedSource) (output.Layout, map[string]checkpoint.Checkpoint, error) {
	s.Log.Info("changing the partitions", "source", s.Source.Name,
		"from", partition.Describe(saved.partitions), "to", partition.Describe(s.Source.Partitions))
	// The old units write no checkpoints, and must not touch those of new units that have their names.
	scratch, err := os.MkdirTemp(s.Data, "redistribute-")
	if err != nil {
		return output.Layout{}, nil, err
	}
	defer os.RemoveAll(scratch)
	options := s.oldOptions(saved, scratch)
	var old []*Unit
	for i := range saved.units {
		options.Partition, options.Savepoint = i, &saved.units[i]
		u, err := Open(ctx, options)
		if err != nil {
			return output.Layout{}, nil, err
		}
		defer u.Close()
		old = append(old, u)
	}
	if err := s.recoverOld(ctx, old); err != nil {
		return output.Layout{}, nil, err
	}
	name := partition.Handover(s.Source.Name)
	o := journal.HandoverOptions{
		Name: name, Output: s.Records.Unit(name), Purpose: journal.Hash(saved.seed + partition.Describe(s.Source.Partitions)),
		Source: old[0].source(old[0].Input()), Log: s.Log,
	}
	for _, u := range old {
		o.Old = append(o.Old, u.journal)
	}
	h, err := journal.BeginHandover(ctx, o)
	if err != nil {
		return output.Layout{}, nil, err
	}
	defer h.Close()
	err = inParallel(ctx, old, func(ctx context.Context, u *Unit) error { return h.CatchUp(ctx, u.journal, u.source(u.Input())) })
	if err != nil {
		return output.Layout{}, nil, err
	}
	layout := output.Layout{Partitions: s.Source.Partitions, Start: h.At, Seed: saved.seed, History: h.History}
	var starts map[string]checkpoint.Checkpoint
	err = h.Redistribute(ctx, func() (records []engine.Record, err error) {
		starts, records, err = s.splitState(old, layout, saved)
		return records, err
	})
	return layout, starts, err
}

func inParallel(ctx context.Context, units []*Unit, job func(context.Context, *Unit) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, u := range units {
		group.Go(func() error { return job(ctx, u) })
	}
	return group.Wait()
}

// oldOptions returns the options that the savepoint's units share.
func (s Setup) oldOptions(saved *savedSource, scratch string) Options {
	options := s.Options
	options.ShareCheckpoints, options.KeepRules = false, true
	options.Data = scratch
	options.Source.Partitions, options.Settings.Partition = saved.partitions, saved.partitions.Part(0)
	// A rule that the old partitions could not run has no state to keep.
	options.Settings.Rules = slices.DeleteFunc(slices.Clone(options.Settings.Rules), func(r engine.Rule) bool {
		return len(options.Settings.Partition.Check(r)) > 0
	})
	return options
}

// recoverOld brings the savepoint's units to their last commits, under today's rules.
func (s Setup) recoverOld(ctx context.Context, old []*Unit) error {
	earliest := slices.MinFunc(old, func(a, b *Unit) int { return cmp.Compare(a.loaded.Mark.Next(), b.loaded.Mark.Next()) })
	if from := earliest.loaded.Mark.Cursor; earliest.source(earliest.Input()).Contains(from) {
		if err := s.Conn.OpenMirror(ctx, earliest.Input(), from); err != nil {
			return err
		}
	}
	settings := old[0].options.Settings
	err := inParallel(ctx, old, func(ctx context.Context, u *Unit) error {
		_, err := u.takeOver(ctx)
		return err
	})
	if err != nil {
		return err
	}
	settings = withoutNewWarmups(settings, old)
	return inParallel(ctx, old, func(ctx context.Context, u *Unit) error {
		if err := u.Reconfigure(ctx, settings); err != nil {
			return err
		}
		if warming := u.journal.Warming(); warming != nil { // all must have the same rules when their state is split
			select {
			case <-warming.Done:
			case <-ctx.Done():
			}
		}
		return ctx.Err()
	})
}

// withoutNewWarmups leaves the rules that are yet to be warmed to the new units, unless that would stop one that runs.
func withoutNewWarmups(settings engine.Config, old []*Unit) engine.Config {
	without, running := settings, map[string]bool{}
	for _, u := range old {
		without = journal.WithoutRules(without, rule.ToWarm(u.journal.Rules(), settings.Rules))
		for _, r := range u.journal.Rules() {
			running[r.ID] = running[r.ID] || !r.Paused
		}
	}
	for _, r := range without.Rules {
		delete(running, r.ID)
	}
	if slices.ContainsFunc(settings.Rules, func(r engine.Rule) bool { return running[r.ID] }) {
		return settings
	}
	return without
}

// splitState moves the state of the old units into savepoints for the new ones, and returns the records that this causes.
func (s Setup) splitState(old []*Unit, layout output.Layout, saved *savedSource) (map[string]checkpoint.Checkpoint, []engine.Record, error) {
	origin, err := readMeta(saved.units[0].Meta)
	if err != nil {
		return nil, nil, err
	}
	first := old[0].journal.Machine()
	start := journal.Snapshot{Mark: journal.Mark{Cursor: layout.Start}, Generation: first.Generation, Entries: first.ListEntries(), Taken: origin.Taken}
	var from []*engine.Engine
	for _, u := range old {
		m := u.journal.Machine()
		from = append(from, m.Engine)
		start.Mark.Epoch = max(start.Mark.Epoch, m.Mark.Epoch)
	}
	options, names := s.Options, s.names()
	settings := make([]engine.Config, len(names))
	for i := range names {
		options.Partition = i
		settings[i] = plan.WithEntries(options.unitSettings().Config(start.Generation, start.Mark.Cursor), start.Entries)
	}
	engines, records, err := engine.Redistribute(from, settings, func(by string) int { return partition.OfToken(layout.Partitions, by) })
	if err != nil {
		return nil, nil, err
	}
	starts, entries := map[string]checkpoint.Checkpoint{}, new(encodedEntries)
	for i, e := range engines {
		options.Partition = i
		start.Image = e.Snapshot(true).Encode()
		starts[names[i]], err = options.checkpointOf(start, lineage{History: layout.History}, old[0].Input().Filters, entries)
		if err != nil {
			return nil, nil, err
		}
	}
	return starts, records, nil
}
