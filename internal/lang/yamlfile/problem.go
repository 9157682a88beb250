package yamlfile

import (
	"fmt"
	"strings"

	"github.com/cepd/cepd/internal/text/printable"
)

// Problem is one mistake in a file, or a warning about one. Package rules exports it, and the HTTP API sends it.
type Problem struct {
	File string `json:"file,omitempty"`
	// Line and Column count characters from 1. They are 0 for the file as a whole.
	Line   int `json:"line"`
	Column int `json:"column"`
	// Message gives the cause and what to write.
	Message string `json:"message"`
}

// String returns the problem as one line that is safe to print on a terminal.
func (p Problem) String() string {
	if p.Line == 0 {
		return printable.Text(p.File + ": " + p.Message)
	}
	return printable.Text(fmt.Sprintf("%s:%d:%d: %s", p.File, p.Line, p.Column, p.Message))
}

// Problems is an error that prints one problem a line.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}
