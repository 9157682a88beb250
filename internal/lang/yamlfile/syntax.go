package yamlfile

import (
	"reflect"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

const (
	curlyQuotes = "“”„‘’‚"
	curlyHint   = `curly quotes do not quote; write straight ones, " or '`
	tagHint     = "YAML reads a leading ! as a tag; put the whole value in single quotes"
	spaceHint   = "the line has a no-break space; replace it with a plain one"
)

var (
	errorPrefix     = regexp.MustCompile(`^yaml: (line \d+: )?`)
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
		{regexp.MustCompile(`^[\s-]*\w+:\s+("[^"]*"|'[^']*'|\[[^\]]*\])\s*[^\s#,}]`), "the value goes on after its closing quote or bracket; put all of it in single quotes"},
		{regexp.MustCompile(`^[\s-]*\w+:\s+[^\s{\["'].*:(\s|$)`), "a colon and a space start a map; put the whole value in single quotes, or each key on its own line"},
		{regexp.MustCompile(`^[\s-]*\w+:\s+[@%*&` + "`]"), "a value cannot start with this character; put it in single quotes"},
		{regexp.MustCompile(`^[\s-]*\w+(:[^\s]|\s*=)`), "write a colon and a space between a key and its value"},
	}
)

// reportSyntax reports a syntax error at its place, with the likeliest cure.
func (d *document) reportSyntax(decoder *yaml.Decoder, err error) {
	cause := "a second document starts here"
	if err != nil {
		cause = errorPrefix.ReplaceAllString(err.Error(), "")
	}
	if strings.HasPrefix(cause, "unknown anchor") {
		d.report(parserMark(decoder, "event", "start_mark"),
			"a leading * makes an alias, but no such anchor comes before it in this document; define the anchor, or put the value in quotes")
		return
	}
	at, opened := parserMark(decoder, "parser", "problem_mark"), parserMark(decoder, "parser", "context_mark")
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

// parserMark reads a place out of the decoder. Its errors give no column, and often the line where the enclosing block begins.
func parserMark(decoder *yaml.Decoder, holder, mark string) position {
	number := func(name string) int {
		v := reflect.ValueOf(decoder)
		for _, field := range []string{"parser", holder, mark, name} {
			if v = reflect.Indirect(v); v.Kind() != reflect.Struct {
				return 1
			}
			v = v.FieldByName(field)
		}
		if !v.CanInt() {
			return 1
		}
		return int(v.Int()) + 1
	}
	return position{number("line"), number("column")}
}
