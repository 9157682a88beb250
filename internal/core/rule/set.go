package rule

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/sql"
	"github.com/cepd/cepd/internal/text/suggest"
	"github.com/cepd/cepd/pattern"
)

// This file finds the problems that only a whole set of rules shows.

// maxChain bounds how many rules can read one another in a row.
const maxChain = 32

// CheckSet returns, by id, the problems of rules that read others: inputs that do not exist or do not fit, and cycles.
func CheckSet(rules []Rule) map[string][]pattern.Problem {
	readers := make([]*Compiled, len(rules))
	for i, r := range rules {
		readers[i] = Reader(r)
	}
	return CheckCompiled(readers)
}

// CheckCompiled is [CheckSet] for rules that have been compiled.
func CheckCompiled(rules []*Compiled) map[string][]pattern.Problem {
	if !slices.ContainsFunc(rules, (*Compiled).ReadsRules) {
		return nil
	}
	s := ruleSet{byID: map[string]*Compiled{}, problems: map[string][]pattern.Problem{}, lengths: map[string]int{}}
	for _, r := range rules {
		s.byID[r.ID] = r
	}
	for _, r := range rules {
		for i, feed := range r.OuterFeeds() {
			s.report(r, r.AtFeed(i, s.checkFeed(r, feed)))
		}
		s.checkTimes(r)
		for _, use := range r.AllFeatures() {
			s.report(r, pattern.Problem{Path: use.Path, Offset: use.Offset, Message: s.checkFeature(r, use)})
		}
		for _, use := range r.viaFields {
			if input := s.byID[use.Name]; input != nil && input.Feature != nil {
				s.report(r, pattern.Problem{Path: use.Path, Offset: use.Offset, Message: checkAggregate(input, use.Aggregate)})
			}
		}
		s.chainLength(r, nil)
	}
	return s.problems
}

type ruleSet struct {
	byID     map[string]*Compiled
	problems map[string][]pattern.Problem
	lengths  map[string]int // see chainLength
	guesses  int
}

// report adds a problem, unless it has no message.
func (s *ruleSet) report(r *Compiled, p pattern.Problem) {
	if p.Message != "" {
		s.problems[r.ID] = append(s.problems[r.ID], p)
	}
}

func (s *ruleSet) checkFeed(r *Compiled, feed Feed) (problem string) {
	switch input := s.byID[feed.Rule]; {
	case input == nil && r.Query != nil:
		hint := cmp.Or(s.guessID(feed.Rule, false), guess(feed.Rule, []string{sql.DefaultSource, r.Source}))
		return fmt.Sprintf("there is no source or rule %.64q%s; files, and the rule's own source, are called events", feed.Rule, hint)
	case input == nil:
		return fmt.Sprintf("there is no rule %.64q%s", feed.Rule, s.guessID(feed.Rule, false))
	case input.Feature != nil:
		return fmt.Sprintf("%s is a feature, which makes no records; read it in a condition, as in feature(%[1]q).NAME", input.ID)
	case feed.Kind != "match" && input.SQL != "":
		return fmt.Sprintf("%s is a query, which has only matches; write %[1]s", input.ID)
	case feed.Kind == "timeout" && input.Window != nil:
		return fmt.Sprintf("%s is a window rule, which has no timeouts; write %[1]s for its matches", input.ID)
	case feed.Kind == "timeout" && input.AlertOnTimeout:
		return fmt.Sprintf("%s has alertOn: timeout, so its timeouts are its matches; write %[1]s", input.ID)
	case feed.Kind == "timeout" && input.NoTimeouts:
		return fmt.Sprintf("%s has timeouts: false, so there are none to read; remove that, and write report: false to publish none of its records", input.ID)
	case feed.Kind == "resolved" && input.Resolve == "":
		return fmt.Sprintf("%s has no resolve, so it makes no resolved records; add one to it", input.ID)
	default:
		return checkSource(r, input)
	}
}

// checkTimes checks what a query takes for the time of another rule's records.
func (s *ruleSet) checkTimes(r *Compiled) {
	if r.Query == nil || !r.Query.ReadsRule || s.byID[FeedOf(r.Query.Table.Text).Rule] == nil {
		return
	}
	input, times := s.byID[FeedOf(r.Query.Table.Text).Rule], []string{"_time"}
	if query := QueryOf(input.Given); query != nil {
		times = append(times, query.RowTimes...)
	}
	for _, c := range r.Query.Times {
		if name := c.Path[len(c.Path)-1]; !slices.Contains(times, name) && !slices.Equal(c.Path, []string{"time"}) {
			s.report(r, pattern.Problem{Path: sqlPath, Offset: c.Offset(), Message: fmt.Sprintf(
				"the records of %s come in the order of their time, and %.64s is not that; write %s", input.ID, name, strings.Join(times, " or "))})
		}
	}
}

func (s *ruleSet) checkFeature(r *Compiled, use FeatureUse) (problem string) {
	input := s.byID[use.Name]
	if input == nil {
		return fmt.Sprintf("there is no feature %.64q%s; a feature is a rule with feature: {over: 30d} and aggregate", use.Name, s.guessID(use.Name, true))
	}
	key, unknown := strings.Join(input.Key, ", "), checkAggregate(input, use.Aggregate)
	switch {
	case input.Feature == nil:
		return fmt.Sprintf("%s is no feature; read its records with from: [%[1]s], in a feature if you want to look them up", input.ID)
	case unknown != "":
		return unknown
	case use.Key == nil && slices.ContainsFunc(input.Key, func(part string) bool { _, each := withoutEach(part); return each }):
		return fmt.Sprintf("the key of feature %s is %s, which gives an event several; say which to read, as in feature(%[1]q, KEY)", input.ID, key)
	case use.Key != nil && len(input.Key) == 0:
		return fmt.Sprintf("feature %s has no key; write feature(%[1]q)", input.ID)
	case use.Key != nil && len(use.Key) != len(input.Key) && !use.KeyMayBeList,
		use.Key != nil && len(input.Key) > 1 && len(use.Key) == 1 && slices.Contains(input.Key, use.Key[0]):
		return fmt.Sprintf("the key of feature %s is [%s], and this one differs in length; give as many parts, as in feature(%[1]q, [%[2]s])", input.ID, key)
	}
	return checkSource(r, input)
}

// checkAggregate passes the empty name, which stands for all.
func checkAggregate(feature *Compiled, name string) (problem string) {
	var names []string
	for _, a := range feature.Aggregates {
		names = append(names, a.Name)
	}
	if name == "" || slices.Contains(names, name) {
		return ""
	}
	hint := guess(name, names)
	return fmt.Sprintf("feature %s has no aggregate %.64q%s; it has %s", feature.ID, name, hint, strings.Join(names, ", "))
}

func checkSource(r, input *Compiled) (problem string) {
	if r.Source != "" && input.Source != "" && r.Source != input.Source {
		return fmt.Sprintf("%s reads the source %s, and this rule %s; a rule and its inputs belong to one source", input.ID, input.Source, r.Source)
	}
	return ""
}

// guessID gives up after a few, since each guess takes time for every rule.
func (s *ruleSet) guessID(id string, onlyFeatures bool) string {
	const most = 20
	s.guesses++
	if s.guesses > most {
		return ""
	}
	return guess(id, slices.DeleteFunc(slices.Collect(maps.Keys(s.byID)), func(id string) bool { return onlyFeatures && s.byID[id].Feature == nil }))
}

func guess(name string, known []string) string {
	slices.Sort(known)
	if nearest := suggest.Nearest(name, known); nearest != "" {
		return " (did you mean " + nearest + "?)"
	}
	return ""
}

// chainLength returns how many rules the longest chain has that ends at r, and reports cycles. readers has led to r.
func (s *ruleSet) chainLength(r *Compiled, readers []string) int {
	if length, done := s.lengths[r.ID]; done {
		return length
	}
	readers, length := append(readers, r.ID), 1
	for _, id := range r.Inputs() {
		if at := slices.Index(readers, id); at >= 0 {
			cycle := strings.Join(slices.Concat([]string{r.ID}, readers[at:]), " → ")
			s.report(r, r.placeOf(id, "rules cannot read each other in a cycle: "+cycle+"; remove one of these reads"))
		} else if input := s.byID[id]; input != nil {
			before := s.chainLength(input, readers)
			if before == maxChain {
				s.report(r, r.placeOf(id, fmt.Sprintf("over %d rules read one another in a row; shorten the chain", maxChain)))
			}
			length = max(length, before+1)
		}
	}
	s.lengths[r.ID] = length
	return length
}

// placeOf returns a problem at the first mention of an input.
func (r *Compiled) placeOf(input, message string) pattern.Problem {
	if at := slices.IndexFunc(r.OuterFeeds(), func(feed Feed) bool { return feed.Rule == input }); at >= 0 {
		return r.AtFeed(at, message)
	}
	uses := r.AllFeatures()
	use := uses[slices.IndexFunc(uses, func(use FeatureUse) bool { return use.Name == input })]
	return pattern.Problem{Path: use.Path, Offset: use.Offset, Message: message}
}

func (c *compiler) compileFrom() {
	for i, from := range c.From {
		feed := FeedOf(from)
		switch {
		case !validName(feed.Rule) || from != feed.Rule && feed.Kind != "timeout" && feed.Kind != "resolved":
			c.problems = append(c.problems, c.AtFeed(i, "write a rule's id for its matches, or ID.timeout or ID.resolved"))
		case slices.Contains(c.Feeds, feed):
			c.problems = append(c.problems, c.AtFeed(i, from+" is named twice; remove one"))
		}
		c.Feeds = append(c.Feeds, feed)
	}
}
