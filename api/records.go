package api

import (
	"context"
	"encoding/json"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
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

func (h handlers) listRecords(w http.ResponseWriter, r *http.Request) error {
	query, err := readRecordQuery(r.URL.Query())
	if err != nil {
		return err
	}
	query.Newest, err = readSwitch(r, "newest")
	if err != nil {
		return err
	}
	page, err := h.Records.Page(r.Context(), query)
	if err != nil {
		return err
	}
	page.Records = orEmpty(page.Records)
	return writeJSON(w, page)
}

func readRecordQuery(values url.Values) (query RecordQuery, err error) {
	query = RecordQuery{Kind: values.Get("kind"), Before: math.MaxUint64}
	if query.Kind != "" && !slices.Contains(kinds, query.Kind) {
		return query, badRequest("kind must be one of %s", strings.Join(kinds, ", "))
	}
	query.Rule, err = readRuleID(values)
	if err != nil {
		return query, err
	}
	if after := values.Get("after"); after != "" {
		query.After, err = strconv.ParseUint(after, 10, 64)
		if err != nil {
			return query, badRequest("after must be the next of an earlier reply")
		}
	}
	if before := values.Get("before"); before != "" {
		query.Before, err = strconv.ParseUint(before, 10, 64)
		if err != nil {
			return query, badRequest("before must be the previous of an earlier reply")
		}
	}
	query.Limit, err = readLimit(values, defaultRecordLimit, maxRecordLimit)
	return query, err
}
