package api

import (
	"context"
	"time"

	"github.com/cepd/cepd/rules"
)

// Rules is the rules of a service. A change is all or nothing, and returns once it is durable and in effect.
type Rules interface {
	// Rules returns them by id, without their Health.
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
	// Lists returns them by name.
	Lists() []List
	// List also returns the values, as JSON.
	List(name string) (list List, values string, err error)
	// PutList and DeleteList return an outcome with that one list.
	PutList(ctx context.Context, name string, values []byte, edit Edit) (Outcome, error)
	DeleteList(ctx context.Context, name string, edit Edit) (Outcome, error)
}

// Edit is how a change is to be made.
type Edit struct {
	// IfMatch and IfNoneMatch hold the ETags of those headers, with their quotes, or "*".
	IfMatch, IfNoneMatch []string
	// DryRun works the outcome out, and changes nothing.
	DryRun bool
	// Prune makes PutFiles delete the API's rules that are not in the files.
	Prune bool
}

// Rule is an item of GET /v1/rules.
type Rule struct {
	ID          string            `json:"id"`
	Description string            `json:"description,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Source      string            `json:"source"`
	// Owner is "api", or "file" with its File.
	Owner   string `json:"owner"`
	File    string `json:"file,omitempty"`
	Version int    `json:"version"`
	Paused  bool   `json:"paused"`
	Shadow  bool   `json:"shadow"`
	ETag    string `json:"etag"`
	// Text is the rule as its author wrote it. Warnings and Problems are placed in it.
	Text     string          `json:"text"`
	Warnings []rules.Problem `json:"warnings,omitempty"`
	// Problems say why a stored rule does not run under the present configuration.
	Problems []rules.Problem `json:"problems,omitempty"`
	Health   *RuleStatus     `json:"health,omitempty"`
}

// RuleVersion is an item of a rule's history.
type RuleVersion struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	Text    string    `json:"text"`
}

// List is an item of GET /v1/lists.
type List struct {
	Name string `json:"name"`
	// Owner is "api", or "file" with its File.
	Owner string `json:"owner"`
	File  string `json:"file,omitempty"`
	// Table marks a lookup table.
	Table bool   `json:"table"`
	Size  int    `json:"size"`
	ETag  string `json:"etag"`
}

// Outcome is what a change did, or would do, to each rule and list that it concerned.
type Outcome struct {
	Rules    []RuleChange    `json:"rules"`
	Lists    []ListChange    `json:"lists"`
	Warnings []rules.Problem `json:"warnings,omitempty"`
	DryRun   bool            `json:"dryRun,omitempty"`
}

// RuleChange is what became of one rule.
type RuleChange struct {
	ID      string `json:"id"`
	Version int    `json:"version"`
	// State is what became of its open attempts: "new", "kept", "reset" or "deleted".
	State  string `json:"state"`
	Reason string `json:"reason"`
	// Changed is false where the service already had all of it.
	Changed bool   `json:"changed"`
	Paused  bool   `json:"paused"`
	ETag    string `json:"etag,omitempty"`
}

// ListChange is what became of one list.
type ListChange struct {
	Name string `json:"name"`
	// State is "new", "changed", "unchanged" or "deleted".
	State string `json:"state"`
	Size  int    `json:"size"`
	ETag  string `json:"etag,omitempty"`
}

// LoadStatus is how the last reload, or the last upload, went.
type LoadStatus struct {
	OK       bool            `json:"ok"`
	Time     time.Time       `json:"time"`
	Error    string          `json:"error,omitempty"`
	Problems []rules.Problem `json:"problems,omitempty"`
	// Succeeded is when one last worked, and Failures how many have not.
	Succeeded time.Time `json:"succeeded,omitzero"`
	Failures  uint64    `json:"failures"`
}
