package model

import (
	"time"

	"github.com/cepd/cepd/rules"
)

// Edit is how a change is to be made.
type Edit struct {
	// IfMatch and IfNoneMatch hold the ETags of the headers of the same names, with their quotes, or "*".
	IfMatch, IfNoneMatch []string
	// DryRun works the outcome out, and changes nothing.
	DryRun bool
	// Prune makes PutFiles delete the API's rules that are not in the files.
	Prune bool
	// Scope has patterns of ids, in which * stands for any characters. If it has any, Prune deletes only rules that fit one.
	Scope []string
	// Diff makes PutFiles fill in the outcome's Differences.
	Diff bool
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
	// Feature marks a feature, and Unreported a rule with report: false. Only other rules see what they make.
	Feature    bool `json:"feature,omitempty"`
	Unreported bool `json:"unreported,omitempty"`
	// Inputs are the ids of the rules that it reads, and Readers those of the rules that read it.
	Inputs  []string `json:"inputs,omitempty"`
	Readers []string `json:"readers,omitempty"`
	// Text is the rule as its author wrote it. Warnings and Problems have positions in it.
	Text     string          `json:"text"`
	Warnings []rules.Problem `json:"warnings,omitempty"`
	// Problems say why a stored rule does not run under the present configuration.
	Problems []rules.Problem `json:"problems,omitempty"`
	Health   *RuleStatus     `json:"health,omitempty"`
}

// RuleVersion is a text in a rule's history. Texts that differ only in comments, layout or tests have the same Version.
type RuleVersion struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	Text    string    `json:"text"`
	// By is a token's name, or the path of a rule file.
	By string `json:"by,omitempty"`
}

// List is an item of GET /v1/lists.
type List struct {
	Name string `json:"name"`
	// Owner is "api", or "file" with its File.
	Owner string `json:"owner"`
	File  string `json:"file,omitempty"`
	// Table marks a lookup table.
	Table bool `json:"table"`
	// Size and ETag are of its own values.
	Size int    `json:"size"`
	ETag string `json:"etag"`
}

// Outcome is what a change did, or would do, to each rule and list that it concerned.
type Outcome struct {
	Rules    []RuleChange    `json:"rules"`
	Lists    []ListChange    `json:"lists"`
	Warnings []rules.Problem `json:"warnings,omitempty"`
	DryRun   bool            `json:"dryRun,omitempty"`
	// Pending says why the change, which is stored, is not in force everywhere yet. It is empty if it is.
	Pending string `json:"pending,omitempty"`
	// Differences has an item for each rule and list that changes, if the edit asks for them.
	Differences []Difference `json:"differences,omitempty"`
}

// Difference is how an upload changes one rule or list.
type Difference struct {
	// Kind is "rule" or "list".
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Diff and Detail are as in a [Change].
	Diff   string `json:"diff"`
	Detail string `json:"detail,omitempty"`
	// Last is the change that made it what it is. Undoes has those changes since the last upload of files that this one reverses.
	Last   *Change  `json:"last,omitempty"`
	Undoes []Change `json:"undoes,omitempty"`
}

// RuleChange is what became of one rule.
type RuleChange struct {
	ID      string `json:"id"`
	Version int    `json:"version"`
	// State is what became of its open attempts: "new", "kept", "reset" or "deleted".
	State  string `json:"state"`
	Reason string `json:"reason"`
	// Changed is false where the service already had exactly this rule.
	Changed bool   `json:"changed"`
	Paused  bool   `json:"paused"`
	ETag    string `json:"etag,omitempty"`
	// Warming is set if the change takes effect only after a warm-up.
	Warming *Warming `json:"warming,omitempty"`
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
	// Succeeded is the time of the last success, and Failures counts the failures.
	Succeeded time.Time `json:"succeeded,omitzero"`
	Failures  uint64    `json:"failures"`
}
