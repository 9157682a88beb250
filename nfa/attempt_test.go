package nfa_test

import (
	"slices"
	"testing"

	"github.com/cepd/cepd/nfa"
	"github.com/cepd/cepd/pattern"
)

// keeper is a host that keeps its matches as they are given.
type keeper struct {
	*host
	matches []*nfa.Attempt[event]
}

func (k *keeper) Match(match *nfa.Attempt[event], _, _ int64) { k.matches = append(k.matches, match) }

func matchesOf(t *testing.T, b pattern.Builder, kinds string) []*nfa.Attempt[event] {
	k := &keeper{host: newHost(t, scenario{pattern: b.Pattern()})}
	k.machine = nfa.NewMachine[event](k)
	for i := range len(kinds) {
		k.offer(event{kind: kinds[i], time: int64(i), arrival: uint64(i)}, true)
	}
	return k.matches
}

// The matches share their prefixes, and are read only after the longest has been built.
func TestAttemptLookUps(t *testing.T) {
	const kinds, stepKinds = "saaabbabaabbbbaab", "sabz"
	group := begin("a").OneOrMore().Consecutive().Next("b").Where("b").OneOrMore().Consecutive()
	matches := matchesOf(t, begin("s").NextGroup(group).OneOrMore().Consecutive().Next("z").Where("z").Optional(), kinds)
	if len(matches) != 8 {
		t.Fatalf("got %d matches, want one for each of the 8 b", len(matches))
	}
	for _, match := range matches {
		prefix := event{kind: '-'}
		want := []taken{{Event: prefix}}
		for i := range match.Last().arrival + 1 {
			want = append(want, taken{Step: slices.Index([]byte(stepKinds), kinds[i]), Event: event{kind: kinds[i], time: int64(i), arrival: i}})
		}
		if got := match.AppendTaken([]taken{{Event: prefix}}); !slices.Equal(got, want) {
			t.Errorf("AppendTaken = %v, want %v", got, want)
		}
		for step := range len(stepKinds) {
			checkStep(t, match, step, want[1:])
		}
	}
}

func checkStep(t *testing.T, a *nfa.Attempt[event], step int, all []taken) {
	t.Helper()
	want := []event{{kind: '-'}}
	for _, took := range all {
		if took.Step == step {
			want = append(want, took.Event)
		}
	}
	if got := a.AppendEvents([]event{want[0]}, step); !slices.Equal(got, want) {
		t.Errorf("%v: AppendEvents(%d) = %v, want %v", all, step, got, want)
	}
	if got := a.Len(step); got != len(want)-1 {
		t.Fatalf("%v: Len(%d) = %d, want %d", all, step, got, len(want)-1)
	}
	for i, e := range want[1:] {
		if got := a.At(step, i); got != e {
			t.Errorf("%v: At(%d, %d) = %v, want %v", all, step, i, got, e)
		}
	}
}

func TestNilAttemptHasNoEvents(t *testing.T) {
	var a *nfa.Attempt[event]
	checkStep(t, a, 0, nil)
	if got := a.AppendTaken(nil); len(got) != 0 {
		t.Errorf("AppendTaken = %v, want none", got)
	}
}
