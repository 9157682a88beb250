package api

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"

	"github.com/cepd/cepd/rules"
)

const (
	maxBodyBytes = 32 << 20
	// maxFiles bounds the parts of one upload.
	maxFiles = 10_000
)

// readBody reads a body of up to limit bytes. advice ends the message about a larger body.
func readBody(w http.ResponseWriter, r *http.Request, limit int, advice string) ([]byte, error) {
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, Refusal{Status: http.StatusUnsupportedMediaType, Detail: "send the body without a Content-Encoding"}
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, int64(limit)))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, Refusal{Status: http.StatusRequestEntityTooLarge, Detail: fmt.Sprintf("the body is over %d bytes; %s", limit, advice)}
	}
	if err != nil {
		return nil, badRequest("the body cannot be read: %v", err)
	}
	return body, nil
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
	if !bytes.Contains(body, []byte("--"+parameters["boundary"]+"--")) { // multipart takes a body cut off in a part's header for a whole one
		return nil, badRequest("the body ends before its last boundary")
	}
	var files []rules.File
	for parts := multipart.NewReader(bytes.NewReader(body), parameters["boundary"]); len(files) <= maxFiles; {
		file, err := readPart(parts)
		if err == io.EOF { //nolint:errorlint // a wrapped EOF means a body that was cut off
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
