package yamlfile

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	yamlv4 "go.yaml.in/yaml/v4"
)

const (
	curlyQuotes = "“”„‘’‚"
	curlyHint   = `curly quotes do not quote; write straight ones, " or '`
	tagHint     = "YAML reads a leading ! as a tag; put the whole value in single quotes"
	spaceHint   = "the line has a no-break space; replace it with a plain one"
)

var (
	errorParts = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	// linesFromZero finds the errors in which yaml.v3 counts lines from 0: those of its parser, as opposed to its scanner.
	linesFromZero = regexp.MustCompile(`^did not find expected (key|node content|'[,-]'|<document start>)`)
	// namelessAnchor finds the && of `!ok && x`, which v3 refuses and v4 takes for an anchor.
	namelessAnchor  = regexp.MustCompile(`[&*]([^\w-]|$)`)
	keyWithoutSpace = regexp.MustCompile(`^[\s-]*\w+:\S`)
	// Each of these finds, on the line of a syntax error, a likely cause.
	syntaxHints = []struct {
		line *regexp.Regexp
		hint string
	}{
		{regexp.MustCompile(`^[ -]*\t`), "YAML does not indent with tabs; write spaces"},
		{regexp.MustCompile(`[` + curlyQuotes + `]`), curlyHint},
		{regexp.MustCompile(`\x{A0}`), spaceHint},
		{regexp.MustCompile("^\\s*```"), "this is a Markdown fence; remove the line"},
		{regexp.MustCompile(`^\s*(//|/\*)`), "a comment starts with #"},
		{regexp.MustCompile(`[:-]\s+!`), tagHint},
		{regexp.MustCompile(`[{\[][^"']*\$\{`), `inside { } or [ ], put a variable in quotes, as in "${NAME}"`},
		{regexp.MustCompile(`^[\s-]*\w+:\s+\[[^\]]*[\w)]\[.*\]\s*(#.*)?$`), "inside [ ], put an item that has brackets of its own in single quotes"},
		{regexp.MustCompile(`^[\s-]*\w+:\s+("[^"]*"|'[^']*'|\[[^\]]*\])\s*[^\s#,}]`), "the value goes on after its closing quote or bracket; put all of it in single quotes"},
		{regexp.MustCompile(`[:,]\s+[^"']*\{\{`), "YAML gives braces a meaning; put the whole value in single quotes"},
		{regexp.MustCompile(`^[\s-]*\w+:\s+[^\s{\["'].*:(\s|$)`), "a colon and a space start a map; put the whole value in single quotes, or each key on its own line"},
		{regexp.MustCompile(`^[\s-]*\w+:\s+[@%*&` + "`]"), "a value cannot start with this character; put it in single quotes"},
		{regexp.MustCompile(`^[\s-]*\w+(:[^\s]|\s*=)`), "write a colon and a space between a key and its value"},
	}
)

// reportSyntax reports the parser's error about text at its position, with the likeliest cure.
func (d *document) reportSyntax(text string, err error) {
	cause, line := "a second document starts here", 1
	if err != nil {
		parts := errorParts.FindStringSubmatch(err.Error())
		cause = parts[2]
		line, _ = strconv.Atoi(parts[1]) // 0 where the error names no line
		if line == 0 || linesFromZero.MatchString(cause) {
			line++
		}
	}
	at, opened := d.locateSyntax(text, cause, line)
	if strings.HasPrefix(cause, "unknown anchor") {
		d.report(at, "a leading * makes an alias, but no such anchor comes before it in this document; define the anchor, or put the value in quotes")
		return
	}
	pastEnd := len(d.rest(at)) == 0 && d.line(at.line+1) == nil
	if pastEnd && strings.Contains(cause, "node content") {
		at = position{max(at.line-1, 1), len(d.line(max(at.line-1, 1))) + 1}
	} else if pastEnd || strings.Contains(cause, "could not find expected ':'") {
		at = opened
	}
	if tab := slices.Index(d.line(at.line), '\t'); tab >= 0 && strings.Contains(cause, "tab") {
		at.column = tab + 1
	}
	d.report(at, "not valid YAML: "+cause+"; "+d.syntaxHint(cause, at))
}

// locateSyntax returns the position of a syntax error, and of the start of the value that contains it.
//
// yaml.v3's errors have no column, and their line is often that of the enclosing block, so this asks yaml.v4.
// Only v3 may read the values: v4 refuses some rules that are in use and stored, such as those with `}# comment`.
// Where the two disagree, the answer is on v3's line.
func (d *document) locateSyntax(text, cause string, line int) (at, opened position) {
	if strings.Contains(cause, "expected ','") {
		// In {where: a ? b : c}, v3 stops at the question mark. v4 reads on, but does stop at a bracket.
		text = strings.ReplaceAll(text, "?", "[")
	}
	err := decodeAll(yamlv4.NewDecoder(strings.NewReader(text)).Decode, new(yamlv4.Node), new(yamlv4.Node))
	cause = strings.Replace(cause, "hexdecimal", "hexadecimal", 1) // v4 mends this spelling
	if e, ok := errors.AsType[*yamlv4.LoadError](err); ok && e.Message == cause {
		return position{e.Mark.Line, e.Mark.Column}, position{max(e.ContextMark.Line, 1), max(e.ContextMark.Column, 1)}
	}
	written := string(d.line(line))
	at = position{line, indentOf(written) + 1}
	if sign := namelessAnchor.FindStringIndex(written); sign != nil && strings.Contains(cause, "alphabetic") {
		at.column = utf8.RuneCountInString(written[:sign[0]]) + 2
	}
	return at, at
}

func (d *document) syntaxHint(cause string, at position) string {
	switch {
	case strings.Contains(cause, "escape"), strings.Contains(cause, "hexdecimal"):
		return "inside double quotes a backslash is written twice; or use single quotes"
	case strings.Contains(cause, "end of stream"):
		return "close the quote"
	case strings.Contains(cause, "max depth"):
		return "flatten the values"
	}
	// A key without its space starts a text, which only fails at the colon on the next line.
	if before := string(d.line(at.line - 1)); strings.Contains(cause, "mapping values") && keyWithoutSpace.MatchString(before) {
		return "the line before needs a plain space after its colon"
	}
	line := string(d.line(at.line))
	for _, h := range syntaxHints {
		if h.line.MatchString(line) {
			return h.hint
		}
	}
	switch {
	case strings.Contains(cause, "document start"):
		return "check the indentation, and put a line of --- between documents"
	case strings.Contains(cause, "expected ','"), strings.Contains(cause, "node content"):
		return "check the commas and the closing bracket; inside { } or [ ], quote a value that holds any of , : ? # [ ] { }"
	}
	return "check that this line and the one before it are `key: value` or `- item`, and line up with their neighbours"
}
