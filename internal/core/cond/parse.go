package cond

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/parser/lexer"

	"github.com/cepd/cepd/pattern"
)

const (
	maxSource = 64 << 10
	maxNodes  = 10_000
	maxDepth  = 1_000
)

// parsed is a source and its syntax tree. expr gives locations in runes, and offset converts them to bytes.
type parsed struct {
	source  string
	offsets []int // the byte offset of each rune, and of the end
	tokens  []lexer.Token
	root    ast.Node

	// The locations at which forParser has replaced a token.
	distinct map[int]bool
	unsigned map[int]uint64
}

func (s *parsed) offset(at int) int { return s.offsets[min(max(at, 0), len(s.offsets)-1)] }

// problemAt returns a load error at a byte offset of the source. The caller of this package fills in its Path.
func problemAt(offset int, message string) *pattern.Problem {
	return &pattern.Problem{Offset: offset, Message: message}
}

func lex(source string) (*parsed, *pattern.Problem) {
	switch {
	case strings.TrimSpace(source) == "":
		return nil, problemAt(0, "the expression is empty")
	case len(source) > maxSource:
		return nil, problemAt(0, fmt.Sprintf(
			"the expression is longer than %d KiB; put long sets of values in a list", maxSource>>10))
	case !utf8.ValidString(source):
		return nil, problemAt(0, "the expression is not valid UTF-8")
	}
	s := &parsed{source: source, distinct: map[int]bool{}, unsigned: map[int]uint64{}}
	for offset := range source {
		s.offsets = append(s.offsets, offset)
	}
	s.offsets = append(s.offsets, len(source))

	tokens, err := lexer.Lex(file.NewSource(source))
	s.tokens = tokens
	if err != nil {
		if at := strings.IndexAny(source, "“”‘’„"); at >= 0 {
			return nil, problemAt(at, `curly quotes do not make a string; write straight ones, as in "text"`)
		}
		return nil, s.problem(err)
	}
	for i, token := range s.tokens {
		if digits := token.Value; token.Is(lexer.Number) && len(digits) > 1 && digits[0] == '0' && strings.Trim(digits, "0123456789") == "" {
			return nil, problemAt(s.offset(token.From), s.leadingZero(i))
		}
	}
	return s, nil
}

func parse(source string) (*parsed, *pattern.Problem) {
	s, problem := lex(source)
	if problem != nil {
		return nil, problem
	}
	tree, err := parser.ParseWithConfig(s.forParser(), &conf.Config{MaxNodes: maxNodes})
	if err != nil {
		return nil, s.problem(err)
	}
	s.root = tree.Node
	return s, nil
}

// forParser returns the source with stand-ins for what expr's grammar lacks: distinct becomes count, which also takes a
// predicate, and an integer beyond int64 becomes 0. The stand-ins have the same length, so no location changes.
func (s *parsed) forParser() string {
	text := []rune(s.source)
	for i, token := range s.tokens {
		switch {
		case token.Is(lexer.Identifier, "distinct") && s.token(i+1).Is(lexer.Bracket, "(") &&
			!s.token(i-1).Is(lexer.Operator, ".", "?."):
			s.distinct[token.From] = true
			copy(text[token.From:], []rune("count   "))
		case token.Is(lexer.Number) && !s.isMapKey(i):
			if n, ok := parseUnsigned(token.Value); ok && n > math.MaxInt64 {
				s.unsigned[token.From] = n
				copy(text[token.From:], []rune(strings.Repeat("0", len(token.Value))))
			}
		}
	}
	return string(text)
}

func (s *parsed) isMapKey(i int) bool {
	before := s.token(i - 1)
	return s.token(i+1).Is(lexer.Operator, ":") && (before.Is(lexer.Bracket, "{") || before.Is(lexer.Operator, ","))
}

func parseUnsigned(text string) (uint64, bool) {
	text = strings.ReplaceAll(text, "_", "")
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		n, err = strconv.ParseUint(text, 0, 64)
	}
	return n, err == nil
}

func (s *parsed) token(i int) lexer.Token {
	if i < 0 || i >= len(s.tokens) {
		return lexer.Token{Kind: lexer.EOF}
	}
	return s.tokens[i]
}

// SplitCall returns the name of the call that source consists of, and the
// text of each argument. It does not look inside the arguments.
func SplitCall(source string) (name string, args []string, problem *pattern.Problem) {
	s, problem := lex(source)
	if problem != nil {
		return "", nil, problem
	}
	if !s.token(0).Is(lexer.Identifier) || !s.token(1).Is(lexer.Bracket, "(") {
		return "", nil, problemAt(0, "expected a call, such as count() or sum(amount)")
	}
	depth, first := 0, 2 // first is the token that starts the argument
	for i := 2; !s.token(i).Is(lexer.EOF); i++ {
		token := s.token(i)
		last := depth == 0 && token.Is(lexer.Bracket, ")")
		switch {
		case last || depth == 0 && token.Is(lexer.Operator, ","):
			if i > first {
				args = append(args, source[s.offset(s.token(first).From):s.offset(s.token(i-1).To)])
			} else if !last {
				return "", nil, problemAt(s.offset(token.From), "an argument is missing before the comma")
			}
			first = i + 1
		case token.Is(lexer.Bracket, "(", "[", "{"):
			depth++
		case token.Is(lexer.Bracket):
			depth--
		}
		if next := s.token(i + 1); last && !next.Is(lexer.EOF) {
			return "", nil, problemAt(s.offset(next.From), "expected one call and nothing after it")
		} else if last {
			return s.token(0).Value, args, nil
		}
	}
	return "", nil, problemAt(len(source), "a closing bracket is missing")
}
