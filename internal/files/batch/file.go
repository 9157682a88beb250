package batch

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync/atomic"

	"github.com/cepd/cepd/internal/text/printable"
)

// File is one input, and how far it has been read.
type File struct {
	Name string
	// Columns names the columns of a CSV that has no header.
	Columns []string

	content io.Reader
	opened  *os.File // nil for standard input
	size    int64    // -1 for a pipe
	read    atomic.Int64
}

// Open opens the file at a path. The path "-" stands for stdin.
func Open(path string, stdin io.Reader) (*File, error) {
	f := &File{Name: "standard input", content: stdin, size: -1}
	if path != "-" {
		opened, err := os.Open(path)
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			return nil, fmt.Errorf("%s: %w", printable.Text(path), pathErr.Err)
		}
		f.Name, f.content, f.opened = path, opened, opened
	}
	if file, ok := f.content.(*os.File); ok {
		switch info, err := file.Stat(); {
		case err != nil: // reading will say what is wrong
		case info.IsDir():
			f.Close()
			return nil, fmt.Errorf("%s is a folder; name the files in it", printable.Text(f.Name))
		case info.Mode().IsRegular():
			f.size = info.Size()
		}
	}
	return f, nil
}

// IsPipe reports whether the file is written while it is read.
func (f *File) IsPipe() bool { return f.size < 0 }

func (f *File) Read(p []byte) (int, error) {
	n, err := f.content.Read(p)
	f.read.Add(int64(n))
	return n, err
}

// Close closes the file, unless it is standard input.
func (f *File) Close() {
	if f.opened != nil {
		_ = f.opened.Close() // nothing was written, so nothing can be lost
	}
}
