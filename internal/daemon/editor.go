package daemon

import (
	"context"
	"errors"
	"net/http"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/internal/service/catalog"
	"github.com/cepd/cepd/rules"
)

// editor is the catalog as the API sees it.
type editor struct{ catalog *catalog.Catalog }

func (e editor) Rules() []api.Rule { return each(e.catalog.State().Rules(), e.describeRule) }

func (e editor) Rule(id string) (api.Rule, error) {
	rule, err := e.catalog.State().Rule(id)
	if err != nil {
		return api.Rule{}, refusalOf(err)
	}
	return e.describeRule(rule), nil
}

func (e editor) Versions(id string) ([]api.RuleVersion, error) {
	rule, err := e.catalog.State().Rule(id)
	if err != nil {
		return nil, refusalOf(err)
	}
	return each(rule.Versions, func(v catalog.Version) api.RuleVersion {
		return api.RuleVersion{Version: v.Number, Time: v.Time, Text: v.Text}
	}), nil
}

func (e editor) PutRule(ctx context.Context, id string, text []byte, edit api.Edit) (api.Outcome, error) {
	return outcomeOf(e.catalog.PutRule(ctx, id, text, edit))
}

func (e editor) DeleteRule(ctx context.Context, id string, edit api.Edit) (api.Outcome, error) {
	return outcomeOf(e.catalog.DeleteRule(ctx, id, edit))
}

func (e editor) SetPaused(ctx context.Context, id string, paused bool, edit api.Edit) (api.Outcome, error) {
	return outcomeOf(e.catalog.SetPaused(ctx, id, paused, edit))
}

func (e editor) PutFiles(ctx context.Context, files []rules.File, edit api.Edit) (api.Outcome, error) {
	return outcomeOf(e.catalog.PutFiles(ctx, files, edit))
}

func (e editor) Reload(ctx context.Context, edit api.Edit) (api.Outcome, error) {
	return outcomeOf(e.catalog.Reload(ctx, edit.DryRun, nil))
}

func (e editor) Lists() []api.List { return each(e.catalog.State().Lists(), e.describeList) }

func (e editor) List(name string) (api.List, string, error) {
	list, err := e.catalog.State().List(name)
	if err != nil {
		return api.List{}, "", refusalOf(err)
	}
	return e.describeList(list), list.Values.JSON(), nil
}

func (e editor) PutList(ctx context.Context, name string, values []byte, edit api.Edit) (api.Outcome, error) {
	return outcomeOf(e.catalog.PutList(ctx, name, values, edit))
}

func (e editor) DeleteList(ctx context.Context, name string, edit api.Edit) (api.Outcome, error) {
	return outcomeOf(e.catalog.DeleteList(ctx, name, edit))
}

func (e editor) owner(file string) (owner, owningFile string) {
	if e.catalog.OwnedByFile(file) {
		return "file", file
	}
	return "api", ""
}

func (e editor) describeRule(r *catalog.Rule) api.Rule {
	meaning := r.Meaning()
	rule := api.Rule{
		ID: r.ID, Description: meaning.Description, Labels: meaning.Labels, Source: r.Source,
		Version: r.Version(), Paused: r.Paused, Shadow: meaning.Shadow, ETag: r.ETag(), Text: r.Text(),
		Warnings: r.Warnings, Problems: r.Problems,
	}
	rule.Owner, rule.File = e.owner(r.File)
	return rule
}

func (e editor) describeList(l *catalog.List) api.List {
	list := api.List{Name: l.Values.Name(), Table: l.Values.IsTable(), Size: l.Values.Len(), ETag: l.ETag}
	list.Owner, list.File = e.owner(l.File)
	return list
}

func outcomeOf(outcome catalog.Outcome, err error) (api.Outcome, error) {
	return api.Outcome{Rules: outcome.Rules, Lists: outcome.Lists, Warnings: outcome.Warnings}, refusalOf(err)
}

var statusOfCause = map[catalog.Cause]int{
	catalog.Invalid: http.StatusBadRequest, catalog.NotFound: http.StatusNotFound,
	catalog.Conflict: http.StatusConflict, catalog.Stale: http.StatusPreconditionFailed,
}

func refusalOf(err error) error {
	if refusal, refused := errors.AsType[*catalog.Refusal](err); refused {
		return api.Refusal{Status: statusOfCause[refusal.Cause], Detail: refusal.Detail, Problems: refusal.Problems}
	}
	return err
}

func loadStatus(try *catalog.Try) *api.LoadStatus {
	if try == nil {
		return nil
	}
	status := &api.LoadStatus{OK: try.Err == nil, Time: try.Time, Succeeded: try.Succeeded, Failures: try.Failures}
	if err := refusalOf(try.Err); err != nil {
		refusal, _ := errors.AsType[api.Refusal](err)
		status.Error, status.Problems = err.Error(), refusal.Problems
	}
	return status
}

func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
