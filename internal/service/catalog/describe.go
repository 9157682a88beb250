package catalog

import "github.com/cepd/cepd/internal/service/model"

// Rules describes every rule, ordered by id.
func (c *Catalog) Rules() (described []model.Rule) {
	state := c.State()
	readers := state.readers()
	for _, rule := range state.Rules() {
		described = append(described, c.describeRule(rule, readers[rule.ID]))
	}
	return described
}

// Rule describes one rule.
func (c *Catalog) Rule(id string) (model.Rule, error) {
	state := c.State()
	rule, err := state.Rule(id)
	if err != nil {
		return model.Rule{}, err
	}
	return c.describeRule(rule, state.readers()[id]), nil
}

// Versions returns a rule's history, newest first.
func (c *Catalog) Versions(id string) (versions []model.RuleVersion, err error) {
	rule, err := c.State().Rule(id)
	if err != nil {
		return nil, err
	}
	for _, v := range rule.Versions {
		versions = append(versions, model.RuleVersion{Version: v.Number, Time: v.Time, By: v.By, Text: v.Text})
	}
	return versions, nil
}

// Lists describes every list, ordered by name.
func (c *Catalog) Lists() (described []model.List) {
	for _, list := range c.State().Lists() {
		described = append(described, c.describeList(list))
	}
	return described
}

// List describes one list, and returns its values as JSON.
func (c *Catalog) List(name string) (model.List, string, error) {
	list, err := c.State().List(name)
	if err != nil {
		return model.List{}, "", err
	}
	return c.describeList(list), list.Values.JSON(), nil
}

func (c *Catalog) describeRule(r *Rule, readers []string) model.Rule {
	rule := model.Rule{
		ID: r.ID, Description: r.parsed.Description, Labels: r.parsed.Labels, Source: r.Source,
		Version: r.Version(), Paused: r.Paused, Shadow: r.parsed.Shadow, ETag: r.ETag(), Text: r.Text(),
		Feature: r.parsed.Feature != nil, Unreported: r.parsed.NoReport, Inputs: r.inputs, Readers: readers,
		Warnings: r.Warnings, Problems: r.Problems,
	}
	rule.Owner, rule.File = c.owner(r.File)
	return rule
}

func (c *Catalog) describeList(l *List) model.List {
	list := model.List{Name: l.Values.Name(), Table: l.Values.IsTable(), Size: l.Values.Len(), ETag: l.ETag}
	list.Owner, list.File = c.owner(l.File)
	return list
}

func (c *Catalog) owner(file string) (owner, owningFile string) {
	if c.settings.ownedByFile(file) {
		return "file", file
	}
	return "api", ""
}
