package host

import (
	"fmt"
	"slices"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/lang/ruleset"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/output"
	"github.com/cepd/cepd/internal/nats/source"
	"github.com/cepd/cepd/pattern"
	"github.com/cepd/cepd/rules"
)

// RuleOptions is c.RuleOptions for a service, where a source can also read the records of another from NATS.
func RuleOptions(c config.Config) rules.Options {
	options := c.RuleOptions()
	review := ruleset.Reviewer(options.Partitions)
	options.Review = func(all []engine.Rule) (problems, warnings map[string][]pattern.Problem) {
		problems, warnings = review(all)
		if len(problems) > 0 {
			return problems, warnings
		}
		for _, s := range c.Sources {
			if source.ReadsRecords(s) {
				warnOfRedactedKeys(c, s, all, warnings)
			}
		}
		return problems, warnings
	}
	return options
}

// warnOfRedactedKeys warns of the rules of a source of records whose key is hidden in those records.
func warnOfRedactedKeys(c config.Config, reader config.Source, all []engine.Rule, warnings map[string][]pattern.Problem) {
	var hidden []ruleset.Hidden
	for _, s := range c.Sources {
		for _, r := range all {
			subjects := []string{output.RecordSubject("*", r.ID)}
			isRead := len(reader.Subjects) == 0 || slices.ContainsFunc(reader.Subjects, func(filter string) bool { return connection.Overlaps(subjects, filter) })
			if len(s.Redact) > 0 && r.Source == s.Name && r.Feature == nil && !r.NoReport && isRead {
				hidden = append(hidden, ruleset.Hidden{Rule: r.ID, Paths: plan.SecretsInRecords(r, all, s.Redact)})
			}
		}
	}
	for _, r := range all {
		if r.Source != reader.Name || len(rule.FromOf(r)) > 0 || hidden == nil {
			continue
		}
		if producer, path := ruleset.HiddenKey(r, hidden); producer != "" {
			warnings[r.ID] = append(warnings[r.ID], pattern.Problem{Path: path, Message: fmt.Sprintf(
				"this key is redacted in the published records of %s, so the rule sees them all as one; write `from: %[1]s` in place of source, to get the real ones",
				producer)})
		}
	}
}
