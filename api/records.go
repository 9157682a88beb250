package api

import (
	"context"
	"encoding/json"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cepd/cepd/engine"
)

const (
	defaultRecordLimit = 100
	maxRecordLimit     = 1000
)

var (
	ruleID = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	kinds  = []string{
		string(engine.Match), string(engine.Timeout), string(engine.Resolved), string(engine.Overflow), "shadow",
		string(engine.Late), string(engine.Invalid), string(engine.Stalled), string(engine.Gap),
	}
)

// Records is the stored records of a service. A cursor is a place between two of them.
type Records interface {
	Page(ctx context.Context, query RecordQuery) (RecordPage, error)
	// Follow sends each record after query.After, or with query.Newest each that is yet to come, and the cursor behind it.
	// It sends a nil record once it has begun, and now and then while none comes. It returns only with an error.
	Follow(ctx context.Context, query RecordQuery, send func(cursor uint64, record json.RawMessage) error) error
}

func (h handlers) listRecords(w http.ResponseWriter, r *http.Request) error {
	query, err := readRecordQuery(r.URL.Query())
	if err != nil {
		return err
	}
	if query.Newest, err = readSwitch(r, "newest"); err != nil {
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
	query = RecordQuery{Kind: values.Get("kind"), Rule: values.Get("rule"), Before: math.MaxUint64, Limit: defaultRecordLimit}
	if query.Kind != "" && !slices.Contains(kinds, query.Kind) {
		return query, badRequest("kind must be one of %s", strings.Join(kinds, ", "))
	}
	if query.Rule != "" && !ruleID.MatchString(query.Rule) {
		return query, badRequest("rule must be a rule's id: up to 64 letters, digits, _ and -")
	}
	if after := values.Get("after"); after != "" {
		if query.After, err = strconv.ParseUint(after, 10, 64); err != nil {
			return query, badRequest("after must be the next of an earlier reply")
		}
	}
	if before := values.Get("before"); before != "" {
		if query.Before, err = strconv.ParseUint(before, 10, 64); err != nil {
			return query, badRequest("before must be the previous of an earlier reply")
		}
	}
	if limit := values.Get("limit"); limit != "" {
		if query.Limit, err = strconv.Atoi(limit); err != nil || query.Limit < 1 || query.Limit > maxRecordLimit {
			return query, badRequest("limit must be a whole number from 1 to %d", maxRecordLimit)
		}
	}
	return query, nil
}
