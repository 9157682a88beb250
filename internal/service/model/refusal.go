// Package model holds the data that a service takes and returns: queries, edits, outcomes, statuses and refusals.
// Package api exports every type under the same name, so the fields and JSON tags are public and must stay as they are.
package model

import (
	"fmt"
	"net/http"

	"github.com/cepd/cepd/rules"
)

// Refusal is an error that the caller must fix.
type Refusal struct {
	// Status is the HTTP status code.
	Status   int
	Detail   string
	Problems []rules.Problem
}

// Error returns the detail.
func (r Refusal) Error() string { return r.Detail }

// BadRequest returns a refusal with the status 400.
func BadRequest(format string, args ...any) error {
	return Refusal{Status: http.StatusBadRequest, Detail: fmt.Sprintf(format, args...)}
}
