package api

import (
	"context"
	"net/http"
	"strconv"

	"github.com/go-chi/chi/v5"

	"github.com/cepd/cepd/internal/access"
)

// Lists is the lists and lookup tables of a service. They change as [Rules] do.
type Lists interface {
	// Lists returns every list, ordered by name.
	Lists() []List
	// List also returns the values, as JSON.
	List(name string) (list List, values string, err error)
	// PutList and DeleteList return an outcome with that one list.
	PutList(ctx context.Context, name string, values []byte, edit Edit) (Outcome, error)
	DeleteList(ctx context.Context, name string, edit Edit) (Outcome, error)
}

func (h handlers) routeLists(routes routes) {
	plain, editing := routes.needing(access.Read).With(parameters()), routes.editing("list", "name").With(parameters("dryRun"))
	plain.Get("/v1/lists", h.listLists)
	plain.Get("/v1/lists/{name}", answer(h.getList))
	editing.Put("/v1/lists/{name}", changeList(h.putList))
	editing.Delete("/v1/lists/{name}", changeList(h.deleteList))
}

func (h handlers) listLists(w http.ResponseWriter, _ *http.Request) {
	if h.Entries == nil {
		writeJSON(w, map[string][]List{"lists": orEmpty(h.Lists.Lists())})
	} else {
		writeJSON(w, map[string][]ListDetails{"lists": orEmpty(h.Entries.ListDetails(h.Lists.Lists()))})
	}
}

// getList answers with a list document, which a PUT or a rule file can take as it is.
func (h handlers) getList(w http.ResponseWriter, r *http.Request) error {
	list, values, err := h.Lists.List(chi.URLParam(r, "name"))
	if err != nil {
		return err
	}
	return writeText(w, r, list.ETag, "application/json", `{"list":`, strconv.Quote(list.Name), `,"values":`, values, "}\n")
}

func changeList(c change) http.HandlerFunc {
	return c.handler(func(w http.ResponseWriter, outcome Outcome, edit Edit) any {
		setETag(w, outcome.Lists[0].ETag, edit)
		return struct {
			ListChange
			DryRun bool `json:"dryRun,omitempty"`
		}{outcome.Lists[0], edit.DryRun}
	})
}

func (h handlers) putList(w http.ResponseWriter, r *http.Request, edit Edit) (Outcome, error) {
	values, err := readBody(w, r, h.ListBytes, "raise limits.listBytes")
	if err != nil {
		return Outcome{}, err
	}
	return h.Lists.PutList(r.Context(), chi.URLParam(r, "name"), values, edit)
}

func (h handlers) deleteList(_ http.ResponseWriter, r *http.Request, edit Edit) (Outcome, error) {
	return h.Lists.DeleteList(r.Context(), chi.URLParam(r, "name"), edit)
}
