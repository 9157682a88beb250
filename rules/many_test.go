package rules_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/lang/ruleset"
	"github.com/cepd/cepd/rules"
)

func TestDocumentsThatAreDecodedSideBySideKeepTheirOrder(t *testing.T) {
	load := func(broken func(n int) bool) (rules.Set, error) {
		files := make([]rules.File, 3)
		for n := range 300 {
			text := fmt.Sprintf("{id: r%d, pattern: [{begin: a}]}\n---\n", n)
			if broken(n) {
				text = strings.Replace(text, "]", "", 1)
			}
			files[n/100] = rules.File{Name: fmt.Sprint(n / 100), Data: append(files[n/100].Data, text...)}
		}
		return rules.ParseFiles(files, rules.Options{})
	}
	set, err := load(func(int) bool { return false })
	if err != nil || len(set.Rules) != 300 {
		t.Fatalf("got %d rules, %v", len(set.Rules), err)
	}
	for n, d := range set.Rules {
		if d.Rule.ID != fmt.Sprint("r", n) || d.File != fmt.Sprint(n/100) || d.Line != 1+2*(n%100) {
			t.Fatalf("rule %d is %s, at %s:%d", n, d.Rule.ID, d.File, d.Line)
		}
	}
	_, err = load(func(n int) bool { return n%99 == 1 })
	problems, _ := errors.AsType[rules.Problems](err)
	var places []string
	for _, p := range problems {
		places = append(places, fmt.Sprint(p.File, ":", p.Line))
	}
	if want := []string{"0:3", "1:1", "1:199", "2:197"}; !slices.Equal(places, want) {
		t.Errorf("got problems at %v, want %v", places, want)
	}
}

func TestAReviewSeesEachEditSinceTheLast(t *testing.T) {
	review, running := ruleset.Reviewer(nil), []engine.Rule{}
	for _, edit := range []struct {
		text   string
		warned []string
	}{
		{"{id: a, pattern: [{begin: e}], emit: {n: e.n}}\n---\n{id: b, from: a, pattern: [{begin: e, where: data.n > 1}]}", nil},
		{"{id: a, pattern: [{begin: e}], emit: {m: e.n}}", []string{"b"}},
		{"{id: a, pattern: [{begin: e, where: n > last(n)}], emit: {n: e.n}}", []string{"a"}},
		{"{id: a, pattern: [{begin: e}], emit: {n: e.n}}", nil},
	} {
		set, err := rules.Parse("", []byte(edit.text), rules.Options{Rules: running, Review: review})
		if err != nil {
			t.Fatal(err)
		}
		for _, d := range set.Rules {
			running = append(slices.DeleteFunc(running, func(r engine.Rule) bool { return r.ID == d.Rule.ID }), d.Rule)
		}
		_, warnings := review(running)
		if len(warnings) != len(edit.warned) || slices.ContainsFunc(edit.warned, func(id string) bool { return warnings[id] == nil }) {
			t.Errorf("after %s: got %v, want warnings for %v", edit.text, warnings, edit.warned)
		}
	}
}
