package host

import (
	"context"
	"errors"
	"fmt"

	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/files/rulefiles"
	"github.com/cepd/cepd/internal/nats/source"
	"github.com/cepd/cepd/internal/nats/stores"
	"github.com/cepd/cepd/internal/service/catalog"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/rules"
)

// openCatalog brings the stored rules up to date with the savepoint, the rule files and the seed.
func (h *Host) openCatalog(ctx context.Context, peers catalog.Peers, seed rules.Set, from checkpoint.Savepoint) error {
	store, err := stores.OpenCatalog(ctx, h.conn.Conn)
	if err != nil {
		return err
	}
	check := func(set rules.Set) error { return checkSources(h.config, set) }
	h.catalog, err = catalog.Open(ctx, store, catalog.Settings{
		Rules: RuleOptions(h.config), Paths: h.config.Rules, Check: check, Peers: peers, Await: h.awaitChange, Foresee: h.foreseeWarming,
		Outbox: h.outboxes, Copy: catalogCopy(h.config.Data),
	}, h.log)
	if err != nil {
		return err
	}
	if !h.catalog.IsNew() {
		// Another process may be running the stored rules. A process that cannot start must fail before it changes them.
		err = h.checkInputs(ctx)
	}
	if err != nil {
		return err
	}
	if len(from.Catalog) > 0 {
		if err := h.catalog.Import(ctx, from.Catalog, savepointID(from)); err != nil {
			return fmt.Errorf("savepoint: %w", err)
		}
	}
	if err := h.readRuleFiles(ctx); err != nil {
		return err
	}
	if files := filesOf(seed); len(files) > 0 {
		if _, err := h.catalog.PutFiles(ctx, files, model.Edit{}); err != nil {
			return withProblems(err)
		}
	}
	for _, rule := range h.catalog.State().Rules() {
		if rule.Problems != nil {
			h.log.Error("a stored rule does not run under this configuration", "rule", rule.ID, "error", rule.Problems)
		}
	}
	return check(h.catalog.State().Set())
}

// checkInputs fails unless every source has a stream.
func (h *Host) checkInputs(ctx context.Context) error {
	for _, source := range h.config.Sources {
		input, err := h.findInput(ctx, h.slotsOf(source.Name)[0].source)
		if err != nil {
			return sourceError(source.Name, err)
		}
		if input.IsPartial() {
			h.log.Warn("no stream stores the source's other subjects, so only these are read; restart cepd after adding a stream",
				"source", source.Name, "subjects", input.Intake)
		}
	}
	return nil
}

func (h *Host) findInput(ctx context.Context, s config.Source) (source.Input, error) {
	ctx, cancel := context.WithTimeout(ctx, findTimeout)
	defer cancel()
	return h.conn.FindInput(ctx, s)
}

// readRuleFiles loads the files at the start. Bad files are an error only if there are no stored rules to run instead.
func (h *Host) readRuleFiles(ctx context.Context) error {
	if len(h.config.Rules) == 0 {
		return nil
	}
	h.watcher = rulefiles.NewWatcher(h.config.Rules, h.log)
	err := h.catalog.ReloadIf(ctx, func(files catalog.Preview) bool { return !h.coordinator.holdsBack(files, true) })
	switch refusal, refused := errors.AsType[model.Refusal](err); {
	case errors.Is(err, catalog.ErrDeclined):
		return nil
	case refused && !h.catalog.IsNew():
		h.logFailedReload(err)
		return nil
	case refusal.Problems != nil:
		return rules.Problems(refusal.Problems)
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

// ReloadRuleFiles reads the rule files again. The log and the status say how it went.
func (h *Host) ReloadRuleFiles(ctx context.Context) {
	if _, err := h.catalog.Reload(ctx, model.Edit{}); err != nil {
		h.logFailedReload(err)
	} else {
		h.log.Info("read the rule files again")
	}
}

// watchRuleFiles reloads after each change. A change that would lose state waits longer, since a half-written file can be valid.
func (h *Host) watchRuleFiles(ctx context.Context) {
	h.watcher.Run(ctx, func(change rulefiles.Change) (done bool) {
		heldBack := false
		err := h.catalog.ReloadIf(ctx, func(files catalog.Preview) bool {
			complete := (change.Settled || !files.LosesState) && change.Holds()
			heldBack = complete && h.coordinator.holdsBack(files, false)
			return complete && !heldBack
		})
		_, refused := errors.AsType[model.Refusal](err)
		if refused {
			h.logFailedReload(err)
		}
		return err == nil || refused || heldBack
	})
}

func (h *Host) logFailedReload(err error) {
	h.log.Error("the rule files were not loaded; the stored rules keep running", "error", withProblems(err))
}

// withProblems adds a refusal's problems to its message, for a reader who gets no JSON.
func withProblems(err error) error {
	if refusal, _ := errors.AsType[model.Refusal](err); refusal.Problems != nil {
		return fmt.Errorf("%w\n%s", err, rules.Problems(refusal.Problems).Error())
	}
	return err
}
