package yamlfile

import (
	"fmt"
	"strings"

	"github.com/cepd/cepd/internal/text/printable"
)

// Problem is one mistake in a file. Line and Column count characters from 1, and are 0 for the file as a whole.
type Problem struct {
	File         string
	Line, Column int
	Message      string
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
