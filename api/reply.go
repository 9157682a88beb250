package api

import (
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/cepd/cepd/internal/access"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/rules"
)

// problemDetails is an error reply, in the form of RFC 9457.
type problemDetails struct {
	Title    string          `json:"title"`
	Status   int             `json:"status"`
	Detail   string          `json:"detail"`
	Problems []rules.Problem `json:"problems,omitempty"`
}

func badRequest(format string, args ...any) error { return model.BadRequest(format, args...) }

// answer turns a handler's error into the reply. A handler that has begun to write must return nil.
func answer(handle func(http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := handle(w, r); err != nil {
			writeError(w, err)
		}
	}
}

// answerJSON is answer for a handler whose result is the body of the reply. The result is ignored if there is an error.
func answerJSON[T any](handle func(http.ResponseWriter, *http.Request) (T, error)) http.HandlerFunc {
	return answer(func(w http.ResponseWriter, r *http.Request) error {
		result, err := handle(w, r)
		if err == nil {
			writeJSON(w, result)
		}
		return err
	})
}

func writeError(w http.ResponseWriter, err error) {
	refusal, _ := errors.AsType[Refusal](err)
	writeProblem(w, statusOf(err), err.Error(), refusal.Problems...)
}

func statusOf(err error) int {
	if _, denied := errors.AsType[access.Denied](err); denied {
		return http.StatusForbidden
	}
	if refusal, refused := errors.AsType[Refusal](err); refused {
		return refusal.Status
	}
	return http.StatusServiceUnavailable
}

func writeProblem(w http.ResponseWriter, status int, detail string, problems ...rules.Problem) {
	write(w, status, "application/problem+json", problemDetails{http.StatusText(status), status, detail, problems})
}

func writeJSON(w http.ResponseWriter, reply any) { write(w, http.StatusOK, "application/json", reply) }

func write(w http.ResponseWriter, status int, contentType string, reply any) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false) // show events as they were sent
	_ = encoder.Encode(reply)    // the client has gone, and there is nobody to tell
}

// writeBy replaces the server's write timeout with a deadline, or with none for the zero time.
func writeBy(w http.ResponseWriter, deadline time.Time) {
	_ = http.NewResponseController(w).SetWriteDeadline(deadline) // it fails only for a writer that has no deadlines
}

// orEmpty makes a list show as [], not as null.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
