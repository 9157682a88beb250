package rule

import (
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/redact"
	"github.com/cepd/cepd/internal/core/sql"
)

// SecretKey says which parts of the rule's keys would show one of its secrets.
func (r *Compiled) SecretKey(secrets redact.Paths) []bool {
	secret := make([]bool, r.KeyParts)
	for _, key := range r.Exprs.Keys {
		for i, part := range key.Parts {
			secret[i] = secret[i] || secrets.ReadBy(part)
		}
	}
	return secret
}

// SecretValues says the same of the values that its operator works out.
func (r *Compiled) SecretValues(secrets redact.Paths) (secret []bool) {
	for _, input := range r.ValueInputs {
		secret = append(secret, input != nil && secrets.ReadBy(input))
	}
	return secret
}

// SecretResults says the same of the values that its matches carry. Those of a query are its Columns, and then the time.
func (r *Compiled) SecretResults(secrets redact.Paths) (secret []bool) {
	if r.Part == nil {
		return r.SecretValues(secrets)
	}
	for _, column := range r.Columns {
		secret = append(secret, len(secrets) > 0 && reveals(r.Part.Inline(column.Expr), secrets))
	}
	return append(secret, false)
}

// SecretsUnderStar returns the secrets among the fields that a query's * shows. If all is set, it may show nothing.
func (r *Compiled) SecretsUnderStar(secrets redact.Paths) (paths redact.Paths, all bool) {
	if r.Part == nil || r.Part.Column("") == nil {
		return nil, false
	}
	return secrets.Below(strings.Join(r.Part.Column("").(*sql.Column).Path, "."))
}

// reveals is false for tests and counts of secrets, as in other rules.
func reveals(x sql.Expr, secrets redact.Paths) bool {
	switch x := x.(type) {
	case *sql.Column:
		path := x.Path
		if len(path) > 0 && path[0] == "_headers" { // a header's name has any case
			path = path[:1]
		}
		return secrets.Touch(strings.Join(path, "."))
	case *sql.Operation:
		if x.IsTest() {
			return false
		}
	case *sql.Call:
		if x.Name == "COUNT" {
			return false
		}
		if x.Name == "FEATURE" {
			name, ok := x.Args[0].(*sql.Literal)
			return !ok || secrets.Touch(cond.FeatureName(name.Value.Text))
		}
	}
	return slices.ContainsFunc(sql.Operands(x), func(operand sql.Expr) bool { return reveals(operand, secrets) })
}
