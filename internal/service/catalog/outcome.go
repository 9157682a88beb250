package catalog

import (
	"errors"
	"fmt"
	"net/http"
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

// refuse returns the error for a change that the caller must fix. Nothing has changed.
func refuse(status int, format string, args ...any) error {
	return model.Refusal{Status: status, Detail: fmt.Sprintf(format, args...)}
}

// invalid turns an error from parsing rules or lists into a refusal.
func invalid(err error) error {
	problems, ok := errors.AsType[rules.Problems](err)
	if !ok {
		problems = rules.Problems{{Message: err.Error()}}
	}
	return withProblems(http.StatusBadRequest, problems)
}

func withProblems(status int, problems rules.Problems) error {
	detail := fmt.Sprintf("there are %d problems, so nothing was changed", len(problems))
	if len(problems) == 1 {
		detail = "there is a problem, so nothing was changed"
	}
	return model.Refusal{Status: status, Detail: detail, Problems: problems}
}

// recordLoad updates the status of reloads, or of uploads, with the result of one more.
func recordLoad(last *atomic.Pointer[model.LoadStatus], err error) {
	for {
		before := last.Load()
		next := model.LoadStatus{OK: err == nil, Time: time.Now().UTC()}
		if before != nil {
			next.Succeeded, next.Failures = before.Succeeded, before.Failures
		}
		if err == nil {
			next.Succeeded = next.Time
		} else {
			refusal, _ := errors.AsType[model.Refusal](err)
			next.Error, next.Problems = err.Error(), refusal.Problems
			next.Failures++
		}
		if last.CompareAndSwap(before, &next) {
			return
		}
	}
}
