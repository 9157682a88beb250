package record

import (
	"maps"
	"slices"
	"strconv"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/redact"
	"github.com/cepd/cepd/internal/core/rule"
)

// Rule is one version of a rule, as its results refer to it. It has the parts of its records that never change, already encoded.
type Rule struct {
	*rule.Compiled
	// Alerts is shared by all versions of the rule.
	Alerts *Alerts
	// SecretKey and SecretValues say which parts of the key, and which values of a match, would show a redacted field.
	SecretKey, SecretValues []bool

	header       string   // the fields rule and version
	labels       string   // the field labels, if there are any
	steps, emits []string // the names as JSON
}

func newRule(c *rule.Compiled, alerts *Alerts, secrets redact.Paths) *Rule {
	r := &Rule{Compiled: c, Alerts: alerts}
	r.header = `,"rule":` + quote(r.ID) + `,"version":` + strconv.Itoa(r.ShownVersion())
	if len(r.Labels) > 0 {
		labels := []byte(`,"labels":{`)
		for _, name := range slices.Sorted(maps.Keys(r.Labels)) {
			labels = append(labels, quote(name)+":"+quote(r.Labels[name])+","...)
		}
		r.labels = string(closeWith(labels, '}'))
	}
	for _, step := range r.Steps {
		r.steps = append(r.steps, quote(step.Name))
	}
	for _, output := range r.Outputs {
		r.emits = append(r.emits, quote(output.Name))
	}
	r.Redact(secrets)
	return r
}

// Redact works out which parts of the rule's records must be masked. No result of the rule may be waiting to be encoded.
func (r *Rule) Redact(secrets redact.Paths) {
	r.SecretKey, r.SecretValues = nil, nil
	for _, part := range r.Exprs.Key {
		r.SecretKey = append(r.SecretKey, secrets.ReadBy(part))
	}
	for _, input := range r.ValueInputs {
		r.SecretValues = append(r.SecretValues, input != nil && secrets.ReadBy(input))
	}
}

// ShownVersion returns the version that records show.
func (r *Rule) ShownVersion() int { return max(1, r.Version) }

func quote(text string) string { return string(event.AppendString(nil, text)) }
