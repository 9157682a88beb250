package catalog

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/rules"
)

// What a change does to a rule's open attempts, or to a list.
const (
	New       = "new"
	Kept      = "kept"
	Reset     = "reset"
	Deleted   = "deleted"
	Changed   = "changed"
	Unchanged = "unchanged"
)

// Outcome is what a change did, or would do, to each rule and list that it named.
type Outcome struct {
	Rules []model.RuleChange
	Lists []model.ListChange
	// Warnings are placed in the files that were read.
	Warnings []rules.Problem
	// Files is their fingerprint, for a reload in a cluster. Replaced says that they were in force once, and others are now.
	Files    string
	Replaced bool
}

// Loses reports whether something is dropped that undoing the change would not bring back.
func (o Outcome) Loses() bool {
	return slices.ContainsFunc(o.Rules, func(c model.RuleChange) bool { return c.State == Reset || c.State == Deleted })
}

// Cause is why a change was refused.
type Cause int

// The causes of refusals.
const (
	// Invalid is a text with mistakes.
	Invalid Cause = iota
	NotFound
	// Conflict is a change that another owner, or the rest of the catalog, does not allow.
	Conflict
	// Stale is a condition on an ETag that does not hold.
	Stale
)

// Refusal is an error that is the caller's to mend. Nothing has changed.
type Refusal struct {
	Cause    Cause
	Detail   string
	Problems rules.Problems
}

func (r *Refusal) Error() string {
	if r.Problems == nil {
		return r.Detail
	}
	return r.Detail + "\n" + r.Problems.Error()
}

func refuse(cause Cause, format string, args ...any) error {
	return &Refusal{Cause: cause, Detail: fmt.Sprintf(format, args...)}
}

// invalid turns the error of reading rules or lists into a refusal.
func invalid(err error) error {
	problems, placed := errors.AsType[rules.Problems](err)
	if !placed {
		problems = rules.Problems{{Message: err.Error()}}
	}
	return withProblems(Invalid, problems)
}

func withProblems(cause Cause, problems rules.Problems) error {
	detail := fmt.Sprintf("there are %d problems, so nothing was changed", len(problems))
	if len(problems) == 1 {
		detail = "there is a problem, so nothing was changed"
	}
	return &Refusal{Cause: cause, Detail: detail, Problems: problems}
}

// Try is how the last reload, or the last upload, of this process went.
type Try struct {
	Time time.Time
	// Err is nil if it worked.
	Err error
	// Succeeded is when one last worked.
	Succeeded time.Time
	Failures  uint64
}

func (t *Try) followedBy(err error) *Try {
	var next Try
	if t != nil {
		next = *t
	}
	if next.Time, next.Err = time.Now().UTC(), err; err == nil {
		next.Succeeded = next.Time
	} else {
		next.Failures++
	}
	return &next
}

func note(last *atomic.Pointer[Try], err error) {
	for {
		if before := last.Load(); last.CompareAndSwap(before, before.followedBy(err)) {
			return
		}
	}
}

// problemsOf returns the problems that an error of the rules package lists.
func problemsOf(err error) rules.Problems {
	problems, _ := errors.AsType[rules.Problems](err)
	return problems
}
