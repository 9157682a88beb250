package backtest

import (
	"encoding/json"
	"fmt"

	records "github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/text/quantity"
)

// burstLosses counts what limits.burstBytes did to one rule's records: those that it dropped, and the matches that it truncated.
type burstLosses struct{ timeouts, matches, truncated uint64 }

func (b *burstLosses) addOverflow(text json.RawMessage) error {
	var r struct {
		Reason  records.Limit
		Dropped uint64
	}
	err := json.Unmarshal(text, &r)
	switch r.Reason {
	case records.BurstLimit:
		b.timeouts += r.Dropped
	case records.MatchLimit:
		b.matches += r.Dropped
	default:
	}
	return err
}

func (b *burstLosses) dropped() uint64 { return b.timeouts + b.matches }

func (b *burstLosses) notes() (notes []string) {
	const cause = "A key made more records in a minute than limits.burstBytes allows, so "
	if b.dropped() > 0 {
		notes = append(notes, fmt.Sprintf(cause+"%s and %s were dropped, as they would be live, and are not in these figures.",
			quantity.Count(b.matches, "match", "matches"), quantity.Count(b.timeouts, "timeout", "timeouts")))
	}
	if b.truncated > 0 {
		notes = append(notes, cause+quantity.Count(b.truncated, "match is", "matches are")+" truncated to the first and last event of each step.")
	}
	return notes
}
