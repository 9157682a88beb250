package audit

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/internal/service/model"
)

func change(n int, action string, bytes int) model.Change {
	return model.Change{Time: time.Unix(int64(n), 0).UTC(), By: fmt.Sprint("by", n%3), Action: action, Target: fmt.Sprint(n % 5), Version: n, Diff: strings.Repeat("x", bytes)}
}

func with(t testing.TB, trail Trail, changes ...model.Change) Trail {
	t.Helper()
	trail, err := trail.With(changes...)
	if err != nil || !trail.Valid() {
		t.Fatalf("the trail is not valid: %v", err)
	}
	return trail
}

func TestPagesHaveWhatAPlainListHas(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var trail Trail
	var all []model.Change
	for n := range 400 {
		all = append(all, change(n, []string{"rule.edit", "rule.pause", "entry.add", "silence.add"}[random.IntN(4)], random.IntN(300)))
		trail = with(t, trail, all[n])
	}
	if lacking, err := trail.Lacking(append(all[300:400:400], change(400, "rule.edit", 0))); err != nil || len(lacking) != 1 {
		t.Errorf("%d changes are lacking: %v", len(lacking), err)
	}
	slices.Reverse(all)
	for _, q := range []model.AuditQuery{{Limit: 400}, {Limit: 37}, {Limit: 20, Kind: "rule"}, {Limit: 9, Action: "rule.pause"}, {Limit: 5, By: "by1", Target: "2"}} {
		want := slices.DeleteFunc(slices.Clone(all), func(c model.Change) bool { return !picks(q, c) || !strings.HasPrefix(c.Action, q.Kind) })
		var got []model.Change
		for more := true; more; {
			page, err := trail.Page(q)
			if err != nil || len(page.Changes) == 0 || !page.Since.IsZero() {
				t.Fatalf("%+v: %+v, %v", q, page, err)
			}
			got, more = append(got, page.Changes...), page.Next != ""
			q.After, _ = strconv.ParseUint(page.Next, 10, 64)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%+v: got %d changes, want %d", q, len(got), len(want))
		}
	}
}

func TestAFloodDropsOnlyItsOwnKindAndSaysSo(t *testing.T) {
	const size, count = fullBytes, keptBytes/fullBytes + 10
	trail := with(t, nil, change(0, "rule.edit", 0))
	for n := 1; n <= count; n++ {
		trail = with(t, trail, change(n, "entry.add", size))
	}
	page, err := trail.Page(model.AuditQuery{Limit: 1000})
	if err != nil || len(page.Changes) != keptBytes/size+1 || page.Changes[len(page.Changes)-1].Action != "rule.edit" || page.Since.Unix() != 10 {
		t.Errorf("%d changes are kept, since %v: %v", len(page.Changes), page.Since, err)
	}
	if lacking, err := trail.Lacking([]model.Change{change(10, "entry.add", 0), change(11, "entry.add", 0)}); err != nil || len(lacking) > 0 {
		t.Errorf("a dropped change would come back: %v", err)
	}
	if page, _ := trail.Page(model.AuditQuery{Kind: "rule", Limit: 1}); !page.Since.IsZero() {
		t.Errorf("rules are said to be kept since %v", page.Since)
	}
}

// BenchmarkFullTrail has 200,000 entries, which is more than is kept.
func BenchmarkFullTrail(b *testing.B) {
	var trail Trail
	for n := range 200_000 {
		trail = with(b, trail, change(n, "entry.add", 20))
	}
	b.Run("add", func(b *testing.B) {
		for next := trail; b.Loop(); {
			next = with(b, next, change(0, "entry.add", 20))
		}
	})
	for name, q := range map[string]model.AuditQuery{"page": {Limit: 100}, "search": {Limit: 100, Target: "none"}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := trail.Page(q); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
