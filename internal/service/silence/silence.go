// Package silence stores the silences, and says which of them fit a record. Start with [Store].
// What a silence does to the records that it fits is up to the sinks.
package silence

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/internal/text/quantity"
)

const (
	longest = 365 * 24 * time.Hour
	// maxBytes bounds one silence, as JSON.
	maxBytes = 8 << 10
)

// Target is what a silence looks at in a record or an alert.
type Target struct {
	Rule   string
	Key    []string
	Labels map[string]string
}

// Silence is a stored silence, which may have ended.
type Silence struct {
	model.Silence
	// KeyParts is nil for a silence of any key.
	KeyParts []string `json:"-"`
}

// Fits ignores the time. No silence fits a record that no rule made.
func (s Silence) Fits(t Target) bool {
	if t.Rule == "" || s.Rule != "" && s.Rule != t.Rule || s.KeyParts != nil && !slices.Equal(s.KeyParts, t.Key) {
		return false
	}
	for name, wanted := range s.Labels {
		if value, has := t.Labels[name]; !has || value != wanted {
			return false
		}
	}
	return true
}

// InForce reports whether a time lies within the silence.
func (s Silence) InForce(at time.Time) bool { return !at.Before(s.Start) && at.Before(s.End) }

var ruleID = regexp.MustCompile(`^[\w-]+$`)

// newSilence returns a silence that starts now, or a refusal.
func newSilence(r model.SilenceRequest, now time.Time) (Silence, error) {
	s := Silence{Silence: model.Silence{ID: strings.ToLower(rand.Text()[:16]), Rule: r.Rule, Labels: r.Labels, Comment: r.Comment, Start: now}}
	if !slices.Contains([]string{"", "null", `""`}, string(bytes.TrimSpace(r.Key))) {
		s.Key, s.KeyParts = r.Key, model.KeyParts(r.Key)
	}
	length, err := quantity.Duration(r.For)
	s.End = now.Add(length)
	encoded, _ := json.Marshal(s) // a key that is no JSON has no parts
	_, unnamed := s.Labels[""]
	switch {
	case s.Key != nil && s.KeyParts == nil:
		return s, model.BadRequest("key must be a text, or a list of texts for a key of several parts")
	case s.Rule == "" && s.Key == nil && len(s.Labels) == 0:
		return s, model.BadRequest("give at least one of rule, key and labels; a silence of everything would hide too much")
	case len(s.Rule) > 64 || s.Rule != "" && !ruleID.MatchString(s.Rule):
		return s, model.BadRequest("rule must be a rule's id: up to 64 letters, digits, _ and -")
	case unnamed:
		return s, model.BadRequest("a label needs a name")
	case r.For == "":
		return s, model.BadRequest("for is missing; say how long the silence lasts, as in 2h")
	case err != nil:
		return s, model.BadRequest("for: %v", err)
	case length == 0 || length > longest:
		return s, model.BadRequest("for must be above 0s and at most %s", quantity.Spell(longest))
	case len(encoded) > maxBytes:
		return s, model.BadRequest("the silence is over %d bytes; shorten its comment", maxBytes)
	}
	return s, nil
}
