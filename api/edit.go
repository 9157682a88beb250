package api

import (
	"io"
	"net/http"
	"slices"
)

// writeText answers with a stored text, or with 304 if the caller has it.
func writeText(w http.ResponseWriter, r *http.Request, etag, contentType string, pieces ...string) error {
	p := readParameters(r)
	known := p.etags("If-None-Match")
	if p.err != nil {
		return p.err
	}
	w.Header().Set("ETag", etag)
	if slices.Contains(known, etag) || slices.Contains(known, "*") {
		w.WriteHeader(http.StatusNotModified)
		return nil
	}
	w.Header().Set("Content-Type", contentType)
	for _, piece := range pieces {
		_, _ = io.WriteString(w, piece) // the client has gone, and there is nobody to tell
	}
	return nil
}

func setETag(w http.ResponseWriter, etag string, edit Edit) {
	if etag != "" && !edit.DryRun {
		w.Header().Set("ETag", etag)
	}
}

// change makes the change that a request asks for.
type change func(http.ResponseWriter, *http.Request, Edit) (Outcome, error)

// handler returns a handler that makes the change. reply turns the outcome into the body of the reply.
func (c change) handler(reply func(http.ResponseWriter, Outcome, Edit) any) http.HandlerFunc {
	return answer(func(w http.ResponseWriter, r *http.Request) error {
		p := readParameters(r)
		edit := Edit{DryRun: p.flag("dryRun"), Prune: p.flag("prune"), IfMatch: p.etags("If-Match"), IfNoneMatch: p.etags("If-None-Match")}
		edit.Scope, edit.Diff = p.scope(), p.flag("diff")
		p.require(edit.Scope == nil || edit.Prune, "scope narrows prune; give that too")
		if p.err != nil {
			return p.err
		}
		outcome, err := c(w, r, edit)
		if err != nil {
			return err
		}
		status := http.StatusOK
		if outcome.Pending != "" {
			status = http.StatusAccepted
		}
		write(w, status, "application/json", reply(w, outcome, edit))
		return nil
	})
}
