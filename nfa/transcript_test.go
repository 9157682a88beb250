package nfa_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/nfa"
	"github.com/cepd/cepd/pattern"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the transcripts in testdata")

func begin(name string) pattern.Builder { return pattern.Begin(name).Where(name) }

// transcripts pair a pattern with a script. In a script, a@3 offers an a at second 3, and trim=2 keeps two attempts.
var transcripts = []struct {
	name    string
	pattern pattern.Builder
	script  string
}{
	{
		"links", begin("a").Next("b").Where("b").FollowedBy("c").Where("c").FollowedByAny("d").Where("d").Within(20 * time.Second),
		"a@1 x@2 a@3 b@4 x@5 c@6 c@7 d@8 d@9",
	},
	{
		"combinations", begin("a").FollowedBy("b").Where("b").Times(2, 3).AllowCombinations().Next("c").Where("c"),
		"a@1 b@2 b@3 b@4 c@5",
	},
	{
		"optional", begin("a").FollowedBy("b").Where("b").Optional().Next("c").Where("c").Within(10 * time.Second),
		"a@1 c@2 b@3 c@4 a@5 x@6 c@7",
	},
	{
		"negations", begin("a").NotNext("x").Where("x").NotFollowedBy("y").Where("yz").FollowedBy("b").Where("bz"),
		"a@1 x@2 b@3 a@4 c@5 x@6 b@7 a@8 y@9 b@10 a@11 z@12",
	},
	{
		"negation-after-repeat", begin("a").Times(2, 3).NotNext("x").Where("x").FollowedBy("b").Where("b"),
		"a@1 x@2 a@3 x@4 a@5 b@6",
	},
	{
		"absence", begin("a").NotFollowedBy("b").Where("b").WithinPrevious(10 * time.Second).Within(5 * time.Second),
		"a@1 b@10 a@20 b@30",
	},
	{
		"trailing-not-next", begin("a").NotNext("b").Where("b").Within(5 * time.Second),
		"a@1 b@2 a@3 x@4 a@5",
	},
	{
		"greedy-then-step", begin("a").Times(1, 3).Greedy().FollowedBy("b").Where("ab"),
		"a@1 a@2 a@3 a@4 b@5",
	},
	{
		"greedy-last", begin("a").TimesOrMore(2).Greedy().Gap(3 * time.Second).Skip(pattern.Skip{Strategy: pattern.SkipPastLastEvent}),
		"a@1 a@2 a@4 a@7 a@20 a@21",
	},
	{
		"until", begin("a").FollowedBy("b").Where("by").OneOrMore().Until("xy").FollowedBy("c").Where("c"),
		"a@1 x@2 b@3 x@4 b@5 c@6 a@7 y@8 b@9 c@10",
	},
	{
		"group", pattern.BeginGroup(begin("a").NotFollowedBy("x").Where("x").FollowedBy("b").Where("b")).Times(2).Consecutive().
			Within(10 * time.Second),
		"a@1 b@2 a@3 c@4 b@5 a@6 x@7 b@8",
	},
	{
		"nested-counts", pattern.BeginGroup(begin("a").Times(1, 2)).Times(2),
		"a@1 a@2 a@3 a@4 a@5",
	},
	{
		"deadlines", begin("a").FollowedBy("b").Where("b").Times(2).WithinPrevious(5 * time.Second).Gap(2 * time.Second).
			FollowedBy("c").Where("c").Within(10 * time.Second),
		"a@0 b@5 a@10 b@14 b@16 a@20 b@24 b@25 c@30 a@40 b@44 b@45 c@49",
	},
	{
		"skip-to-last", begin("a").Times(3).Skip(pattern.Skip{Strategy: pattern.SkipToLast, Step: "a"}),
		"a@1 a@2 a@3 a@4 a@5 a@6",
	},
	{
		"held-until-deadline", youngerFirst,
		"a@1 a@2 c@3 x@20",
	},
	{
		"trim", youngerFirst,
		"a@1 a@2 c@3 a@4 a@5 trim=9 trim=4 trim=3 trim=1 trim=0 a@6",
	},
	{
		"million", begin("a").FollowedBy("b").Where("b").Times(1_000_000).Within(10 * time.Second),
		"a@1 b@2 b@3",
	},
}

// youngerFirst lets an attempt finish while an older one is open.
var youngerFirst = begin("a").FollowedBy("b").Where("b").Optional().Next("c").Where("c").
	Within(10 * time.Second).Skip(pattern.Skip{Strategy: pattern.SkipToNext})

func TestTranscripts(t *testing.T) {
	for _, c := range transcripts {
		t.Run(c.name, func(t *testing.T) {
			got := transcribe(t, newHost(t, scenario{pattern: c.pattern.Pattern()}), c.script)
			path := filepath.Join("testdata", c.name+".txt")
			if *rewrite {
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			if got != string(want) {
				t.Errorf("%s differs; if this is right, run with -rewrite:\n%s", path, got)
			}
		})
	}
}

// transcribe returns the program, then what each event, deadline and trim gave.
func transcribe(t *testing.T, h *host, script string) string {
	var text strings.Builder
	fmt.Fprintln(&text, h.program)
	log := func(what string) {
		fmt.Fprintf(&text, "%s: %d open, %d held\n%s", what, h.state.Attempts(), h.state.Held(), h.describe(h.results))
		h.results = nil
	}
	passDeadlines := func(upTo int64) {
		for due := h.state.Deadline(); due <= upTo; due = h.state.Deadline() {
			h.machine.Expire(h.program, &h.state)
			log(fmt.Sprint("deadline ", time.Duration(due)))
		}
	}
	for _, word := range strings.Fields(script) {
		number, err := strconv.Atoi(word[strings.IndexAny(word, "@=")+1:])
		if err != nil {
			t.Fatal(err)
		}
		if strings.HasPrefix(word, "trim=") {
			log(fmt.Sprintf("trim to %d ends %d", number, h.machine.Trim(h.program, &h.state, number)))
			continue
		}
		e := event{kind: word[0], time: int64(number) * int64(time.Second), arrival: h.event.arrival + 1}
		passDeadlines(e.time)
		h.offer(e, true)
		log(fmt.Sprint(e, " at ", time.Duration(e.time)))
	}
	passDeadlines(nfa.Never - 1)
	h.end()
	log("end")
	return text.String()
}
