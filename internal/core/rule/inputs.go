package rule

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/pattern"
)

// This file says which other rules a rule reads, through from or as features. Those are its inputs.

// Feed is the records of one kind of one rule.
type Feed struct {
	Rule string
	// Kind is match, timeout or resolved.
	Kind string
}

// FeatureUse is a mention of a feature in one of a rule's expressions.
type FeatureUse struct {
	cond.FeatureUse
	// Path leads to the expression in a rule file.
	Path []string
}

// FeedOf reads an item of Rule.From.
func FeedOf(from string) Feed {
	if id, kind, found := strings.Cut(from, "."); found {
		return Feed{id, kind}
	}
	return Feed{from, "match"}
}

// ReadsRules reports whether the rule has inputs.
func (r *Compiled) ReadsRules() bool { return len(r.From) > 0 || len(r.Features) > 0 }

// Inputs returns the ids of the rule's inputs, sorted.
func (r *Compiled) Inputs() (ids []string) {
	for _, feed := range r.OuterFeeds() {
		ids = append(ids, feed.Rule)
	}
	for _, use := range r.AllFeatures() {
		ids = append(ids, use.Name)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// OuterFeeds are the Feeds of the rule's first part.
func (r *Compiled) OuterFeeds() []Feed { return r.Parts()[0].Feeds }

// AllFeatures returns the Features of all of the rule's parts.
func (r *Compiled) AllFeatures() (uses []FeatureUse) {
	for _, part := range r.Parts() {
		uses = append(uses, part.Features...)
	}
	return uses
}

// AtFeed returns a problem at the place where one of OuterFeeds is named.
func (r *Compiled) AtFeed(index int, message string) pattern.Problem {
	if r.Query != nil {
		return pattern.Problem{Path: sqlPath, Offset: r.Query.Table.Offset(), Message: message}
	}
	return pattern.Problem{Path: []string{"from", strconv.Itoa(index)}, Message: message}
}

// LongestWait returns how long after its last event the rule can still give a record of a feed, as far as its time limits say.
func (r *Compiled) LongestWait(feed Feed) time.Duration {
	switch {
	case r.Part != nil && r.Part.Over: // a frame's row comes at its own time
		return 0
	case r.Part != nil:
		return r.Part.Memory()
	case feed.Kind == "resolved":
		return sum(Memory(r.Rule), r.AlertTimeout)
	default:
		return Memory(r.Rule)
	}
}

// InputAt returns the id of the input that is named at the place of a problem, or "".
func (r *Compiled) InputAt(p pattern.Problem) string {
	for i, feed := range r.OuterFeeds() {
		if at := r.AtFeed(i, ""); slices.Equal(p.Path, at.Path) && p.Offset == at.Offset {
			return feed.Rule
		}
	}
	for _, use := range r.AllFeatures() {
		if slices.Equal(p.Path, use.Path) && p.Offset == use.Offset {
			return use.Name
		}
	}
	return ""
}

// Inputs returns the ids of the rules that r reads, through From or as features, sorted.
func Inputs(r Rule) []string { return Reader(r).Inputs() }

// Reader returns a rule that cannot run, but says what it reads of others. Most rules need no compiling for that.
func Reader(r Rule) *Compiled {
	if len(FromOf(r)) == 0 && !namesFeature(r) {
		return &Compiled{Rule: r, Given: r}
	}
	return Checked(r)
}

// Checked returns a rule that cannot run, but has its expressions.
func Checked(r Rule) *Compiled {
	const most = 1 << 10 // the rule's own problems are found elsewhere, under the real limits
	limits := pattern.DefaultLimits()
	limits.Steps = max(limits.Steps, most)
	c, _ := Compile(r, cond.NewChecker(), limits)
	return c
}

func namesFeature(r Rule) bool {
	sources := slices.Concat(r.Key, []string{r.Filter, r.Resolve, strings.ToLower(r.SQL)})
	for _, output := range slices.Concat(r.Fields, r.Aggregates) {
		sources = append(sources, output.Expression)
	}
	for elements := slices.Clone(r.Pattern.Elements); len(elements) > 0; elements = append(elements[1:], elements[0].Group...) {
		sources = append(append(sources, elements[0].Where, elements[0].Until), elements[0].Key...)
	}
	return slices.ContainsFunc(sources, func(source string) bool { return strings.Contains(source, "feature") })
}

// WithInputs returns r, and after it those of all that it reads, directly or through others.
func WithInputs(r Rule, all []Rule) []Rule {
	found, seen := []Rule{r}, map[string]bool{r.ID: true}
	for i := 0; i < len(found); i++ {
		for _, id := range Inputs(found[i]) {
			if at := slices.IndexFunc(all, func(other Rule) bool { return other.ID == id }); at >= 0 && !seen[id] {
				found, seen[id] = append(found, all[at]), true
			}
		}
	}
	return found
}
