package cond

import (
	"github.com/expr-lang/expr/parser/lexer"

	"github.com/cepd/cepd/pattern"
)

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
