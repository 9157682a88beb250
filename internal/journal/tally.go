package journal

import (
	"maps"

	"github.com/cepd/cepd/engine"
)

// Tally counts an entry's records from its start, under keys such as "match.RULE". Each rule has its own counts, so
// they still hold in a replay that leaves another rule out.
type Tally map[string]int

// tallyKey groups records as their subjects do, so an output that trims records need keep only the newest label of each.
func tallyKey(record engine.Record) string {
	if record.Shadow {
		return "shadow." + record.Name
	}
	return string(record.Kind) + "." + record.Name
}

func (t *Tally) set(key string, count int) {
	if *t == nil {
		*t = Tally{}
	}
	(*t)[key] = count
}

// remainder picks the records of an open entry that have not been sent, as the entry is made again.
type remainder struct{ sent, made Tally }

func newRemainder(stored Tally) *remainder { return &remainder{sent: maps.Clone(stored)} }

// startOver says that the entry is made from its start once more.
func (r *remainder) startOver() { r.made = nil }

// of returns what is to be sent of the entry's next records.
func (r *remainder) of(records []engine.Record) (unsent []engine.Record) {
	for _, record := range records {
		key := tallyKey(record)
		r.made.set(key, r.made[key]+1)
		if r.made[key] > r.sent[key] {
			r.sent.set(key, r.made[key])
			unsent = append(unsent, record)
		}
	}
	return unsent
}
