// Package cluster shares work between processes: who is a member, who runs which unit and sink, and how members call
// each other. Start with [Node].
//
// Each node renews a lease in a bucket whose keys expire. One roster, changed by compare-and-set, says what each member
// holds under its lease. The roster only says who should work. Units and sinks fence each other off by themselves.
package cluster

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

const rosterFormat = 1

// Roster is the cluster at one moment. A roster that a [Node] returns must not be changed.
type Roster struct {
	Format int `json:"format"`
	// SharedSettings and Savepoint are what the first member started with.
	SharedSettings SharedSettings `json:"shape"`
	Savepoint      string         `json:"savepoint,omitempty"`
	// Founder is the first member, until it has started every unit. Other nodes wait to join,
	// since the founder's data folder may be the only one with the units' state.
	Founder string            `json:"founder,omitempty"`
	Members map[string]Member `json:"members"`
	// Units and Sinks name the member that holds each. A unit or sink without an entry is free.
	Units map[string]string `json:"units"`
	Sinks map[string]string `json:"sinks"`
}

// Member is a node, as the others know it.
type Member struct {
	HTTP   string    `json:"http"`
	Joined time.Time `json:"joined"`
	// Files is the fingerprint of the rule files that it has read last, if it has any.
	Files string `json:"files,omitempty"`
}

// Nodes returns the members' names, in order.
func (r Roster) Nodes() []string { return slices.Sorted(maps.Keys(r.Members)) }

// UnitsOf returns the units that a node holds, in order.
func (r Roster) UnitsOf(node string) []string { return heldBy(r.Units, node) }

// SinksOf returns the sinks that a node sends for, in order.
func (r Roster) SinksOf(node string) []string { return heldBy(r.Sinks, node) }

func heldBy(holders map[string]string, node string) []string {
	held := []string{}
	for name, holder := range holders {
		if holder == node {
			held = append(held, name)
		}
	}
	slices.SortFunc(held, func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) })
	return held
}

// AgreeOn reports whether every member that has rule files has these.
func (r Roster) AgreeOn(files string) bool {
	for _, member := range r.Members {
		if member.Files != "" && member.Files != files {
			return false
		}
	}
	return true
}

func (r Roster) has(node string) bool {
	_, member := r.Members[node]
	return member
}

func (r *Roster) remove(node string) {
	delete(r.Members, node)
	held := func(_, holder string) bool { return holder == node }
	maps.DeleteFunc(r.Units, held)
	maps.DeleteFunc(r.Sinks, held)
	if r.Founder == node {
		r.Founder = ""
	}
}

// share is how many of the units a member should hold. Where they do not divide evenly, members that already
// hold an extra unit keep it, so that no share changes while units are moving.
func (r Roster) share(node string, units int) int {
	nodes := r.Nodes()
	even, extra := units/len(nodes), units%len(nodes)
	held := map[string]int{}
	for _, holder := range r.Units {
		held[holder]++
	}
	hasExtra := func(node string) int { return min(max(held[node]-even, 0), 1) }
	slices.SortStableFunc(nodes, func(a, b string) int { return cmp.Compare(hasExtra(b), hasExtra(a)) })
	if slices.Index(nodes, node) < extra {
		return even + 1
	}
	return even
}

// take gives a member free units up to its share, and every free sink that it can send for.
func (r *Roster) take(node string, units, sinks []string) {
	wanted := r.share(node, len(units)) - len(r.UnitsOf(node))
	for _, unit := range units {
		if wanted > 0 && r.Units[unit] == "" {
			r.Units[unit] = node
			wanted--
		}
	}
	for _, sink := range sinks {
		r.Sinks[sink] = cmp.Or(r.Sinks[sink], node)
	}
}

// surplus returns the units that a member should give up.
func (r Roster) surplus(node string, units int) []string {
	held := r.UnitsOf(node)
	return held[min(len(held), r.share(node, units)):]
}
