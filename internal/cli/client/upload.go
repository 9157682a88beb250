package client

import (
	"io"
	"mime/multipart"
	"net/http"
	"os"
)

// uploadError is the error of reading a local file, which must not be blamed on the service.
type uploadError struct{ error }

// attach makes the files the request's body. They are streamed, so that a huge file named by mistake costs no memory.
// The goroutine ends at the latest when the transport closes the body.
func attach(request *http.Request, files []string) {
	reader, writer := io.Pipe()
	parts := multipart.NewWriter(writer)
	request.Body = reader
	request.Header.Set("Content-Type", parts.FormDataContentType())
	go func() {
		for _, file := range files {
			if err := addFile(parts, file); err != nil {
				writer.CloseWithError(uploadError{err})
				return
			}
		}
		writer.CloseWithError(parts.Close())
	}()
}

func addFile(parts *multipart.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	part, err := parts.CreateFormFile("file", path)
	if err == nil {
		_, err = io.Copy(part, file)
	}
	return err
}
