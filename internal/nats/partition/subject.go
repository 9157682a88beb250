package partition

import (
	"errors"
	"fmt"
	"strings"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
)

// Tokens finds the tokens that events must have in their subjects. Use one for each goroutine.
type Tokens struct {
	text    string
	by      *cond.Expr
	scanner *event.Scanner
	env     cond.Env
}

// NewTokens returns the Tokens of a partitioned source.
func NewTokens(p config.Partitions) (*Tokens, error) {
	by, problems := cond.NewCompiler(event.NewSchema()).Compile(p.By, cond.Scope{})
	if len(problems) > 0 {
		return nil, errors.New(problems[0].Message)
	}
	return &Tokens{text: p.By, by: by, scanner: event.NewScanner(by.Fields(), event.DefaultMaxDepth)}, nil
}

// Of returns an event's token. Its errors do not show the value, which may be a secret.
func (t *Tokens) Of(data []byte) (token string, err error) {
	t.env.Event, err = t.scanner.Scan(data)
	if err != nil {
		return "", err
	}
	token, found, _ := t.by.Key(&t.env)
	switch {
	case !found || token == "":
		return "", fmt.Errorf("it has no %s", t.text)
	case strings.Contains(token, "."):
		return "", fmt.Errorf("its %s has a dot, which a token of a subject cannot", t.text)
	}
	return strings.Clone(token), nil
}
