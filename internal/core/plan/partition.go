package plan

import (
	"fmt"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/subject"
	"github.com/cepd/cepd/pattern"
)

// Partition says that the engine gets only one part of a source, which is split by a token of the subject.
// The zero value means that it gets all.
type Partition struct {
	// By is an expression. An event is invalid unless the token of its subject equals the expression's text.
	By string
	// Token counts from 1.
	Token int
	// Index keeps the ids of records that no message caused apart from those of other partitions.
	Index int
	// Count is how many partitions there are. Only a rule with ExpectedKeys needs it: the engine expects the members
	// that NATS's partition() transform gives to Index, by their FNV-1a hash modulo Count.
	Count int
}

// InPartition reports whether the events with a text of p.By come to this partition.
func InPartition(p Partition, by string) bool {
	return subject.Partition(by, p.Count) == p.Index || p.Count == 0
}

// Validate returns every problem with the settings. A problem's Path is by or token.
func (p Partition) Validate() []pattern.Problem {
	_, problems := p.compile(cond.NewChecker())
	return problems
}

func (p Partition) compile(compiler *cond.Compiler) (*cond.Expr, []pattern.Problem) {
	if p == (Partition{}) {
		return nil, nil
	}
	by, problems := rule.CompileBy(p.By, compiler, "partitions cannot go by a list or a lookup table")
	if p.Token < 1 {
		problems = append(problems, pattern.Problem{Path: []string{"token"}, Message: "say which token of the subject carries it, counting from 1"})
	}
	return by, problems
}

// checkToken returns an error if the subject that env's event came on belongs to another partition.
func (p Partition) checkToken(by *cond.Expr, env *cond.Env, name string) error {
	if text, ok, _ := by.Key(env); ok && text == subject.Token(name, p.Token) {
		return nil
	}
	return fmt.Errorf("wrong subject: the source is partitioned, so token %d of an event's subject must be its %s", p.Token, p.By)
}
