package sql

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cepd/cepd/internal/text/suggest"
	"github.com/cepd/cepd/pattern"
)

// The limits of a query.
const (
	MaxBytes = 64 << 10
	// maxNesting bounds brackets, calls, subqueries and the like within one another.
	maxNesting = 64
	// maxDepth bounds an expression's tree, in which each operator of a chain such as a OR b OR c is a level.
	maxDepth = 1_000
	// maxListed bounds the columns of a level, and other lists that are searched by name.
	maxListed = 1_000
)

// parser descends through the grammar, with a method for each of its rules. After the first problem it sees only
// the end of the text, so each method returns soon with a result that is dropped.
type parser struct {
	source string
	token  token
	end    int // of the token before
	// bareAlias is the last that was written without AS, and so may be a misspelt keyword.
	bareAlias token
	// expected is what has been looked for in vain at the token.
	expected       []string
	nesting, depth int
	// terms counts the tokens, and again each time that a tree shares them.
	terms   int
	problem *pattern.Problem
}

// Parse returns the syntax tree of a query, or its first problem.
func Parse(source string) (*Query, *pattern.Problem) {
	return parseAll(source, func(p *parser) *Query {
		q := p.query()
		if p.skip(";") && p.token.kind != endToken {
			p.fail(p.token.At, "there is more after the semicolon, but a rule has one query; put each in a rule of its own")
		}
		return q
	})
}

// ParseExpr is [Parse] for an expression.
func ParseExpr(source string) (Expr, *pattern.Problem) { return parseAll(source, (*parser).expr) }

func parseAll[T any](source string, parse func(*parser) T) (none T, problem *pattern.Problem) {
	if len(source) > MaxBytes {
		return none, problemAt(0, "the query is over %d KiB; move values to a list, or split it into rules that read one another", MaxBytes>>10)
	}
	p := &parser{source: source}
	p.advance()
	tree := parse(p)
	if p.token.kind != endToken {
		p.unexpected("the end of the query")
	}
	if p.problem != nil {
		return none, p.problem
	}
	return tree, nil
}

func problemAt(at At, format string, args ...any) *pattern.Problem {
	return &pattern.Problem{Path: []string{"sql"}, Offset: int(at), Message: fmt.Sprintf(format, args...)}
}

func (p *parser) fail(at At, format string, args ...any) {
	if p.problem == nil {
		p.problem = problemAt(at, format, args...)
	}
	p.token = token{At: at, end: len(p.source)}
}

// advance returns the token that it passes.
func (p *parser) advance() token {
	passed := p.token
	p.terms++
	p.token, p.end, p.expected = scan(p.source, passed.end), passed.end, p.expected[:0]
	if p.token.kind == unclosedToken {
		p.fail(p.token.At, "this %s is never closed; add %s", p.token.text, strings.Replace(p.token.text, "/*", "*/", 1))
	}
	return passed
}

// sees reports whether some keywords or symbols, with spaces between them, come next.
func (p *parser) sees(words string) bool {
	for t := p.token; ; t = scan(p.source, t.end) {
		word, rest, more := strings.Cut(words, " ")
		if t.upper != word || !more {
			return t.upper == word
		}
		words = rest
	}
}

func (p *parser) peek() token { return scan(p.source, p.token.end) }

// skip passes some words if they come next.
func (p *parser) skip(words string) bool {
	if !p.sees(words) {
		return false
	}
	for range strings.Count(words, " ") + 1 {
		p.advance()
	}
	return true
}

// accept is skip for words that a message should offer. Their first commits to the others.
func (p *parser) accept(words string) bool {
	first, rest, _ := strings.Cut(words, " ")
	if !p.skip(first) {
		p.expected = append(p.expected, words)
		return false
	}
	if rest != "" {
		p.expect(rest)
	}
	return true
}

func (p *parser) expect(words string) {
	if !p.accept(words) {
		p.unexpected()
	}
}

// hints say what to write in place of a token that fits nowhere.
var hints = map[string]string{
	"==": "compare with =", "&&": "write AND", "!": "write NOT", "::": "write CAST(x AS TYPE)", ":": "write a nested field as a.b", "#": "a comment begins with --",
	"@": "put a name such as `@timestamp` in backticks", "‘": "use straight quotes", "’": "use straight quotes", "“": "use straight quotes",
	"ILIKE": "write LOWER(x) LIKE 'text%'", "SIMILAR": "write LIKE or REGEXP(x, 'pattern')", "RLIKE": "write REGEXP(x, 'pattern')",
}

// unexpected fails with all that could have come here.
func (p *parser) unexpected(also ...string) {
	var wanted []string
	for _, words := range append(p.expected, also...) {
		if len(words) <= 2 && !isNameRune(rune(words[0])) {
			words = strconv.Quote(words)
		}
		if !slices.Contains(wanted, words) {
			wanted = append(wanted, words)
		}
	}
	found := "the query ends"
	if p.token.kind != endToken {
		found = fmt.Sprintf("found %.40q", p.source[p.token.At:p.token.end])
	}
	hint := hints[p.token.upper]
	if meant := suggest.Nearest(p.bareAlias.upper, keywords(wanted)); meant != "" && p.bareAlias.end == p.end {
		p.fail(p.bareAlias.At, "%s is read as an alias; did you mean %s?", p.bareAlias.text, meant)
	} else if meant := suggest.Nearest(p.token.upper, keywords(wanted)); meant != "" && hint == "" && p.token.kind == wordToken && !reserved[p.token.upper] {
		hint = "did you mean " + meant + "?"
	}
	if reserved[p.token.upper] && slices.Contains(also, aName) {
		hint = "as a name, that word needs backticks"
	}
	p.fail(p.token.At, "expected %s, but %s%s", oneOf(wanted), found, when(hint != "", "; "+hint))
}

// keywords returns the first word of each choice that is in capitals.
func keywords(choices []string) (words []string) {
	for _, choice := range choices {
		if word, _, _ := strings.Cut(choice, " "); len(word) > len("AS") && 'A' <= word[0] && word[0] <= 'Z' {
			words = append(words, word)
		}
	}
	return words
}

func oneOf(words []string) string {
	last := len(words) - 1
	return when(last > 0, strings.Join(words[:last], ", ")+" or ") + words[last]
}

// refuse fails if the token is one of some words that have a message.
func (p *parser) refuse(messages map[string]string) {
	if message, refused := messages[p.token.upper]; refused {
		p.fail(p.token.At, "%s", message)
	}
}

// nest counts a level of nesting, until its result is called.
func (p *parser) nest() (leave func()) {
	p.nesting++
	if p.nesting > maxNesting {
		p.fail(p.token.At, "the query is nested over %d deep; name its inner queries with WITH, or simplify it", maxNesting)
	}
	return func() { p.nesting-- }
}

const aName = "a name"

func (p *parser) seesName() bool {
	return p.token.kind == quotedToken || p.token.kind == wordToken && !reserved[p.token.upper]
}

func (p *parser) name() Name {
	if !p.seesName() {
		p.unexpected(aName)
	}
	return p.anyName()
}

// anyName also takes a reserved word, as after a dot.
func (p *parser) anyName() Name {
	if t := p.token; t.kind != wordToken && t.kind != quotedToken || t.text == "" {
		p.unexpected(aName)
	}
	t := p.advance()
	return Name{t.At, t.text, t.kind == quotedToken}
}

func (p *parser) count() int {
	n, err := strconv.ParseInt(p.token.text, 10, 32)
	if p.token.kind != numberToken || err != nil {
		p.unexpected("a whole number of up to nine digits")
	}
	p.advance()
	return int(n)
}

// list reads items with commas between.
func list[T any](p *parser, item func() T) []T {
	items := []T{item()}
	for p.accept(",") {
		items = append(items, item())
	}
	return items
}

// shortList is list for items that are compared with one another.
func shortList[T any](p *parser, item func() T) []T {
	at, items := p.token.At, list(p, item)
	if len(items) > maxListed {
		p.fail(at, "the list has over %d entries; use fewer", maxListed)
	}
	return items
}

func bracketed[T any](p *parser, inside func() T) T {
	p.expect("(")
	result := inside()
	p.expect(")")
	return result
}
