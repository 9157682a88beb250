package api

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/go-chi/chi/v5"

	"github.com/cepd/cepd/internal/access"
	"github.com/cepd/cepd/rules"
)

const raiseRuleLimit = "split it, or raise limits.ruleFileBytes"

// Rules is the rules of a service. A change is all or nothing, and returns once it is durable and in effect,
// unless its outcome says that it is pending.
type Rules interface {
	// Rules returns every rule, ordered by id, without their Health.
	Rules() []Rule
	Rule(id string) (Rule, error)
	// Versions returns the newest first.
	Versions(id string) ([]RuleVersion, error)
	// PutRule, DeleteRule and SetPaused return an outcome with that one rule. The text of PutRule may have lists too.
	PutRule(ctx context.Context, id string, text []byte, edit Edit) (Outcome, error)
	DeleteRule(ctx context.Context, id string, edit Edit) (Outcome, error)
	SetPaused(ctx context.Context, id string, paused bool, edit Edit) (Outcome, error)
	// PutFiles adds or replaces what rule files define.
	PutFiles(ctx context.Context, files []rules.File, edit Edit) (Outcome, error)
	// Reload reads the service's own rule files again.
	Reload(ctx context.Context, edit Edit) (Outcome, error)
}

func (h handlers) routeRules(routes routes) {
	plain, editing := routes.needing(access.Read).With(parameters()), routes.editing("rule", "id").With(parameters("dryRun"))
	plain.Get("/v1/rules", answerJSON(h.listRules))
	plain.Get("/v1/rules/{id}", answer(h.getRule))
	plain.Get("/v1/rules/{id}/status", answerJSON(h.getRuleStatus))
	plain.Get("/v1/rules/{id}/versions", answerJSON(h.listVersions))
	editing.Put("/v1/rules/{id}", changeRule(h.putRule))
	editing.Delete("/v1/rules/{id}", changeRule(h.deleteRule))
	editing.Post("/v1/rules/{id}/pause", changeRule(h.setPaused(true)))
	editing.Post("/v1/rules/{id}/resume", changeRule(h.setPaused(false)))
	routes.needing(access.Admin).With(parameters("dryRun")).Post("/v1/reload", changeMany(h.reload))
	routes.needing(access.Edit).With(parameters("dryRun", "prune", "scope", "diff")).Put("/v1/rules", changeMany(h.putFiles))
}

func (h handlers) listRules(http.ResponseWriter, *http.Request) (map[string][]Rule, error) {
	return map[string][]Rule{"rules": h.withHealth(h.Rules.Rules()...)}, nil
}

func (h handlers) getRuleStatus(_ http.ResponseWriter, r *http.Request) (Rule, error) {
	rule, err := h.Rules.Rule(chi.URLParam(r, "id"))
	if err != nil {
		return rule, err
	}
	return h.withHealth(rule)[0], nil
}

func (h handlers) withHealth(rules ...Rule) []Rule {
	running := h.Monitor.Status().Rules
	health := make(map[string]*RuleStatus, len(running))
	for i := range running {
		health[running[i].ID] = &running[i]
	}
	for i := range rules {
		rules[i].Health = health[rules[i].ID]
	}
	return orEmpty(rules)
}

func (h handlers) getRule(w http.ResponseWriter, r *http.Request) error {
	rule, err := h.Rules.Rule(chi.URLParam(r, "id"))
	if err != nil {
		return err
	}
	if json.Valid([]byte(rule.Text)) {
		return writeText(w, r, rule.ETag, "application/json", rule.Text)
	}
	return writeText(w, r, rule.ETag, "application/yaml", rule.Text)
}

func (h handlers) listVersions(_ http.ResponseWriter, r *http.Request) (map[string][]RuleVersion, error) {
	versions, err := h.Rules.Versions(chi.URLParam(r, "id"))
	return map[string][]RuleVersion{"versions": versions}, err
}

func changeRule(c change) http.HandlerFunc {
	return c.handler(func(w http.ResponseWriter, outcome Outcome, edit Edit) any {
		setETag(w, outcome.Rules[0].ETag, edit)
		return struct {
			RuleChange
			Lists    []ListChange    `json:"lists,omitempty"`
			Warnings []rules.Problem `json:"warnings,omitempty"`
			DryRun   bool            `json:"dryRun,omitempty"`
			Pending  string          `json:"pending,omitempty"`
		}{outcome.Rules[0], outcome.Lists, outcome.Warnings, edit.DryRun, outcome.Pending}
	})
}

func changeMany(c change) http.HandlerFunc {
	return c.handler(func(_ http.ResponseWriter, outcome Outcome, edit Edit) any {
		outcome.Rules, outcome.Lists, outcome.DryRun = orEmpty(outcome.Rules), orEmpty(outcome.Lists), edit.DryRun
		return outcome
	})
}

func (h handlers) putRule(w http.ResponseWriter, r *http.Request, edit Edit) (Outcome, error) {
	text, err := readBody(w, r, h.RuleFileBytes, raiseRuleLimit)
	if err != nil {
		return Outcome{}, err
	}
	return h.Rules.PutRule(r.Context(), chi.URLParam(r, "id"), text, edit)
}

func (h handlers) deleteRule(_ http.ResponseWriter, r *http.Request, edit Edit) (Outcome, error) {
	return h.Rules.DeleteRule(r.Context(), chi.URLParam(r, "id"), edit)
}

func (h handlers) setPaused(paused bool) change {
	return func(_ http.ResponseWriter, r *http.Request, edit Edit) (Outcome, error) {
		return h.Rules.SetPaused(r.Context(), chi.URLParam(r, "id"), paused, edit)
	}
}

func (h handlers) putFiles(w http.ResponseWriter, r *http.Request, edit Edit) (Outcome, error) {
	files, err := readFiles(w, r, h.RuleFileBytes)
	if err != nil {
		return Outcome{}, err
	}
	return h.Rules.PutFiles(r.Context(), files, edit)
}

func (h handlers) reload(_ http.ResponseWriter, r *http.Request, edit Edit) (Outcome, error) {
	return h.Rules.Reload(r.Context(), edit)
}
