package plan

import (
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/redact"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/sql"
)

// This file follows Config.Redact through fields, features and records. Rules read the real values, so whatever
// is worked out from a secret is one too.

// Secrets returns a function that tells what is secret in a rule's events, and among its fields and the features that it
// reads. The rule may be of an earlier plan. source is a Config.Redact, and former has further secrets of some rules, by id.
func (p *Plan) Secrets(source redact.Paths, former map[string]redact.Paths) func(*rule.Compiled) redact.Paths {
	s := secrets{p.rules, source, former, map[*rule.Compiled]redact.Paths{}}
	return func(r *rule.Compiled) redact.Paths {
		if len(source) == 0 || len(r.Exprs.Fields) == 0 && !r.ReadsRules() && former[r.ID] == nil {
			return source
		}
		return s.of(r)
	}
}

// SecretsInRecords returns what a source's redact masks in the records of r, which is one of rules.
func SecretsInRecords(r rule.Rule, rules []rule.Rule, source redact.Paths) redact.Paths {
	s := secrets{map[string]*rule.Compiled{}, source, nil, map[*rule.Compiled]redact.Paths{}}
	for _, input := range rule.WithInputs(r, rules) {
		for _, part := range rule.Checked(input).Parts() {
			s.rules[part.ID] = part
		}
	}
	return s.inRecordsOf(s.rules[r.ID])
}

type secrets struct {
	rules  map[string]*rule.Compiled
	source redact.Paths
	former map[string]redact.Paths
	known  map[*rule.Compiled]redact.Paths
}

func (s secrets) of(r *rule.Compiled) redact.Paths {
	paths, known := s.known[r]
	if known {
		return paths
	}
	paths = slices.Clone(s.former[r.ID])
	if len(r.Feeds) == 0 {
		paths = append(paths, s.source...)
	}
	for _, feed := range r.Feeds {
		if rule.OwnerOf(feed.Rule) == feed.Rule {
			paths = append(paths, s.inRecordsOf(s.rules[feed.Rule])...)
		} else {
			paths = append(paths, s.inRowsOf(r.Before())...)
		}
	}
	for _, use := range r.Features {
		paths = append(paths, s.inFeature(use.Name)...)
	}
	for _, field := range r.Exprs.Fields {
		if reveals(field.Value, paths) {
			paths = append(paths, cond.ComputedName(field.Name))
		}
	}
	slices.Sort(paths)
	s.known[r] = slices.Compact(paths)
	return s.known[r]
}

// reveals is false for tests and counts of secrets, which records show.
func reveals(x *cond.Expr, paths redact.Paths) bool {
	return !x.IsTest() && !x.IsCount() && paths.ReadBy(x)
}

func (s secrets) inFeature(id string) (paths redact.Paths) {
	feature := s.rules[id]
	if feature == nil {
		return redact.Paths{cond.FeatureName(id)}
	}
	for i, secret := range feature.SecretValues(s.of(feature)) {
		if secret {
			paths = append(paths, cond.FeatureName(id, feature.Aggregates[i].Name))
		}
	}
	return paths
}

func (s secrets) inRecordsOf(r *rule.Compiled) (paths redact.Paths) {
	if r == nil { // it has gone with the plan of its reader
		return redact.Paths{"key", "data", "events", "message", "labels"}
	}
	own := s.of(r)
	secretKey, secretValues := slices.Contains(r.SecretKey(own), true), r.SecretResults(own)
	if secretKey {
		paths = append(paths, "key")
	}
	add := func(path string, x *cond.Expr) {
		fromMatch := secretKey && x.ReadsKey() || slices.ContainsFunc(x.Values(), func(at int) bool { return secretValues[at] })
		if reveals(x, own) || fromMatch && !x.IsTest() && !x.IsCount() {
			paths = append(paths, path)
		}
	}
	for i, x := range r.Exprs.Emit {
		add("data."+r.Outputs[i].Name, x)
	}
	for _, path := range s.inRowsOf(r) {
		paths = append(paths, strings.TrimSuffix("data."+path, "."))
	}
	for _, label := range r.Exprs.Labels {
		add("labels."+label.Name, label.Value)
	}
	for _, part := range r.Exprs.Message {
		if part.Value != nil {
			add("message", part.Value)
		}
	}
	return append(paths, inEvents(r, own)...)
}

// inRowsOf returns the secrets in the rows of a query's part. The empty path stands for all of a row.
func (s secrets) inRowsOf(r *rule.Compiled) (paths redact.Paths) {
	if r.Part == nil {
		return nil
	}
	own := s.of(r)
	secret := r.SecretResults(own)
	for i, column := range r.Part.Columns {
		c, isColumn := column.Expr.(*sql.Column)
		if !secret[i] {
			continue
		}
		if isColumn && (len(c.Path) == 0 || c.Path[0] != "_headers") {
			if within, all := own.Below(strings.Join(c.Path, ".")); !all {
				for _, path := range within {
					paths = append(paths, strings.TrimPrefix(column.Name+"."+path, "."))
				}
				continue
			}
		}
		paths = append(paths, column.Name)
	}
	return paths
}

// inEvents returns where a rule's secrets lie in the events of its records.
func inEvents(r *rule.Compiled, own redact.Paths) (paths redact.Paths) {
	const most = 256 // each rule of a chain multiplies them by its steps
	if len(r.Steps)*len(own) > most {
		return redact.Paths{"events"}
	}
	for _, path := range own {
		if strings.HasPrefix(path, "_headers.") {
			path = "_headers" // a header's name has any case, and a path has not
		}
		for _, step := range r.Steps {
			paths = append(paths, "events."+step.Name+"."+path)
		}
	}
	return paths
}
