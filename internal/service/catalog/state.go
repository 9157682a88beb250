package catalog

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/service/audit"
	"github.com/cepd/cepd/rules"
)

// State is the catalog at one moment. Neither it nor anything that it returns may be changed.
type State struct {
	rules map[string]*Rule
	lists map[string]*List
	// lastVersions has the highest version of each id that has ever had a rule. Record ids hash the version, so none may repeat.
	lastVersions map[string]int
	// origin names the export that was last imported.
	origin string
	// files has the fingerprints of the rule files that have been in force in a cluster, newest first.
	files []string
	// loss is set from a repair that may have lost changes until the next change that a user makes.
	loss *loss
	// trail has the changes that led here.
	trail audit.Trail
	// checked is the set that the transaction checked, kept so that it is not built twice. It is nil for a state read from NATS.
	checked *rules.Set
}

// Rule is a rule with its owner and its history.
type Rule struct {
	ID     string `json:"id"`
	Source string `json:"source"`
	// File is the file that the rule comes from. It is empty for a rule of the API.
	File   string `json:"file,omitempty"`
	Paused bool   `json:"paused,omitempty"`
	// Versions is never empty. The current version is first.
	Versions []Version `json:"versions"`

	// Warnings and Problems have positions in the current text.
	Warnings []rules.Problem `json:"-"`
	// Problems say why a stored rule does not run: the configuration has changed since it, or a rule that it reads, was stored.
	Problems rules.Problems `json:"-"`
	// parsed is the rule that the text defines, without Version and Paused.
	parsed        engine.Rule
	compiledBytes int
	// inputs are the ids of the rules that it reads.
	inputs []string
	// lists returns the names of the lists that it reads. It is nil if the rule has never loaded.
	lists func() []string
	// found is what the last review of all rules found. Problems and Warnings include it.
	found findings
}

// Version is a text in a rule's history. After an edit of only comments, layout or tests, it has the Number of the one before.
type Version struct {
	Number int       `json:"number"`
	Time   time.Time `json:"time"`
	By     string    `json:"by,omitempty"`
	Text   string    `json:"text"`
}

// List is a list or a lookup table, with its owner.
type List struct {
	Values *engine.List
	// File is the file that the list comes from. It is empty for a list of the API.
	File string
	// ETag changes with the values.
	ETag string
}

func newList(values *engine.List, file string) *List {
	return &List{Values: values, File: file, ETag: `"` + digest([]byte(values.JSON())) + `"`}
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return fmt.Sprintf("%x", sum[:12])
}

// Version returns the current version's number.
func (r *Rule) Version() int { return r.Versions[0].Number }

// Text returns the rule as its author wrote it.
func (r *Rule) Text() string { return r.Versions[0].Text }

// ETag changes with the text. A pause does not change it, so that pausing does not fail an edit that is under way.
func (r *Rule) ETag() string { return fmt.Sprintf(`"%d-%.12s"`, r.Version(), digest([]byte(r.Text()))) }

// loadsAlone reports whether the rule has no problems but with other rules.
func (r *Rule) loadsAlone() bool { return r.Problems == nil || r.found.problems != nil }

// EngineRule returns the rule as an engine takes it. It is of no use while the rule has Problems.
func (r *Rule) EngineRule() engine.Rule {
	rule := r.parsed
	rule.Version, rule.Paused = r.Version(), r.Paused
	return rule
}

func emptyState() *State {
	return &State{rules: map[string]*Rule{}, lists: map[string]*List{}, lastVersions: map[string]int{}}
}

// clone shares the rules and lists, which are replaced and never changed.
func (s *State) clone() *State {
	return &State{
		rules: maps.Clone(s.rules), lists: maps.Clone(s.lists), lastVersions: maps.Clone(s.lastVersions),
		origin: s.origin, files: s.files, loss: s.loss, trail: s.trail,
	}
}

// SameRules reports whether a state that has come of another differs from it only in its audit trail.
func (s *State) SameRules(other *State) bool {
	return s == other || maps.Equal(s.rules, other.rules) && maps.Equal(s.lists, other.lists) && maps.Equal(s.lastVersions, other.lastVersions)
}

// Rule returns the rule with an id, or a 404 refusal.
func (s *State) Rule(id string) (*Rule, error) {
	if rule := s.rules[id]; rule != nil {
		return rule, nil
	}
	return nil, refuse(http.StatusNotFound, "there is no rule %.64q", id)
}

// List returns the list with a name, or a 404 refusal.
func (s *State) List(name string) (*List, error) {
	if list := s.lists[name]; list != nil {
		return list, nil
	}
	return nil, refuse(http.StatusNotFound, "there is no list %.64q", name)
}

// Rules returns every rule, by id.
func (s *State) Rules() []*Rule { return inOrder(s.rules) }

// Lists returns every list, by name.
func (s *State) Lists() []*List { return inOrder(s.lists) }

func inOrder[T any](byName map[string]T) []T {
	values := make([]T, 0, len(byName))
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		values = append(values, byName[name])
	}
	return values
}

// Set returns what engines are to run: the lists, and the rules that load, with their versions and pauses.
func (s *State) Set() rules.Set {
	if s.checked != nil {
		return *s.checked
	}
	set := rules.Set{Rules: make([]rules.Definition, 0, len(s.rules))}
	for _, rule := range s.Rules() {
		if rule.Problems == nil {
			set.Rules = append(set.Rules, rules.Definition{Rule: rule.EngineRule(), File: rule.File, Text: rule.Text()})
		}
	}
	for _, list := range s.Lists() {
		set.Lists = append(set.Lists, rules.ListDefinition{List: list.Values, File: list.File})
	}
	return set
}

// ListValues returns the values of every list, by name.
func (s *State) ListValues() []*engine.List {
	values := make([]*engine.List, 0, len(s.lists))
	for _, list := range s.Lists() {
		values = append(values, list.Values)
	}
	return values
}
