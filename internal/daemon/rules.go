package daemon

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/files/rulefiles"
	"github.com/cepd/cepd/internal/service/catalog"
	"github.com/cepd/cepd/rules"
)

// findTimeout bounds the looking up of one source in NATS.
const findTimeout = 30 * time.Second

// openCatalog brings the stored rules up to date with the savepoint, the rule files and the seed.
func (d *Daemon) openCatalog(ctx context.Context, c config.Config, seed rules.Set, from checkpoint.Savepoint) error {
	store, err := d.conn.OpenCatalog(ctx)
	if err != nil {
		return err
	}
	check := func(set rules.Set) error { return checkSources(c, set) }
	settings := catalog.Settings{Rules: c.RuleOptions(), Paths: c.Rules, Check: check}
	if d.member != nil {
		settings.Peers = d.member
	}
	if d.catalog, err = catalog.Open(ctx, store, settings, d.log); err != nil {
		return err
	}
	if err := d.restoreCatalog(ctx, c, from); err != nil {
		return err
	}
	if err := d.readRuleFiles(ctx, c.Rules); err != nil {
		return err
	}
	if files := filesOf(seed); len(files) > 0 {
		if _, err := d.catalog.PutFiles(ctx, files, api.Edit{}); err != nil {
			return err
		}
	}
	for _, rule := range d.catalog.State().Rules() {
		if rule.Problems != nil {
			d.log.Error("a stored rule does not run under this configuration", "rule", rule.ID, "error", rule.Problems)
		}
	}
	return check(d.catalog.State().Set())
}

func (d *Daemon) restoreCatalog(ctx context.Context, c config.Config, from checkpoint.Savepoint) error {
	if !d.catalog.IsNew() {
		// Another process may be running these rules, and one that cannot start must not change them.
		if err := d.findInputs(ctx, c); err != nil {
			return err
		}
	} else if data, err := readCatalogCopy(c.Data); err != nil {
		return err
	} else if data != nil {
		d.log.Warn("NATS has no rules stored; taking the copy in the data folder")
		if err := d.catalog.Import(ctx, data, ""); err != nil {
			return fmt.Errorf("%s: %w", catalogCopy(c.Data), err)
		}
	}
	if len(from.Catalog) > 0 {
		if err := d.catalog.Import(ctx, from.Catalog, from.Created.UTC().Format(time.RFC3339Nano)); err != nil {
			return fmt.Errorf("savepoint: %w", err)
		}
	}
	return nil
}

func (d *Daemon) findInputs(ctx context.Context, c config.Config) error {
	for _, source := range c.Sources {
		source.Create = source.Create || d.nats != nil
		finding, cancel := context.WithTimeout(ctx, findTimeout)
		in, err := d.conn.FindInput(finding, source)
		if cancel(); err != nil {
			return named(source.Name, err)
		}
		if in.IsPartial() {
			d.log.Warn("no stream stores the source's other subjects, so only these are read; restart cepd after adding a stream",
				"source", source.Name, "subjects", in.Intake)
		}
	}
	return nil
}

// readRuleFiles fails for bad files only where no stored rules can run in their place.
func (d *Daemon) readRuleFiles(ctx context.Context, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	d.watcher = rulefiles.NewWatcher(paths, d.log)
	_, err := d.catalog.Reload(ctx, false, func(read catalog.Outcome) bool { return !d.member.holdsBack(read, true) })
	switch refusal, refused := errors.AsType[*catalog.Refusal](err); {
	case errors.Is(err, catalog.ErrPutOff):
		return nil
	case refused && !d.catalog.IsNew():
		d.logFailedReload(err)
		return nil
	case refused && refusal.Problems != nil:
		return refusal.Problems
	}
	return err
}

func filesOf(set rules.Set) (files []rules.File) {
	for _, definition := range set.Lists {
		list := definition.List
		files = append(files, rules.File{Name: definition.File, Data: fmt.Appendf(nil, `{"list":%q,"values":%s}`, list.Name(), list.JSON())})
	}
	for _, definition := range set.Rules {
		files = append(files, rules.File{Name: definition.File, Data: []byte(definition.Text)})
	}
	return files
}

// adopt gives every unit its part of a state. One that fails keeps no other from it.
func (d *Daemon) adopt(ctx context.Context, c config.Config, state *catalog.State) error {
	set := state.Set()
	var group errgroup.Group
	for _, s := range d.sources {
		settings := c.Engine(s.Source, set)
		for _, u := range s.units {
			group.Go(func() error { return named(u.Name(), u.Reconfigure(ctx, settings)) })
		}
	}
	return group.Wait()
}

// Reload reads the rule files again. The log and the status say how it went.
func (d *Daemon) Reload(ctx context.Context) {
	if _, err := d.catalog.Reload(ctx, false, nil); err != nil {
		d.logFailedReload(err)
	} else {
		d.log.Info("read the rule files again")
	}
}

// watchRuleFiles reloads after each change. One that would lose state waits longer, since a half-written file can be valid.
func (d *Daemon) watchRuleFiles(ctx context.Context) {
	if d.watcher == nil {
		return
	}
	d.watcher.Run(ctx, func(change rulefiles.Change) bool {
		heldBack := false
		_, err := d.catalog.Reload(ctx, false, func(read catalog.Outcome) bool {
			ripe := (change.Settled || !read.Loses()) && change.Holds()
			heldBack = ripe && d.member.holdsBack(read, false)
			return ripe && !heldBack
		})
		_, refused := errors.AsType[*catalog.Refusal](err)
		if refused {
			d.logFailedReload(err)
		}
		return err == nil || refused || heldBack
	})
}

func (d *Daemon) logFailedReload(err error) {
	d.log.Error("the rule files were not loaded; the stored rules keep running", "error", err)
}
