package api

import (
	"bytes"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"

	"github.com/cepd/cepd/rules"
)

// maxFiles bounds the parts of one upload.
const maxFiles = 10_000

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

// readFiles returns the body as one file, or a file for each of its parts.
func readFiles(w http.ResponseWriter, r *http.Request, fileBytes int) ([]rules.File, error) {
	mediaType, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if mediaType != "multipart/form-data" {
		body, err := readBody(w, r, fileBytes, raiseRuleLimit)
		return []rules.File{{Data: body}}, err
	}
	body, err := readBody(w, r, max(fileBytes, maxBodyBytes), "send fewer files at once")
	if err != nil {
		return nil, err
	}
	if !bytes.Contains(body, []byte("--"+parameters["boundary"]+"--")) { // the reader takes a cut in a header for the end
		return nil, badRequest("the body ends before its last boundary")
	}
	var files []rules.File
	for parts := multipart.NewReader(bytes.NewReader(body), parameters["boundary"]); len(files) <= maxFiles; {
		file, err := readPart(parts)
		if err == io.EOF { //nolint:errorlint // a wrapped one is a body that was cut off
			return files, nil
		}
		if err != nil {
			return nil, badRequest("the parts of the body cannot be read: %v", err)
		}
		files = append(files, file)
	}
	return nil, Refusal{Status: http.StatusRequestEntityTooLarge, Detail: fmt.Sprintf("send at most %d files at once", maxFiles)}
}

func readPart(parts *multipart.Reader) (rules.File, error) {
	part, err := parts.NextPart()
	if err != nil {
		return rules.File{}, err
	}
	// FileName would drop the folders, which tell files apart.
	_, disposition, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
	data, err := io.ReadAll(part)
	return rules.File{Name: disposition["filename"], Data: data}, err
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
