package pattern

import (
	"reflect"
	"testing"
	"time"
)

func TestBuilderWritesPlainData(t *testing.T) {
	a := Element{Link: LinkBegin, Name: "a"}
	inner, group := Begin("x"), []Element{{Link: LinkBegin, Name: "x"}}
	for name, c := range map[string]struct {
		built Builder
		last  Element
	}{
		"Begin":              {Begin("a"), a},
		"Next":               {Begin("a").Next("b"), Element{Link: LinkNext, Name: "b"}},
		"FollowedBy":         {Begin("a").FollowedBy("b"), Element{Link: LinkFollowedBy, Name: "b"}},
		"FollowedByAny":      {Begin("a").FollowedByAny("b"), Element{Link: LinkFollowedByAny, Name: "b"}},
		"NotNext":            {Begin("a").NotNext("b"), Element{Link: LinkNotNext, Name: "b"}},
		"NotFollowedBy":      {Begin("a").NotFollowedBy("b"), Element{Link: LinkNotFollowedBy, Name: "b"}},
		"BeginGroup":         {BeginGroup(inner), Element{Link: LinkBegin, Group: group}},
		"NextGroup":          {Begin("a").NextGroup(inner), Element{Link: LinkNext, Group: group}},
		"FollowedByGroup":    {Begin("a").FollowedByGroup(inner), Element{Link: LinkFollowedBy, Group: group}},
		"FollowedByAnyGroup": {Begin("a").FollowedByAnyGroup(inner), Element{Link: LinkFollowedByAny, Group: group}},
	} {
		t.Run(name, func(t *testing.T) {
			elements := c.built.Pattern().Elements
			if got := elements[len(elements)-1]; !reflect.DeepEqual(got, c.last) {
				t.Errorf("got %+v, want %+v", got, c.last)
			}
		})
	}
}

func TestModifiersChangeOnlyTheLastElement(t *testing.T) {
	b := Begin("a").Next("b")
	for name, c := range map[string]struct {
		built Builder
		want  Element
	}{
		"Where":             {b.Where("p"), Element{Where: "p"}},
		"Where twice":       {b.Where("p || q").Where("r"), Element{Where: "(p || q) && (r)"}},
		"Or":                {b.Where("p").Or("q").Where("r"), Element{Where: "((p) || (q)) && (r)"}},
		"Until twice":       {b.Until("p").Until("q"), Element{Until: "(p) || (q)"}},
		"Times":             {b.Times(3), Element{Times: &Count{3, 3}}},
		"Times range":       {b.Times(2, 4), Element{Times: &Count{2, 4}}},
		"OneOrMore":         {b.OneOrMore(), Element{Times: &Count{1, Unbounded}}},
		"TimesOrMore":       {b.TimesOrMore(2), Element{Times: &Count{2, Unbounded}}},
		"Optional":          {b.Optional(), Element{Optional: true}},
		"Consecutive":       {b.Consecutive(), Element{Consecutive: true}},
		"AllowCombinations": {b.AllowCombinations(), Element{AllowCombinations: true}},
		"Greedy":            {b.Greedy(), Element{Greedy: true}},
		"Gap":               {b.Gap(time.Second), Element{Gap: time.Second}},
		"WithinPrevious":    {b.WithinPrevious(time.Second), Element{Within: time.Second}},
	} {
		t.Run(name, func(t *testing.T) {
			c.want.Link, c.want.Name = LinkNext, "b"
			want := Pattern{Elements: []Element{{Link: LinkBegin, Name: "a"}, c.want}}
			if got := c.built.Pattern(); !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v, want %+v", got, want)
			}
		})
	}
}

func TestWithinAndSkipApplyToTheWholePattern(t *testing.T) {
	skip := Skip{Strategy: SkipToLast, Step: "b"}
	got := Begin("a").Within(time.Minute).Skip(skip).Next("b").Pattern()
	want := Pattern{Elements: Begin("a").Next("b").Pattern().Elements, Within: time.Minute, Skip: skip}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAPrefixCanBeReused(t *testing.T) {
	build := func() Builder { return Begin("a").Next("b").Next("c") } // three elements leave spare capacity
	prefix := build()
	left := prefix.Next("left")
	prefix.Next("right")
	prefix.Where("changed")
	prefix.Pattern().Elements[0].Name = "changed"
	if !reflect.DeepEqual(prefix, build()) || !reflect.DeepEqual(left, build().Next("left")) {
		t.Errorf("the prefix is %+v and its extension %+v", prefix, left)
	}
}

func TestCallsThatNoPatternCanHoldPanic(t *testing.T) {
	for name, call := range map[string]func(){
		"three counts":    func() { Begin("a").Times(1, 2, 3) },
		"Within in group": func() { BeginGroup(Begin("a").Within(time.Second)) },
		"Skip in group":   func() { BeginGroup(Begin("a").Skip(Skip{Strategy: SkipToNext})) },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if recover() == nil {
					t.Error("the call was accepted")
				}
			}()
			call()
		})
	}
}
