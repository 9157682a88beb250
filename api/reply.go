package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

// problemDetails is an error reply, in the form of RFC 9457.
type problemDetails struct {
	Title    string    `json:"title"`
	Status   int       `json:"status"`
	Detail   string    `json:"detail"`
	Problems []problem `json:"problems,omitempty"`
}

// problem is one mistake in a request's body. Line and Column count characters from 1.
type problem struct {
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
}

func badRequest(format string, args ...any) error {
	return Refusal{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

func writeError(w http.ResponseWriter, err error) {
	status := http.StatusServiceUnavailable
	if refusal, ok := errors.AsType[Refusal](err); ok {
		status = refusal.Status
	}
	writeProblem(w, status, err.Error())
}

func writeProblem(w http.ResponseWriter, status int, detail string, problems ...problem) {
	write(w, status, "application/problem+json", problemDetails{http.StatusText(status), status, detail, problems})
}

func writeJSON(w http.ResponseWriter, reply any) { write(w, http.StatusOK, "application/json", reply) }

func write(w http.ResponseWriter, status int, contentType string, reply any) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false) // events appear as they came in
	_ = encoder.Encode(reply)    // the client has gone, and there is nobody to tell
}
