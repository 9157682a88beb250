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

	"github.com/cepd/cepd/internal/text/quantity"
)

var ruleID = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// parameters refuses unknown and repeated query parameters, so that a misspelt filter is not silently ignored.
func parameters(known ...string) func(http.Handler) http.Handler {
	return repeatableParameters("", known)
}

// repeatableParameters is like parameters, but lets one of them be repeated.
func repeatableParameters(repeatable string, known []string) func(http.Handler) http.Handler {
	return guard(func(_ http.ResponseWriter, r *http.Request) error {
		query, err := url.ParseQuery(r.URL.RawQuery)
		if err != nil {
			return badRequest("the query cannot be read: %v", err)
		}
		for _, name := range slices.Sorted(maps.Keys(query)) {
			if !slices.Contains(known, name) {
				return badRequest("unknown parameter %q; this route takes %s", name, cmp.Or(strings.Join(known, ", "), "none"))
			}
			if len(query[name]) > 1 && name != repeatable {
				return badRequest("give the parameter %q once", name)
			}
		}
		return nil
	})
}

// parametersWithKey also allows the parameter "key", which is repeated for each part of a key.
func parametersWithKey(known ...string) func(http.Handler) http.Handler {
	return repeatableParameters("key", append(known, "key"))
}

// readSwitch takes a parameter without a value as true, so that a bare ?dryRun changes nothing.
func readSwitch(r *http.Request, name string) (bool, error) {
	switch query := r.URL.Query(); query.Get(name) {
	case "":
		return query.Has(name), nil
	case "true":
		return true, nil
	case "false":
		return false, nil
	default:
		return false, badRequest("%s must be true or false", name)
	}
}

// readRuleID returns the parameter "rule", which may be empty.
func readRuleID(values url.Values) (string, error) {
	id := values.Get("rule")
	if id != "" && !ruleID.MatchString(id) {
		return "", badRequest("rule must be a rule's id: up to 64 letters, digits, _ and -")
	}
	return id, nil
}

func readLimit(values url.Values, byDefault, most int) (int, error) {
	limit, err := strconv.Atoi(cmp.Or(values.Get("limit"), strconv.Itoa(byDefault)))
	if err != nil || limit < 1 || limit > most {
		return 0, badRequest("limit must be a whole number from 1 to %d", most)
	}
	return limit, nil
}

func readSince(values url.Values) (time.Time, error) {
	switch text := values.Get("since"); text {
	case "":
		return time.Now().Add(-defaultSince), nil
	case "all":
		return time.Time{}, nil
	default:
		if back, err := quantity.Duration(text); err == nil {
			return time.Now().Add(-back), nil
		}
		if since, err := readTime(text); err == nil && since.Year() < lastYear {
			return since, nil
		}
		return time.Time{}, badRequest("since must be a duration such as 24h, a time such as 2026-01-31T09:30:00Z, or all")
	}
}

// lastYear is about where nanoseconds since 1970 outgrow 64 bits.
const lastYear = 2262

// readTime restores the + of a zone's offset, which decoding the query has turned into a space.
func readTime(text string) (time.Time, error) {
	return time.Parse(time.RFC3339Nano, strings.ReplaceAll(text, " ", "+"))
}
