package yamlfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"sync"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

// document is one document of a file. Each is parsed separately, so that a syntax error in one hides nothing in the others.
type document struct {
	file      *File
	firstLine int
	text      string
	isJSON    bool
	runes     []rune  // the text without its line ends; see line
	lineEnds  []int32 // in runes
	faulty    map[*yaml.Node]bool
	merged    map[*yaml.Node][]Value // the entries of anchored maps, kept so that aliases do not repeat the work
}

// position is a line and column of a document, both counted from 1.
type position struct{ line, column int }

func positionOf(n *yaml.Node) position { return position{n.Line, n.Column} }

// splitDocuments yields the number of each document's first line, and its text. A leading --- becomes spaces, to keep the columns.
func splitDocuments(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		var current strings.Builder
		first, number := 1, 0
		for line := range strings.Lines(text) {
			number++
			if marker := documentMarker(line); marker != "" {
				if !yield(first, current.String()) {
					return
				}
				current.Reset()
				first = number
				line = strings.Repeat(" ", len(marker)) + strings.ReplaceAll(line[len(marker):], "\t", " ")
			}
			if strings.Trim(line, " \t\n") == "" && strings.Contains(line, "\t") {
				line = "\n" // yaml.v3 refuses a tab even on a line that looks empty
			}
			current.WriteString(line)
		}
		yield(first, current.String())
	}
}

func documentMarker(line string) string {
	for _, marker := range []string{"---", "...", "%YAML 1.1", "%YAML 1.2"} {
		if rest, found := strings.CutPrefix(line, marker); found && (rest == "" || strings.ContainsAny(rest[:1], " \t\n")) {
			return marker
		}
	}
	return ""
}

// piece is the text of a document that is not blank, and what the library makes of it.
type piece struct {
	firstLine, separators int
	text                  string

	decoding sync.Once
	decoded  *decoded
}

type decoded struct {
	isJSON bool
	text   string // as the library has read it
	tree   yaml.Node
	err    error
}

// decodeOnce may be called by any goroutine.
func (p *piece) decodeOnce() *decoded {
	p.decoding.Do(func() {
		d := &decoded{isJSON: json.Valid([]byte(p.text)), text: p.text}
		if d.isJSON {
			d.text = jsonAsYAML(p.text)
		}
		d.err = decodeAll(yaml.NewDecoder(strings.NewReader(d.text)).Decode, &d.tree, new(yaml.Node))
		p.decoded = d
	})
	return p.decoded
}

func parseDocument(f *File, p *piece) (Value, bool) {
	d := &document{file: f, firstLine: p.firstLine, text: p.text, faulty: map[*yaml.Node]bool{}, merged: map[*yaml.Node][]Value{}}
	if !d.checkDensity(p.separators) {
		return Value{}, false
	}
	parsed := p.decodeOnce()
	d.isJSON = parsed.isJSON
	if !errors.Is(parsed.err, io.EOF) {
		d.reportSyntax(parsed.text, parsed.err)
		return Value{}, false
	}
	if len(parsed.tree.Content) == 0 {
		return Value{}, false
	}
	root := Value{doc: d, node: parsed.tree.Content[0]}
	return root, !root.isEmpty() && d.checkExpansion(root.node)
}

// decodeAll reads a document's value, and then whatever follows it. It returns io.EOF if all is well,
// and turns the library's panics into errors.
func decodeAll(decode func(any) error, value, extra any) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the parser gave up: %v", cause)
		}
	}()
	if err := decode(value); err != nil {
		return err
	}
	return decode(extra)
}

func (d *document) report(at position, message string) {
	d.file.report(d.firstLine+at.line-1, at.column, message)
}

// line returns a line without its end, or nil past the text. It returns runes because yaml.v3 counts columns in characters.
func (d *document) line(number int) []rune {
	if number < 1 || number > d.lineCount() {
		return nil
	}
	return d.runes[d.lineEnds[number-1]:d.lineEnds[number]]
}

// lineCount indexes the lines when they are first needed. It stores offsets, since a slice would cost 24 bytes even for a blank line.
func (d *document) lineCount() int {
	if d.lineEnds == nil {
		feeds := strings.Count(d.text, "\n")
		d.runes = make([]rune, 0, utf8.RuneCountInString(d.text)-feeds)
		d.lineEnds = make([]int32, 1, feeds+2)
		for line := range strings.SplitSeq(d.text, "\n") {
			for _, r := range line {
				d.runes = append(d.runes, r)
			}
			d.lineEnds = append(d.lineEnds, int32(len(d.runes)))
		}
	}
	return len(d.lineEnds) - 1
}

// rest returns the line from a position on.
func (d *document) rest(at position) []rune {
	line := d.line(at.line)
	return line[min(max(at.column-1, 0), len(line)):]
}
