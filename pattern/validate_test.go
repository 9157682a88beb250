package pattern

import (
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	stepA  = Begin("a")
	stepsB = stepA.FollowedBy("b")
	notN   = stepA.NotFollowedBy("n")
	pairXY = Begin("x").Next("y")
)

func raw(elements ...Element) Builder { return Builder{Pattern{Elements: elements}} }

func nested(depth int) Builder {
	b := stepA
	for range depth {
		b = BeginGroup(b)
	}
	return b
}

func TestLoadErrors(t *testing.T) {
	const s = time.Second
	first := Element{Link: LinkBegin, Name: "a"}
	for name, c := range map[string]struct {
		built      Builder
		path, says string
	}{
		"no steps":             {raw(), "pattern", "no steps"},
		"empty group":          {stepA.NextGroup(raw()), "pattern.1.next", "no steps"},
		"no begin":             {raw().Next("a"), "pattern.0.next", "starts with begin"},
		"second begin":         {stepA.step(LinkBegin, "b"), "pattern.1.begin", "only for the first"},
		"unknown link":         {stepA.step("then", "b"), "pattern.1", `unknown link "then"`},
		"no name":              {Begin(""), "pattern.0.begin", "no name"},
		"named group":          {raw(Element{Link: LinkBegin, Name: "g", Group: []Element{first}}), "pattern.0.begin", "group has no name"},
		"duplicate":            {stepA.Next("a"), "pattern.1.next", "duplicate"},
		"duplicate in a group": {stepA.NextGroup(stepA), "pattern.1.next.0.begin", "duplicate"},
		"deep groups":          {nested(MaxGroupDepth + 1), "pattern" + strings.Repeat(".0.begin", MaxGroupDepth+1), "nested"},

		"negation with a count":   {notN.Times(2).Next("b"), "pattern.1.times", "negation"},
		"optional negation":       {notN.Optional().Next("b"), "pattern.1.optional", "negation"},
		"negation with until":     {notN.Until("p").Next("b"), "pattern.1.until", "negation"},
		"greedy negation":         {notN.Greedy().Next("b"), "pattern.1.greedy", "negation"},
		"negation with gap":       {notN.Gap(s).Next("b"), "pattern.1.gap", "negation"},
		"negated group":           {stepA.group(LinkNotNext, pairXY), "pattern.1.notNext", "cannot be negated"},
		"negation after optional": {stepA.Optional().NotNext("n").Next("b"), "pattern.1.notNext", "only optional"},
		"negation after an optional group": {
			BeginGroup(pairXY).Optional().NotNext("n").Next("b"), "pattern.1.notNext", "only optional",
		},
		"endless absence":          {notN, "pattern.1.notFollowedBy", "for ever"},
		"endless absence in group": {BeginGroup(notN), "pattern.0.begin.1.notFollowedBy", "for ever"},

		"where on a group":     {BeginGroup(pairXY).Where("p"), "pattern.0.where", "group cannot"},
		"greedy group":         {BeginGroup(pairXY).Times(1, 2).Greedy(), "pattern.0.greedy", "group cannot"},
		"group takes no event": {stepA.NextGroup(Begin("x").Optional()), "pattern.1.next", "without taking"},

		"greedy combinations":   {stepA.Times(1, 3).AllowCombinations().Greedy(), "pattern.0.greedy", "contradict"},
		"greedy fixed count":    {stepA.Times(3).Greedy(), "pattern.0.greedy", "variable count"},
		"greedy single step":    {stepA.Greedy(), "pattern.0.greedy", "variable count"},
		"endless greedy":        {stepsB.OneOrMore().Greedy(), "pattern.1.greedy", "never stop"},
		"endless greedy, group": {BeginGroup(stepA.OneOrMore().Greedy()), "pattern.0.begin.0.greedy", "never stop"},

		"within on the first step":    {stepA.WithinPrevious(s), "pattern.0.within", "first element"},
		"within on the first, nested": {BeginGroup(stepA.WithinPrevious(s)), "pattern.0.begin.0.within", "first element"},
		"within on an inner negation": {notN.WithinPrevious(s).Next("b"), "pattern.1.within", "only a trailing"},
		"within on notNext":           {stepA.NotNext("n").WithinPrevious(s), "pattern.1.within", "only a trailing"},
		"within on two absences":      {notN.WithinPrevious(s).NotFollowedBy("m").WithinPrevious(s), "pattern.2.within", "only one"},
		"negative rule within":        {stepsB.Within(-s), "within", "longer than zero"},
		"negative step within":        {stepsB.WithinPrevious(-s), "pattern.1.within", "longer than zero"},
		"negative absence within":     {notN.WithinPrevious(-s), "pattern.1.within", "longer than zero"},
		"negative gap":                {stepA.Times(2).Gap(-s), "pattern.0.gap", "longer than zero"},

		"consecutive once":  {stepA.Consecutive(), "pattern.0.consecutive", "that repeat"},
		"combinations once": {stepA.AllowCombinations(), "pattern.0.allowCombinations", "that repeat"},
		"gap once":          {stepA.Times(1).Gap(s), "pattern.0.gap", "that repeat"},
		"until once":        {BeginGroup(pairXY).Until("p"), "pattern.0.until", "that repeat"},
		"two contiguities":  {stepA.Times(2).Consecutive().AllowCombinations(), "pattern.0.allowCombinations", "contradict"},
		"count of zero":     {stepA.Times(0, 2), "pattern.0.times", "optional: true"},
		"count backwards":   {stepA.Times(3, 2), "pattern.0.times", "below its minimum"},
		"count too large":   {stepA.TimesOrMore(1_000_001), "pattern.0.times", "over the limit"},

		"skip to no step":    {stepsB.Skip(Skip{SkipToFirst, "c"}), "skip.skipToFirst", `one of: "a", "b"`},
		"skip to a negation": {notN.Next("b").Skip(Skip{SkipToLast, "n"}), "skip.skipToLast", `one of: "a", "b"`},
		"skip with a step":   {stepsB.Skip(Skip{SkipToNext, "b"}), "skip", "only skipToFirst"},
		"unknown skip":       {stepsB.Skip(Skip{Strategy: "all"}), "skip", "unknown skip"},
	} {
		t.Run(name, func(t *testing.T) {
			problems := c.built.Pattern().Validate(DefaultLimits())
			if len(problems) != 1 || !strings.HasPrefix(problems[0].Error(), c.path+": ") || !strings.Contains(problems[0].Message, c.says) {
				t.Errorf("got %v, want one problem at %s that says %q", problems, c.path, c.says)
			}
		})
	}
}

func TestNearMissesOfLoadErrorsAreValid(t *testing.T) {
	const s = time.Second
	greedy := stepsB.OneOrMore().Greedy()
	for name, built := range map[string]Builder{
		"absence with its own within":    notN.WithinPrevious(s),
		"absence with the rule's within": notN.Within(s),
		"two absences, one within":       notN.WithinPrevious(s).NotFollowedBy("m").Within(s),
		"trailing notNext":               stepA.NotNext("n"),
		"negation before an optional":    notN.FollowedBy("b").Optional(),
		"negation after an optional":     stepsB.Optional().NotNext("n").Next("c"),
		"negation ends an inner group":   BeginGroup(notN).Next("b"),
		"only optional steps":            stepA.Optional().Next("b").Optional(),
		"greedy, then a step":            greedy.Next("c"),
		"greedy with a maximum":          greedy.Times(1, 5),
		"greedy with until":              greedy.Until("p"),
		"greedy and consecutive":         greedy.Consecutive(),
		"greedy with gap":                greedy.Gap(s),
		"greedy with the rule's within":  greedy.Within(s),
		"greedy, then an absence":        greedy.NotFollowedBy("n").WithinPrevious(s),
		"within in a repeating group":    BeginGroup(stepA.WithinPrevious(s)).Times(2),
		"skip to a step in a group":      stepA.NextGroup(pairXY).Skip(Skip{SkipToLast, "y"}),
		"the largest count":              stepA.Times(1_000_000),
		"the deepest groups":             nested(MaxGroupDepth),
	} {
		t.Run(name, func(t *testing.T) {
			if problems := built.Pattern().Validate(DefaultLimits()); len(problems) > 0 {
				t.Error(problems)
			}
		})
	}
}

func TestTheStepLimitCountsNegationsAndStepsInGroups(t *testing.T) {
	p := notN.NextGroup(pairXY).Pattern()
	if problems := p.Validate(Limits{Steps: 4, Count: 1}); len(problems) > 0 {
		t.Errorf("at the limit: %v", problems)
	}
	if problems := p.Validate(Limits{Steps: 3, Count: 1}); len(problems) != 1 || !strings.Contains(problems[0].Message, "4 steps") {
		t.Errorf("over the limit: %v", problems)
	}
}

func TestEveryProblemIsReportedAtOnce(t *testing.T) {
	var paths []string
	for _, p := range stepA.Consecutive().Next("a").Times(0).Skip(Skip{SkipToLast, "z"}).Pattern().Validate(DefaultLimits()) {
		paths = append(paths, strings.Join(p.Path, "."))
	}
	if want := []string{"pattern.0.consecutive", "pattern.1.next", "pattern.1.times", "skip.skipToLast"}; !slices.Equal(paths, want) {
		t.Errorf("got %v, want %v", paths, want)
	}
}
