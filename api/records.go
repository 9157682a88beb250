package api

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/cepd/cepd/engine"
)

const (
	defaultRecordLimit = 100
	maxRecordLimit     = 1000
)

var kinds = []string{
	string(engine.Match), string(engine.Timeout), string(engine.Resolved), string(engine.Reminder), string(engine.Overflow), "shadow",
	string(engine.Late), string(engine.Invalid), string(engine.Stalled), string(engine.Gap),
}

// Records is the stored records of a service. A cursor is a position between two records.
type Records interface {
	Page(ctx context.Context, query RecordQuery) (RecordPage, error)
	// Follow sends each record after query.After, with the cursor that follows the record. With query.Newest, it sends only
	// records that are stored from now on. It sends a nil record when it begins, and at intervals while no record comes.
	// It returns only with an error.
	Follow(ctx context.Context, query RecordQuery, send func(cursor uint64, record json.RawMessage) error) error
}

// listRecords writes the page's JSON itself, since an encoder would copy all its records.
func (h handlers) listRecords(w http.ResponseWriter, r *http.Request) error {
	p := readParameters(r)
	query := p.recordQuery()
	query.Newest, query.Match, query.Until = p.flag("newest"), p.recordID("match"), p.until()
	if key := p.key(); key != nil {
		query.Key = &key
	}
	if p.query.Get("since") != "" {
		query.Since = p.since()
	}
	if p.err != nil {
		return p.err
	}
	ctx, out := h.newRecordWriter(r.Context(), w)
	defer out.share.Release()
	page, err := h.Records.Page(ctx, query)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	out.write([]byte(`{"records":[`))
	for i, record := range page.Records {
		if i > 0 {
			out.write([]byte(","))
		}
		out.write(record)
	}
	out.write(fmt.Appendf(nil, `],"next":"%d","previous":"%d"}`+"\n", page.Next, page.Previous))
	return nil
}

func (h handlers) getRecord(w http.ResponseWriter, r *http.Request) error {
	id := chi.URLParam(r, "id")
	ctx, out := h.newRecordWriter(r.Context(), w)
	defer out.share.Release()
	page, err := h.Records.Page(ctx, RecordQuery{ID: id, Before: math.MaxUint64, Limit: 1})
	if err != nil {
		return err
	}
	if len(page.Records) == 0 {
		return Refusal{Status: http.StatusNotFound, Detail: fmt.Sprintf("the stream CEP has no record %.64q; it may have left by age or size", id)}
	}
	w.Header().Set("Content-Type", "application/json")
	out.write(page.Records[0], []byte("\n"))
	return nil
}

// key returns the parts of the parameter "key", or nil for one that is missing or empty.
func (p *parameterReader) key() []string {
	if parts := p.query["key"]; len(parts) > 1 || p.query.Get("key") != "" {
		return parts
	}
	return nil
}

// recordID returns a parameter that is empty or names a record.
func (p *parameterReader) recordID(name string) string {
	id := p.query.Get(name)
	p.require(id == "" || isID(id), "%s must be a record's id", name)
	return id
}

func (p *parameterReader) recordQuery() RecordQuery {
	kind := p.query.Get("kind")
	p.require(kind == "" || slices.Contains(kinds, kind), "kind must be one of %s", strings.Join(kinds, ", "))
	return RecordQuery{
		Kind:   kind,
		Rule:   p.ruleID(),
		After:  p.cursor(p.query.Get("after"), 0, "after must be the next of an earlier reply"),
		Before: p.cursor(p.query.Get("before"), math.MaxUint64, "before must be the previous of an earlier reply"),
		Limit:  p.limit(defaultRecordLimit, maxRecordLimit),
	}
}
