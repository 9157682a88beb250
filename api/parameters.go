package api

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cepd/cepd/internal/access"
	"github.com/cepd/cepd/internal/text/quantity"
)

var ruleID = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

func isID(text string) bool { return len(text) <= 64 && ruleID.MatchString(text) }

// parameters refuses unknown and repeated query parameters, so that a misspelt filter is not silently ignored.
// Only "key" may be repeated, once for each part of a key.
func parameters(known ...string) func(http.Handler) http.Handler {
	return guard(func(_ http.ResponseWriter, r *http.Request) error {
		query, err := url.ParseQuery(r.URL.RawQuery)
		if err != nil {
			return badRequest("the query cannot be read: %v", err)
		}
		for _, name := range slices.Sorted(maps.Keys(query)) {
			if !slices.Contains(known, name) {
				return badRequest("unknown parameter %q; this route takes %s", name, cmp.Or(strings.Join(known, ", "), "none"))
			}
			if len(query[name]) > 1 && name != "key" {
				return badRequest("give the parameter %q once", name)
			}
		}
		return nil
	})
}

// parameterReader reads a request's query parameters and headers. It keeps the first error, so a handler checks once.
type parameterReader struct {
	query  url.Values
	header http.Header
	err    error
}

func readParameters(r *http.Request) *parameterReader {
	return &parameterReader{query: r.URL.Query(), header: r.Header}
}

func (p *parameterReader) require(ok bool, format string, args ...any) {
	if !ok && p.err == nil {
		p.err = badRequest(format, args...)
	}
}

// flag takes a parameter without a value as true, so that a bare ?dryRun changes nothing.
func (p *parameterReader) flag(name string) bool {
	text := p.query.Get(name)
	p.require(text == "" || text == "true" || text == "false", "%s must be true or false", name)
	return p.query.Has(name) && text != "false"
}

// ruleID returns the parameter "rule", which may be empty.
func (p *parameterReader) ruleID() string {
	id := p.query.Get("rule")
	p.require(id == "" || isID(id), "rule must be a rule's id: up to 64 letters, digits, _ and -")
	return id
}

// scope refuses an empty value, since an unset shell variable must not widen a prune.
func (p *parameterReader) scope() (patterns []string) {
	if p.query.Has("scope") {
		patterns = strings.Split(p.query.Get("scope"), ",")
	}
	for _, pattern := range patterns {
		err := access.CheckPattern(pattern)
		p.require(err == nil, "scope: %v", err)
	}
	return patterns
}

func (p *parameterReader) limit(byDefault, most int) int {
	limit, err := strconv.Atoi(cmp.Or(p.query.Get("limit"), strconv.Itoa(byDefault)))
	p.require(err == nil && limit >= 1 && limit <= most, "limit must be a whole number from 1 to %d", most)
	return limit
}

// cursor parses text, which may be empty. advice is the error if it is no cursor.
func (p *parameterReader) cursor(text string, byDefault uint64, advice string) uint64 {
	cursor, err := strconv.ParseUint(cmp.Or(text, strconv.FormatUint(byDefault, 10)), 10, 64)
	p.require(err == nil, "%s", advice)
	return cursor
}

// lastYear is about where nanoseconds since 1970 outgrow 64 bits.
const lastYear = 2262

func (p *parameterReader) since() time.Time {
	text := cmp.Or(p.query.Get("since"), defaultSince)
	if text == "all" {
		return time.Time{}
	}
	if back, err := quantity.Duration(text); err == nil {
		return time.Now().Add(-back)
	}
	since, err := parseTime(text)
	p.require(err == nil && since.Year() < lastYear, "since must be a duration such as 24h, a time such as 2026-01-31T09:30:00Z, or all")
	return since
}

func (p *parameterReader) until() time.Time {
	text := p.query.Get("until")
	until, err := parseTime(text)
	p.require(text == "" || err == nil, "until must be a time such as 2026-01-31T09:30:00Z")
	return until
}

// parseTime restores the + of a zone's offset, which decoding the query has turned into a space.
func parseTime(text string) (time.Time, error) {
	return time.Parse(time.RFC3339Nano, strings.ReplaceAll(text, " ", "+"))
}

// etags restores quotes that a shell has removed, and drops the W/ that a compressing proxy has added.
func (p *parameterReader) etags(header string) (etags []string) {
	for _, line := range p.header.Values(header) {
		for etag := range strings.SplitSeq(line, ",") {
			etag = strings.Trim(strings.TrimPrefix(strings.TrimSpace(etag), "W/"), `"`)
			// An unset shell variable must not turn the condition off.
			p.require(etag != "", "%s is empty; give an ETag, or leave the header out", header)
			if etag != "*" {
				etag = `"` + etag + `"`
			}
			etags = append(etags, etag)
		}
	}
	return etags
}
