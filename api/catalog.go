package api

import (
	"context"

	"github.com/cepd/cepd/rules"
)

// Rules is the rules of a service. A change is all or nothing, and returns once it is durable and in effect.
type Rules interface {
	// Rules returns every rule, ordered by id, without their Health.
	Rules() []Rule
	Rule(id string) (Rule, error)
	// Versions returns the newest first.
	Versions(id string) ([]RuleVersion, error)
	// PutRule, DeleteRule and SetPaused return an outcome with that one rule.
	PutRule(ctx context.Context, id string, text []byte, edit Edit) (Outcome, error)
	DeleteRule(ctx context.Context, id string, edit Edit) (Outcome, error)
	SetPaused(ctx context.Context, id string, paused bool, edit Edit) (Outcome, error)
	// PutFiles adds or replaces what rule files define.
	PutFiles(ctx context.Context, files []rules.File, edit Edit) (Outcome, error)
	// Reload reads the service's own rule files again.
	Reload(ctx context.Context, edit Edit) (Outcome, error)
}

// Lists is the lists and lookup tables of a service. They change as [Rules] do.
type Lists interface {
	// Lists returns every list, ordered by name.
	Lists() []List
	// List also returns the values, as JSON.
	List(name string) (list List, values string, err error)
	// PutList and DeleteList return an outcome with that one list.
	PutList(ctx context.Context, name string, values []byte, edit Edit) (Outcome, error)
	DeleteList(ctx context.Context, name string, edit Edit) (Outcome, error)
}
