package output

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/files/index"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/connection"
)

// Search picks records by what is in them. A zero field means any.
type Search struct {
	Selection
	// Key has a text for each part of the key, as records show it.
	Key []string
	// ID is a record's own id, and Match that of the match which it reminds of or ends.
	ID, Match string
	// Since and Until are inclusive bounds of the record's time, or of when it was stored if it has none.
	Since, Until time.Time
	// The records lie above the sequence After, and at most at UpTo.
	After, UpTo uint64
	Limit       int
	// Newest asks for the last Limit of them, instead of the first.
	Newest bool
}

// indexed is the fields of a record that it can be found by.
type indexed struct {
	id, match string
	key       []string
	time      time.Time
}

func keyPart(v event.Value) string {
	if v.Kind == event.Nil {
		return rule.NullName
	}
	return v.Text
}

// readIndexed takes what it can of any message, since any client of NATS can write to the stream.
func readIndexed(data []byte, stored time.Time) indexed {
	f := indexed{time: stored}
	if !json.Valid(data) || data[0] != '{' {
		return f
	}
	for name, value := range event.FromRaw(string(data)).Root().Members() {
		switch {
		case name == "key" && value.Kind == event.Array:
			for part := range value.Elements() {
				f.key = append(f.key, keyPart(part))
			}
		case name == "key" && (value.Kind == event.String || value.Kind == event.Nil):
			f.key = []string{keyPart(value)}
		case value.Kind != event.String:
		case name == "id":
			f.id = value.Text
		case name == "match":
			f.match = value.Text
		case name == "time":
			if t, err := time.Parse(time.RFC3339Nano, value.Text); err == nil {
				f.time = t
			}
		}
	}
	return f
}

// terms returns the hashes of the fields that are set, the rarest first.
func (f indexed) terms() (terms []uint64) {
	if f.id != "" {
		terms = append(terms, term("id", f.id))
	}
	if f.match != "" {
		terms = append(terms, term("match", f.match))
	}
	if f.key != nil {
		terms = append(terms, term("key", f.key...))
	}
	return terms
}

// term is stored in the index's files, so it must give the same in every process.
func term(field string, parts ...string) uint64 {
	text := []byte(field)
	for _, part := range parts {
		text = append(append(strconv.AppendInt(append(text, ' '), int64(len(part)), 10), ' '), part...)
	}
	return max(1, xxhash.Sum64(text))
}

func selectionOf(subject string) Selection {
	kind, name, _ := strings.Cut(strings.TrimPrefix(subject, RecordPrefix), ".")
	return Selection{Kind: kind, Rule: name}
}

func (s Selection) tags() (tags [2]uint32) {
	for i, token := range []string{s.Kind, s.Rule} {
		if token != "" {
			tags[i] = max(1, uint32(xxhash.Sum64String(token)))
		}
	}
	return tags
}

func (s Search) query() index.Query {
	q := index.Query{Tags: s.tags(), First: s.After + 1, Last: s.UpTo, Since: math.MinInt64, Until: math.MaxInt64, Newest: s.Newest, Limit: s.Limit}
	if terms := (indexed{id: s.ID, match: s.Match, key: s.Key}).terms(); len(terms) > 0 {
		q.Term = terms[0]
	}
	if !s.Since.IsZero() {
		q.Since = s.Since.UnixMicro()
	}
	if !s.Until.IsZero() {
		q.Until = s.Until.UnixMicro()
	}
	return q
}

// picks tests a record that the index has found, since that compares only hashes.
func (s Search) picks(msg *jetstream.RawStreamMsg) bool {
	f := readIndexed(msg.Data, msg.Time)
	return connection.Overlaps([]string{s.filter()}, msg.Subject) && (s.ID == "" || s.ID == f.id) && (s.Match == "" || s.Match == f.match) &&
		(s.Key == nil || slices.Equal(s.Key, f.key)) && !f.time.Before(s.Since) && (s.Until.IsZero() || !f.time.After(s.Until))
}

// mayPick reports whether a search can pick any record of some kinds.
func (s Search) mayPick(kinds []engine.Kind) bool {
	return slices.ContainsFunc(kinds, func(kind engine.Kind) bool {
		ofRule := s.Rule != "" || s.Key != nil || s.Match != ""
		return (s.Kind == "" || s.Kind == string(kind)) && (!ofRule || !slices.Contains(sourceKinds, kind))
	})
}

// Search returns a page of the records that a search picks, with cursors as those of [Records.Oldest] and [Records.Newest].
func (x *Index) Search(ctx context.Context, s Search) (Page, error) {
	parts := slices.DeleteFunc(slices.Clone(x.byRank), func(part *rankIndex) bool { return !s.mayPick(part.kinds) })
	return x.search(ctx, s, parts)
}

// Record returns the record with an id, or nil. It looks among the alerts first, since most links lead to those.
func (x *Index) Record(ctx context.Context, id string) ([]byte, error) {
	for _, part := range slices.Backward(x.byRank) {
		page, err := x.search(ctx, Search{ID: id, UpTo: math.MaxUint64, Limit: 1}, []*rankIndex{part})
		if err != nil || len(page.Records) > 0 {
			return slices.Concat(page.Records...), err
		}
	}
	return nil, nil
}

// Match returns the match with an id. The entry has no record if the stream has none.
func (x *Index) Match(ctx context.Context, id string) (TailEntry, error) {
	page, err := x.Search(ctx, Search{Selection: Selection{Kind: string(engine.Match)}, ID: id, UpTo: math.MaxUint64, Limit: 1})
	if len(page.Records) == 0 {
		return TailEntry{}, err
	}
	return TailEntry{Record: page.Records[0], Cursor: journal.Cursor{Position: page.Next, Stamp: page.nextStamp}}, nil
}

func (x *Index) search(ctx context.Context, s Search, parts []*rankIndex) (Page, error) {
	stream, err := x.records.stream(ctx)
	if err != nil {
		return Page{}, err
	}
	s.After, s.UpTo = cursorIn(stream, s.After), min(s.UpTo, stream.CachedInfo().State.LastSeq)
	if s.After >= s.UpTo {
		return Page{Previous: s.After, Next: s.After}, nil
	}
	p, err := x.records.newPager(ctx, s.Selection, stream, s.Limit)
	if err != nil {
		return Page{}, err
	}
	for q, more := s.query(), true; more && !p.full(); {
		positions, err := findIn(ctx, stream, parts, q)
		if err != nil {
			return Page{}, err
		}
		gone, err := p.takePicked(ctx, s, positions)
		for i := 0; gone && err == nil && i < len(parts); i++ {
			err = parts[i].use(ctx, func() error { return parts[i].raiseFloor(ctx, stream) })
		}
		if err != nil {
			return Page{}, err
		}
		more = len(positions) == q.Limit
		if more && s.Newest {
			q.Last = positions[len(positions)-1] - 1
		} else if more {
			q.First = positions[len(positions)-1] + 1
		}
	}
	if !s.Newest {
		return Page{Records: p.records, Previous: s.After, Next: max(s.After, p.last), nextStamp: p.lastStamp}, nil
	}
	if p.full() {
		s.After = p.last - 1
	}
	slices.Reverse(p.records)
	return Page{Records: p.records, Previous: s.After, Next: s.UpTo}, nil
}

// findIn merges what a query finds in several parts of the index.
func findIn(ctx context.Context, stream jetstream.Stream, parts []*rankIndex, q index.Query) (positions []uint64, err error) {
	for _, part := range parts {
		found, err := part.find(ctx, stream, q)
		if err != nil {
			return nil, err
		}
		positions = append(positions, found...)
	}
	slices.Sort(positions)
	if q.Newest {
		slices.Reverse(positions)
	}
	return positions[:min(len(positions), q.Limit)], nil
}

// takePicked takes the records at some positions that a search picks. It reports whether any had left the stream.
func (p *pager) takePicked(ctx context.Context, s Search, positions []uint64) (gone bool, err error) {
	for i := 0; err == nil && i < len(positions) && !p.full(); i++ {
		var record *found
		err = p.from.inTransit(ctx, func(ctx context.Context) error {
			msg, err := p.stream.GetMsg(ctx, positions[i])
			if err == nil && s.picks(msg) {
				record = foundOf(msg, p.room-p.bytes)
			}
			return err
		})
		switch {
		case errors.Is(err, jetstream.ErrMsgNotFound):
			gone, err = true, nil
		case err != nil:
			err = fmt.Errorf("read records: %w", err)
		case record != nil:
			err = p.take(ctx, record)
		}
	}
	return gone, err
}
