package api

import (
	"io"
	"net/http"
	"slices"
	"strings"
)

func readEdit(r *http.Request) (edit Edit, err error) {
	if edit.DryRun, err = readSwitch(r, "dryRun"); err != nil {
		return edit, err
	}
	if edit.Prune, err = readSwitch(r, "prune"); err != nil {
		return edit, err
	}
	if edit.IfMatch, err = readETags(r, "If-Match"); err != nil {
		return edit, err
	}
	edit.IfNoneMatch, err = readETags(r, "If-None-Match")
	return edit, err
}

// readSwitch takes a bare name as true, so that ?dryRun never changes anything.
func readSwitch(r *http.Request, name string) (bool, error) {
	switch query := r.URL.Query(); query.Get(name) {
	case "":
		return query.Has(name), nil
	case "true":
		return true, nil
	case "false":
		return false, nil
	default:
		return false, badRequest("%s must be true or false", name)
	}
}

// readETags puts back the quotes that a shell has eaten, and takes off the W/ that a compressing proxy has added.
func readETags(r *http.Request, header string) (etags []string, err error) {
	for _, line := range r.Header.Values(header) {
		for etag := range strings.SplitSeq(line, ",") {
			switch etag = strings.Trim(strings.TrimPrefix(strings.TrimSpace(etag), "W/"), `"`); etag {
			case "": // an unset variable must not turn the condition off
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
	if w.Header().Set("ETag", etag); slices.Contains(known, etag) || slices.Contains(known, "*") {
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
