package rule

import (
	"strings"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/pattern"
)

// MessagePart is a text and then the value of an expression, which is nil in a message's last part.
type MessagePart struct {
	Text  string
	Value *cond.Expr
}

const (
	// MaxMessageBytes bounds a message, as it is written and as a record shows it.
	MaxMessageBytes  = 4 << 10
	maxMessageValues = 100
)

func (c *compiler) compileMessage(scope cond.Scope) {
	problem := func(offset int, message string) {
		c.addProblems([]pattern.Problem{{Offset: offset, Message: message}}, []string{"message"})
	}
	if len(c.Message) > MaxMessageBytes {
		c.report([]string{"message"}, "the message is over %d KiB; shorten it, and put what never changes in description", MaxMessageBytes>>10)
		return
	}
	for at := 0; at < len(c.Message); {
		text, rest, found := strings.Cut(c.Message[at:], "{{")
		if !found {
			c.Exprs.Message = append(c.Exprs.Message, MessagePart{Text: text})
			return
		}
		open, length := at+len(text), expressionLength(rest)
		switch {
		case length < 0:
			problem(open, `this {{ is not closed; add }}, or write {{"{{"}} for the braces themselves`)
			return
		case len(c.Exprs.Message) == maxMessageValues:
			c.report([]string{"message"}, "the message has over %d expressions; use fewer, and put the details in emit", maxMessageValues)
			return
		case strings.TrimSpace(rest[:length]) == "":
			problem(open, "the braces are empty; write an expression in them, as in {{key}}")
		default:
			// The padding gives a problem its offset in the whole message.
			x := c.value(strings.Repeat(" ", open+len("{{"))+rest[:length], scope, "message")
			c.Exprs.Message = append(c.Exprs.Message, MessagePart{text, x})
		}
		at = open + len("{{") + length + len("}}")
	}
}

// expressionLength returns where the }} is that ends an expression, or -1. It passes over the expression's strings and braces.
func expressionLength(text string) int {
	depth, quote := 0, byte(0)
	for i := 0; i < len(text); i++ {
		switch b := text[i]; {
		case quote != 0 && quote != '`' && b == '\\':
			i++
		case quote != 0 && b == quote:
			quote = 0
		case quote != 0:
		case b == '"' || b == '\'' || b == '`':
			quote = b
		case b == '{':
			depth++
		case b == '}' && depth > 0:
			depth--
		case strings.HasPrefix(text[i:], "}}"):
			return i
		}
	}
	if quote != 0 || depth > 0 { // the expression's own problem says more
		return strings.Index(text, "}}")
	}
	return -1
}
