package cond

import "testing"

func TestReadsOnlyLast(t *testing.T) {
	scope := Scope{Steps: []Step{{Name: "s"}, {Name: "a", List: true}}}
	for source, want := range map[string]bool{
		"v > a[-1].v": true, "len(a) == 0 || v > last(a).v": true, "a[-1] == nil || _time > a[-1]._time": true, "len(a) >= 1": true,
		"v > 1": false, "v > a[0].v": false, "v > a[-2].v": false, "len(a) < 2": false, "len(a) == 1": false, "v > a[-1].v + s.v": false,
		"v > s.v": false, "sum(a, .v) > a[-1].v": false, "a[-1].v > len(a)": false,
	} {
		x, problems := NewChecker().Compile(source, scope)
		if len(problems) > 0 {
			t.Fatal(source, problems)
		}
		if x.ReadsOnlyLast(1) != want {
			t.Errorf("%s: got %v", source, !want)
		}
	}
}
