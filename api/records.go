package api

import (
	"encoding/json"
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
	kinds  = []string{string(engine.Match), string(engine.Timeout), string(engine.Late), string(engine.Invalid), string(engine.Overflow)}
)

type recordPage struct {
	Records []json.RawMessage `json:"records"`
	Next    uint64            `json:"next,string"`
}

func (h handlers) listRecords(w http.ResponseWriter, r *http.Request) {
	query, err := readRecordQuery(r.URL.Query())
	if err != nil {
		writeError(w, err)
		return
	}
	records, next, err := h.service.Records(r.Context(), query)
	if err != nil {
		writeError(w, err)
		return
	}
	writeJSON(w, recordPage{Records: append([]json.RawMessage{}, records...), Next: next})
}

func readRecordQuery(values url.Values) (query RecordQuery, err error) {
	query = RecordQuery{Kind: values.Get("kind"), Rule: values.Get("rule"), Limit: defaultRecordLimit}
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
	if limit := values.Get("limit"); limit != "" {
		if query.Limit, err = strconv.Atoi(limit); err != nil || query.Limit < 1 || query.Limit > maxRecordLimit {
			return query, badRequest("limit must be a whole number from 1 to %d", maxRecordLimit)
		}
	}
	return query, nil
}
