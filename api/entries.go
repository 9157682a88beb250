package api

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/cepd/cepd/internal/access"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/internal/text/quantity"
)

type (
	// ListDetails is an item of GET /v1/lists with what a service that has entries adds.
	ListDetails = model.ListDetails
	// Entry is one value of a list, and any entry that lies over it.
	Entry = model.Entry
	// EntryEdit names the entry to make.
	EntryEdit = model.EntryEdit
	// EntryQuery picks values of a list.
	EntryQuery = model.EntryQuery
	// EntryPage is the reply of GET /v1/lists/{name}/entries.
	EntryPage = model.EntryPage
	// EntryImport is the reply of POST /v1/lists/{name}/entries.
	EntryImport = model.EntryImport
)

// Entries is the single values that are added to [Lists], or hidden in them. A change returns once it is in force.
type Entries interface {
	ListDetails([]List) []ListDetails
	Entries(context.Context, EntryQuery) (EntryPage, error)
	Entry(ctx context.Context, list, value string) (Entry, error)
	// AddEntry takes the JSON that a lookup table is to give for the value. For a list that is empty.
	AddEntry(ctx context.Context, edit EntryEdit, data []byte) (Entry, error)
	// RemoveEntry takes a value out of its list, and ResetEntry only drops its entry.
	RemoveEntry(context.Context, EntryEdit) (Entry, error)
	ResetEntry(ctx context.Context, list, value string) (Entry, error)
	// ImportEntries adds the values of a JSON array, or of an object for a lookup table. A length of zero means for good.
	ImportEntries(ctx context.Context, list string, values []byte, length time.Duration) (EntryImport, error)
}

const (
	defaultEntries, mostEntries = 100, 1000
	maxEntryBodyBytes           = 64 << 10
	longestEntry                = 3650 * 24 * time.Hour
)

func (h handlers) routeEntries(routes routes) {
	// A value may hold slashes. One that no path can hold, such as "..", is a parameter instead.
	const all, one = "/v1/lists/{name}/entries", "/v1/lists/{name}/entries/*"
	reading, editing := routes.needing(access.Read), routes.editing("list", "name")
	reading.With(parameters("search", "only", "after", "limit")).Get(all, answerJSON(h.listEntries))
	reading.With(parameters()).Get(one, answerJSON(h.getEntry))
	editing.With(parameters("for")).Post(all, answerJSON(h.importEntries))
	editing.With(parameters("for")).Put(one, answerJSON(h.putEntry))
	editing.With(parameters("for", "value")).Put(all, answerJSON(h.putEntry))
	editing.With(parameters("for", "reset")).Delete(one, answerJSON(h.deleteEntry))
	editing.With(parameters("for", "reset", "value")).Delete(all, answerJSON(h.deleteEntry))
}

// entry reads the list, the value and the parameter "for" of a request.
func (p *parameterReader) entry(r *http.Request) EntryEdit {
	const segmentsBefore = 5
	e := EntryEdit{List: chi.URLParam(r, "name"), Value: p.query.Get("value")}
	// chi's parameter is unescaped for some paths and not for others.
	if segments := strings.SplitN(r.URL.EscapedPath(), "/", segmentsBefore+1); len(segments) > segmentsBefore {
		e.Value, _ = url.PathUnescape(segments[segmentsBefore]) // EscapedPath is well formed
	}
	if p.query.Has("for") { // an unset shell variable must not make an entry last for good
		length, err := quantity.Duration(p.query.Get("for"))
		p.require(err == nil && length > 0 && length <= longestEntry, "for must be a duration such as 24h, of at most 3650d; without it the entry stays")
		e.For = length
	}
	return e
}

func (h handlers) listEntries(_ http.ResponseWriter, r *http.Request) (EntryPage, error) {
	p := readParameters(r)
	q := EntryQuery{
		List: chi.URLParam(r, "name"), Search: p.query.Get("search"), OnlyEntries: p.query.Get("only") == "entries",
		After: p.query.Get("after"), Limit: p.limit(defaultEntries, mostEntries),
	}
	p.require(q.OnlyEntries || p.query.Get("only") == "", "only must be entries, or be left out")
	if p.err != nil {
		return EntryPage{}, p.err
	}
	page, err := h.Entries.Entries(r.Context(), q)
	page.Entries = orEmpty(page.Entries)
	return page, err
}

func (h handlers) getEntry(_ http.ResponseWriter, r *http.Request) (Entry, error) {
	e := readParameters(r).entry(r)
	return h.Entries.Entry(r.Context(), e.List, e.Value)
}

func (h handlers) putEntry(w http.ResponseWriter, r *http.Request) (Entry, error) {
	p := readParameters(r)
	e := p.entry(r)
	if p.err != nil {
		return Entry{}, p.err
	}
	data, err := readBody(w, r, maxEntryBodyBytes, "it is only for the data of one value in a lookup table")
	if err != nil {
		return Entry{}, err
	}
	return h.Entries.AddEntry(r.Context(), e, data)
}

func (h handlers) deleteEntry(_ http.ResponseWriter, r *http.Request) (Entry, error) {
	p := readParameters(r)
	e, reset := p.entry(r), p.flag("reset")
	p.require(!reset || e.For == 0, "reset drops the entry for good, so it takes no for")
	switch {
	case p.err != nil:
		return Entry{}, p.err
	case reset:
		return h.Entries.ResetEntry(r.Context(), e.List, e.Value)
	}
	return h.Entries.RemoveEntry(r.Context(), e)
}

func (h handlers) importEntries(w http.ResponseWriter, r *http.Request) (EntryImport, error) {
	p := readParameters(r)
	e := p.entry(r)
	if p.err != nil {
		return EntryImport{}, p.err
	}
	values, err := readBody(w, r, min(h.ListBytes, maxBodyBytes), "send fewer values at once")
	if err != nil {
		return EntryImport{}, err
	}
	return h.Entries.ImportEntries(r.Context(), e.List, values, e.For)
}
