// Package yamlfile finds YAML and JSON files, and reads them into values that know their line and column.
// Start at [New] and [File.Documents]. A reader walks each [Value] and reports its mistakes, which [File.Problems] lists.
//
// The package works around the traps of yaml.v3, so its users never see that library.
// Its messages never repeat a value, which may be a secret.
package yamlfile

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/text/printable"
)

// maxProblems bounds the report on a file of an entirely wrong kind.
const maxProblems = 1000

// File is one file and the problems found in it so far.
type File struct {
	name     string
	pieces   []*piece
	problems map[Problem]int // the order in which they were found; a map, since aliases repeat a problem
	overflow bool
	budget   *Budget
}

// New returns the file with that content. Parsing its documents draws on the budget.
func New(name string, data []byte, budget *Budget) *File {
	f := &File{name: name, problems: map[Problem]int{}, budget: budget}
	if text := decodeText(data); f.checkCharacters(text) {
		for line, text := range splitDocuments(text) {
			if strings.Trim(text, " \n") != "" {
				f.pieces = append(f.pieces, &piece{firstLine: line, text: text, separators: countSeparators(text)})
			}
		}
	}
	return f
}

// Refused returns a file that was not read. Its only problem is the message, which is about the file as a whole.
func Refused(name, message string) *File {
	return &File{name: name, problems: map[Problem]int{{File: name, Message: message}: 0}, budget: &Budget{}}
}

// Documents parses the documents that are not empty, one at a time. It reports and skips any that it cannot parse.
func (f *File) Documents() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for _, p := range f.pieces {
			if f.overflow || f.budget.spent() {
				return
			}
			if root, ok := parseDocument(f, p); ok && !yield(root) {
				return
			}
		}
	}
}

// Problems returns what has been reported, in the order of the text.
func (f *File) Problems() Problems {
	sorted := slices.SortedFunc(maps.Keys(f.problems), func(a, b Problem) int {
		return cmp.Or(a.Line-b.Line, a.Column-b.Column, f.problems[a]-f.problems[b])
	})
	if f.overflow {
		sorted = append(sorted, Problem{File: f.name, Message: fmt.Sprintf("there are more problems than these %d", maxProblems)})
	}
	return sorted
}

func (f *File) report(line, column int, message string) {
	p := Problem{File: f.name, Line: line, Column: column, Message: message}
	if _, known := f.problems[p]; known {
		return
	}
	if len(f.problems) == maxProblems {
		f.overflow = true
		return
	}
	f.problems[p] = len(f.problems)
}

// Failed reports whether the file has a problem.
func (f *File) Failed() bool { return len(f.problems) > 0 }

// Full reports whether the file has so many problems that reading on would add none.
func (f *File) Full() bool { return f.overflow }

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
