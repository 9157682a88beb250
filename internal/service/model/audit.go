package model

import (
	"strings"
	"time"
)

// Change is an item of the audit trail.
type Change struct {
	Time time.Time `json:"time"`
	// By is a token's name, or the path of a rule file.
	By string `json:"by"`
	// Via is "file", "apply" for an upload of whole files, or "savepoint". It is empty for any other request.
	Via string `json:"via,omitempty"`
	// Action is a kind and a verb, as in rule.edit.
	Action string `json:"action"`
	// Target is the id of a rule or a silence, or the name of a list.
	Target string `json:"target"`
	// Version is that of a rule, Value that of a list's entry, and Silence a silence as the change left it.
	Version int      `json:"version,omitempty"`
	Value   string   `json:"value,omitempty"`
	Silence *Silence `json:"silence,omitempty"`
	Detail  string   `json:"detail,omitempty"`
	// Diff has the hunks of a unified diff: of a rule's text, or of a list's values.
	Diff string `json:"diff,omitempty"`
}

// UndoneLines returns the lines of an earlier diff that a later one reverses.
func UndoneLines(earlier, later string) (lines []string) {
	opposite, reversed := map[byte]string{'+': "-", '-': "+"}, map[string]bool{}
	for line := range strings.Lines(later) {
		if sign, changes := opposite[line[0]]; changes {
			reversed[sign+line[1:]] = true
		}
	}
	for line := range strings.Lines(earlier) {
		if reversed[line] {
			lines = append(lines, strings.TrimSuffix(line, "\n"))
		}
	}
	return lines
}

// AuditQuery picks changes. A zero field means any.
type AuditQuery struct {
	// Target also picks the silences of the rule with that id. Kind is the first part of an action.
	Target, Kind, Action, By string
	// After is the Next of an earlier page.
	After uint64
	Limit int
}

// AuditPage is the reply of GET /v1/audit.
type AuditPage struct {
	// Changes has the newest first.
	Changes []Change `json:"changes"`
	// Next is empty on the last page.
	Next string `json:"next"`
	// Since is set once old changes have been dropped. None after it is missing.
	Since time.Time `json:"since,omitzero"`
}
