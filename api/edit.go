package api

import (
	"io"
	"net/http"
	"slices"
	"strings"
)

func readEdit(r *http.Request) (edit Edit, err error) {
	edit.DryRun, err = readSwitch(r, "dryRun")
	if err != nil {
		return edit, err
	}
	edit.Prune, err = readSwitch(r, "prune")
	if err != nil {
		return edit, err
	}
	edit.IfMatch, err = readETags(r, "If-Match")
	if err != nil {
		return edit, err
	}
	edit.IfNoneMatch, err = readETags(r, "If-None-Match")
	return edit, err
}

// readETags restores quotes that a shell has removed, and drops the W/ that a compressing proxy has added.
func readETags(r *http.Request, header string) (etags []string, err error) {
	for _, line := range r.Header.Values(header) {
		for etag := range strings.SplitSeq(line, ",") {
			etag = strings.Trim(strings.TrimPrefix(strings.TrimSpace(etag), "W/"), `"`)
			switch etag {
			case "": // an unset shell variable must not turn the condition off
				return nil, badRequest("%s is empty; give an ETag, or leave the header out", header)
			case "*":
				etags = append(etags, etag)
			default:
				etags = append(etags, `"`+etag+`"`)
			}
		}
	}
	return etags, nil
}

// writeText answers with a stored text, or with 304 if the caller has it.
func writeText(w http.ResponseWriter, r *http.Request, etag, contentType string, pieces ...string) error {
	known, err := readETags(r, "If-None-Match")
	if err != nil {
		return err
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
		edit, err := readEdit(r)
		if err != nil {
			return err
		}
		outcome, err := c(w, r, edit)
		if err != nil {
			return err
		}
		return writeJSON(w, reply(w, outcome, edit))
	})
}
