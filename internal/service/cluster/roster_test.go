package cluster

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/cepd/cepd/internal/config"
)

// settle lets members act one at a time, in any order, and returns how often a unit was given up.
func settle(r *Roster, units []string, random *rand.Rand) (released int) {
	for before := (map[string]string)(nil); before == nil || !maps.Equal(before, r.Units); {
		before = maps.Clone(r.Units)
		nodes := r.Nodes()
		for _, i := range random.Perm(len(nodes)) {
			if surplus := r.surplus(nodes[i], len(units)); len(surplus) > 0 {
				delete(r.Units, surplus[random.IntN(len(surplus))])
				released++
			}
			r.take(nodes[i], units, nil)
		}
	}
	return released
}

func TestSharesAreEvenAfterTheFewestMoves(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		units := make([]string, 1+random.IntN(20))
		for i := range units {
			units[i] = fmt.Sprint("u", i)
		}
		r := Roster{Members: map[string]Member{}, Units: map[string]string{}}
		for round := range 20 {
			mustMove := 0
			if nodes := r.Nodes(); len(nodes) > 1 && random.IntN(3) == 0 {
				r.remove(nodes[random.IntN(len(nodes))])
			} else {
				r.Members[fmt.Sprint(random.IntN(100), "-", round)] = Member{}
				if len(nodes) > 0 {
					mustMove = len(units) / len(r.Members)
				}
			}
			released := settle(&r, units, random)
			var shares []int
			for _, node := range r.Nodes() {
				shares = append(shares, len(r.UnitsOf(node)))
			}
			if len(r.Units) != len(units) || slices.Max(shares)-slices.Min(shares) > 1 || released != mustMove {
				t.Fatalf("seed %d, round %d: shares %v of %d units after %d moves, want %d", seed, round, shares, len(units), released, mustMove)
			}
		}
	}
}

func TestDifferencesNameEachSettingOnce(t *testing.T) {
	running, newcomer := config.Default(), config.Default()
	newcomer.Sources[0].Start.All = true
	if got := SharedSettingsOf(newcomer).differences(SharedSettingsOf(running)); got != nil {
		t.Errorf("start counts as %q", got)
	}
	newcomer.Sources[0].Time.Idle = 0
	newcomer.Sources = append(newcomer.Sources, config.Source{Name: "more", Stream: "MORE"})
	want := []string{"source events: time.idle: none here, 1s in the cluster", "sources: events, more here, events in the cluster"}
	if got := SharedSettingsOf(newcomer).differences(SharedSettingsOf(running)); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyAnUnbrokenLeaseJudgesOthers(t *testing.T) {
	l := lease{steady: time.Now().Add(-time.Minute), renewed: time.Now()}
	l.record(time.Now(), nil)
	if !l.isSteady() {
		t.Error("a minute of renewals is not steady")
	}
	l.renewed = time.Now().Add(-leaseTime)
	l.record(time.Now(), nil)
	if l.isSteady() {
		t.Error("the first renewal after standing still is steady")
	}
}
