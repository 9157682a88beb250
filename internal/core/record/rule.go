package record

import (
	"maps"
	"slices"
	"strconv"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/redact"
	"github.com/cepd/cepd/internal/core/rule"
)

// Rule is one version of a rule, as its results refer to it. It has the parts of its records that never change, already encoded.
type Rule struct {
	*rule.Compiled
	// Alerts is shared by all versions of the rule.
	Alerts *Alerts
	// Secrets are what is redacted of its events, its fields and the features that it reads.
	Secrets redact.Paths
	// SecretKey and SecretValues say which parts of the key, and which of the operator's values, would show a redacted field.
	SecretKey, SecretValues []bool
	secretResults           []bool

	header       string   // the fields rule and version
	labels       string   // the field labels, if there are any
	allLabels    []label  // by name; labels has only those with a fixed value
	steps, emits []string // the names as JSON
}

func newRule(c *rule.Compiled, alerts *Alerts, secrets redact.Paths) *Rule {
	r := &Rule{Compiled: c, Alerts: alerts}
	r.header = `,"rule":` + quote(r.Given.ID) + `,"version":` + strconv.Itoa(r.ShownVersion())
	if len(r.Labels) > 0 {
		labels := []byte(`,"labels":{`)
		for _, name := range slices.Sorted(maps.Keys(r.Labels)) {
			labels = append(labels, quote(name)+":"+quote(r.Labels[name])+","...)
		}
		r.labels = string(closeWith(labels, '}'))
	}
	if len(r.Exprs.Labels) > 0 {
		r.allLabels = labelsOf(c)
	}
	for _, step := range r.Steps {
		r.steps = append(r.steps, quote(step.Name))
	}
	for _, output := range r.Outputs {
		r.emits = append(r.emits, quote(output.Name))
	}
	for _, column := range r.Columns {
		r.emits = append(r.emits, quote(column.Name))
	}
	r.setSecrets(secrets)
	return r
}

// setSecrets works out which parts of the rule's records must be masked.
func (r *Rule) setSecrets(secrets redact.Paths) {
	r.Secrets, r.SecretKey, r.SecretValues = secrets, r.Compiled.SecretKey(secrets), r.Compiled.SecretValues(secrets)
	r.secretResults = r.SecretResults(secrets)
}

// masksAllOf reports whether the rule's readers still mask what an earlier version did of an alert's key and labels.
func (r *Rule) masksAllOf(earlier *Rule) bool {
	return len(earlier.Secrets) == 0 ||
		slices.Equal(r.Secrets, earlier.Secrets) && slices.Equal(r.SecretKey, earlier.SecretKey) && maps.Equal(r.LabelsFrom, earlier.LabelsFrom)
}

// HidesField reports whether a value that some version of the rule has attached to an event must be masked.
func (r *Rule) HidesField(f *event.Computed) bool {
	if len(r.Secrets) == 0 {
		return false
	}
	current := slices.ContainsFunc(r.Fields, func(field rule.Output) bool { return field.Name == f.Name })
	return f.Secret || !current || r.Secrets.Touch(cond.ComputedName(f.Name))
}

// ShownVersion returns the version that records show.
func (r *Rule) ShownVersion() int { return max(1, r.Version) }

func quote(text string) string { return string(event.AppendString(nil, text)) }
