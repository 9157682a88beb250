package partition

import (
	"errors"
	"fmt"
	"strings"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/plan"
)

// Tokens finds the tokens that events must have in their subjects. Use one for each goroutine.
type Tokens struct {
	text   string
	by     *cond.Expr
	reader *plan.Reader
	env    cond.Env
}

// NewTokens returns the Tokens of a partitioned source.
func NewTokens(p config.Partitions, in plan.Input) (*Tokens, error) {
	by, problems := cond.NewCompiler(event.NewSchema()).Compile(p.By, cond.Scope{})
	if len(problems) > 0 {
		return nil, errors.New(problems[0].Message)
	}
	return &Tokens{text: p.By, by: by, reader: plan.NewReader(in, event.NewScanner(by.Fields(), event.DefaultMaxDepth))}, nil
}

// Of returns the token of a message's first event. Its errors do not show the value, which may be a secret.
func (t *Tokens) Of(data []byte) (token string, err error) {
	t.env.Event, err = t.reader.Read(&t.reader.Split(nil, plan.Message{Data: data})[0])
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
