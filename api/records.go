package api

import (
	"context"
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/cepd/cepd/engine"
)

const (
	defaultRecordLimit = 100
	maxRecordLimit     = 1000
)

var kinds = []string{
	string(engine.Match), string(engine.Timeout), string(engine.Resolved), string(engine.Overflow), "shadow",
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

func (h handlers) listRecords(_ http.ResponseWriter, r *http.Request) (RecordPage, error) {
	p := readParameters(r)
	query := p.recordQuery()
	query.Newest = p.flag("newest")
	if p.err != nil {
		return RecordPage{}, p.err
	}
	page, err := h.Records.Page(r.Context(), query)
	page.Records = orEmpty(page.Records)
	return page, err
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
