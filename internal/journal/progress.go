package journal

import (
	"cmp"
	"slices"

	"github.com/cepd/cepd/engine"
)

const (
	// crowdedBytes of decisions in a commit call for a checkpoint.
	crowdedBytes = 64 << 10
	// Past mostDecisionBytes the oldest decisions are dropped without a checkpoint, so that commits fit.
	mostDecisionBytes = 512 << 10
)

// Progress is what a commit says: how far a unit has come, and what a replay needs beside the stream to get there again.
type Progress struct {
	// History tells this journal from others of the same unit. It is empty if there is no commit.
	History string `json:"history"`
	// Origin is where reading began in the cursor's epoch.
	Origin Mark `json:"origin"`
	// Decisions are those after the serial Since, at which Generation was in force.
	Since      uint64     `json:"since"`
	Generation string     `json:"generation"`
	Decisions  []Decision `json:"decisions,omitempty"`
	// Earlier, if set, names an object with the decisions up to Since.
	Earlier string `json:"earlier,omitempty"`
	// Stored counts the stored records of the last entry, while that is open.
	Stored Tally `json:"stored,omitempty"`
	// Build is the cepd that counted Stored. Another build may make other records of the same entry.
	Build string `json:"build"`
	Mark
}

// moveTo sets the mark, and keeps Stored only within an open entry.
func (p *Progress) moveTo(m Mark) {
	if !m.isOpen() || compareEntries(m, p.Mark) != 0 {
		clear(p.Stored)
	}
	p.Mark = m
}

// advance moves to the start of an entry's records, and keeps the decisions under limit bytes.
func (p *Progress) advance(e Entry, limit int) {
	at := e.Reached
	if len(e.Records) > 0 || e.More {
		at.Left = 1
	}
	p.moveTo(at)
	d := e.Decision
	if d == nil {
		return
	}
	if d.Move != nil && d.Move.To.Epoch != d.Move.From.Epoch {
		p.Origin = e.Reached
	}
	// A longer silence replaces the shorter ones before it, except the last: Stored counts only the records between those two.
	if n := len(p.Decisions); n >= 2 && d.continues(p.Decisions[n-1]) && d.continues(p.Decisions[n-2]) {
		p.Decisions = slices.Concat(p.Decisions[:n-2], p.Decisions[n-1:]) // the last commit shares the slice
	}
	p.Decisions = append(p.Decisions, *d)
	for p.decisionBytes() > limit && len(p.Decisions) > 1 {
		p.forget(p.Decisions[len(p.Decisions)/8].Serial)
	}
}

// count moves past a record of the open entry, and returns its key in Stored. The last record closes the entry.
func (p *Progress) count(record engine.Record, last bool) (key string) {
	if last {
		p.Left = 0
		clear(p.Stored)
		return ""
	}
	key = tallyKey(record)
	p.Stored.set(key, p.Stored[key]+1)
	return key
}

// continues reports whether both decisions are about the same silence.
func (d Decision) continues(earlier Decision) bool {
	return d.Silence > 0 && earlier.Silence > 0 && d.After == earlier.After
}

// forget drops the decisions up to a serial.
func (p *Progress) forget(serial uint64) {
	if serial >= p.Since {
		p.Earlier = ""
	}
	for len(p.Decisions) > 0 && p.Decisions[0].Serial <= serial {
		p.Generation = cmp.Or(p.Decisions[0].Generation, p.Generation)
		p.Decisions = p.Decisions[1:]
	}
	p.Since = max(p.Since, serial)
}

// decisionBytes is an upper bound on the size of the decisions as JSON.
func (p *Progress) decisionBytes() (bytes int) {
	for i := range p.Decisions {
		bytes += p.Decisions[i].bytes()
	}
	return bytes
}

// objectsOf returns the hash of a generation, and those that the decisions after it name.
func objectsOf(generation string, decisions []Decision) []string {
	hashes := []string{generation}
	for _, d := range decisions {
		hashes = append(hashes, d.Generation, d.Warmed)
		if d.Entries != nil {
			hashes = append(hashes, d.Entries.Object)
		}
	}
	return slices.DeleteFunc(hashes, func(hash string) bool { return hash == "" })
}
