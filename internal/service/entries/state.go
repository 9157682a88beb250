package entries

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/persistent"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/service/model"
)

const formatVersion = 1

var errDamaged = errors.New("they are damaged")

// head and body are an item of the log, as JSON.
type head struct {
	Version int `json:"version"`
	// History is a random name for a series of changes. Time is later for each change in it, and Previous is that of the one before.
	History  string    `json:"history"`
	Time     time.Time `json:"time"`
	Previous time.Time `json:"previous,omitzero"`
	// Whole says that the body has every entry as of Time, and not a change.
	Whole bool `json:"whole,omitempty"`
}

type body struct {
	// Rows without a State remove an entry.
	Rows []row `json:"rows"`
	// Audit is the change for the audit trail. In a whole body, it is those that the trail may lack.
	Audit []model.Change `json:"audit,omitempty"`
	// Origin names the savepoint that was last started from. Only a whole body has it.
	Origin string `json:"origin,omitempty"`
}

// export is all entries as one JSON value.
type export struct {
	head
	body
	// Sequence is where the log probably goes on.
	Sequence uint64 `json:"sequence"`
}

// decode reads a head or an export, after checking its version.
func decode(data []byte, into any) error {
	var versioned struct{ Version int }
	if json.Unmarshal(data, &versioned) == nil && versioned.Version > formatVersion {
		return journal.NewerFormat("the entries of lists have", versioned.Version, formatVersion)
	}
	if err := json.Unmarshal(data, into); err != nil || versioned.Version < 1 {
		return fmt.Errorf("read the entries of lists: %w", errDamaged)
	}
	return nil
}

// row is an entry with what only people need. Its times are in UTC, so that rows compare with ==.
type row struct {
	cond.Entry
	By      string    `json:"by,omitempty"`
	Time    time.Time `json:"time,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
}

type key struct{ list, value string }

func (k key) removal() row { return row{Entry: cond.Entry{List: k.list, Value: k.value}} }

// state is all entries after one change. A copy can be changed without changing the original.
type state struct {
	history string
	time    time.Time
	origin  string
	rows    persistent.Map[key, row]
	entries cond.Entries
	// bytes is the size of the rows' values and data.
	bytes int
	// outbox has the changes that the audit trail may lack, with the oldest first.
	outbox []model.Change
	// sequence is that of the log's last item. items counts the log's items, and loggedRows the rows in those of them that are not whole.
	sequence, items uint64
	loggedRows      int
}

func (s *state) set(r row) {
	k := key{r.List, r.Value}
	old, next := s.rows.Get(k), r
	if r.State == "" {
		next = row{}
	}
	if old != next {
		s.rows, s.entries = s.rows.With(k, next), s.entries.With(r.Entry)
		s.bytes += len(next.Value) + len(next.Data) - len(old.Value) - len(old.Data)
	}
}

// apply moves on to the state after an item. The entries that stay are shared with the earlier state.
func (s *state) apply(h head, b body) {
	s.history, s.time, s.loggedRows = h.History, h.Time, s.loggedRows+len(b.Rows)
	if h.Whole {
		kept := make(map[key]bool, len(b.Rows))
		for _, r := range b.Rows {
			kept[key{r.List, r.Value}] = true
		}
		for k := range s.rows.All() {
			if !kept[k] {
				s.set(k.removal())
			}
		}
		s.origin, s.outbox, s.loggedRows = b.Origin, nil, 0
	}
	for _, r := range b.Rows {
		s.set(r)
	}
	s.outbox = append(s.outbox, b.Audit...)
}

// whole returns the item that has all of the state.
func (s *state) whole() (head, body) {
	b := body{Rows: make([]row, 0, s.rows.Len()), Audit: slices.Clip(s.outbox), Origin: s.origin}
	for _, r := range s.rows.All() {
		b.Rows = append(b.Rows, r)
	}
	return head{Version: formatVersion, History: s.history, Time: s.time, Whole: true}, b
}

// nextTime returns the time for the next change, which is now unless a clock has gone back.
func (s *state) nextTime() time.Time {
	if now := time.Now().UTC().Truncate(time.Microsecond); now.After(s.time) {
		return now
	}
	return s.time.Add(time.Microsecond)
}
