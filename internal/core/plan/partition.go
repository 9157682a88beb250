package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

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

// Check returns why a rule would see only part of the events that it needs.
func (p Partition) Check(r rule.Rule) (problems []pattern.Problem) {
	if p.By == "" {
		return nil
	}
	const advice = "add it, or give the rule a source without partitions"
	if PartInKey(p, r) < 0 {
		problems = append(problems, pattern.Problem{Path: []string{"key"}, Message: fmt.Sprintf(
			"the source is partitioned by %s, so a rule whose key leaves that out would see only part of its events; %s", p.By, advice)})
	} else if len(r.Suppress.By) > 0 && PartInSuppressBy(p, r) < 0 {
		problems = append(problems, pattern.Problem{Path: []string{"suppress", "by"}, Message: fmt.Sprintf(
			"the source is partitioned by %s, so a suppression that leaves that out would see only part of its matches; %s", p.By, advice)})
	}
	return problems
}

// PartInKey returns which part of a rule's key is p.By, or -1.
func PartInKey(p Partition, r rule.Rule) int {
	return slices.IndexFunc(r.Key, func(part string) bool { return rule.SameExpression(part, p.By) })
}

// PartInSuppressBy returns which part of a rule's suppress.by is p.By, read from the key or from a step, or -1.
func PartInSuppressBy(p Partition, r rule.Rule) int {
	forms := []string{"key"}
	if len(r.Key) > 1 || r.KeyIsList {
		forms[0] = "key[" + strconv.Itoa(PartInKey(p, r)) + "]"
	}
	for elements := slices.Clone(r.Pattern.Elements); len(elements) > 0; elements = append(elements[1:], elements[0].Group...) {
		if step := elements[0].Name; step != "" {
			forms = append(forms, step+"."+p.By, step+"[0]."+p.By, step+"[-1]."+p.By)
		}
	}
	return slices.IndexFunc(r.Suppress.By, func(part string) bool {
		return slices.Contains(forms, strings.Join(strings.Fields(part), ""))
	})
}

// checkToken returns an error if the subject that env's event came on belongs to another partition.
func (p Partition) checkToken(by *cond.Expr, env *cond.Env, name string) error {
	if text, ok, _ := by.Key(env); ok && text == subject.Token(name, p.Token) {
		return nil
	}
	return fmt.Errorf("wrong subject: the source is partitioned, so token %d of an event's subject must be its %s", p.Token, p.By)
}
