package api

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-chi/chi/v5"
	"github.com/google/go-cmp/cmp"
)

func TestOpenAPIHasExactlyTheRoutesAndEachNeedsTheTokenUnlessItSaysNot(t *testing.T) {
	document, err := openapi3.NewLoader().LoadFromData(openAPI)
	if err == nil {
		err = document.Validate(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	described := map[string]bool{}
	for path, item := range document.Paths.Map() {
		for method, operation := range item.Operations() {
			described[method+" "+path] = true
			refused := ask(&recorder{}, Access{Token: "secret"}, method+" "+strings.NewReplacer("{", "", "}", "").Replace(path), "").Code == http.StatusUnauthorized
			if open := operation.Security != nil; refused == open {
				t.Errorf("%s %s: refused without the token: %t", method, path, refused)
			}
		}
	}
	var routed []string
	err = chi.Walk(NewServer((&recorder{}).service(), Access{}).Handler.(chi.Routes),
		func(method, path string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
			if path == "/" || path == "/console/*" { // pages, not operations
				return nil
			}
			withSlashes := strings.NewReplacer("/keys/*", "/keys/{key}", "/entries/*", "/entries/{value}")
			routed = append(routed, method+" "+withSlashes.Replace(path))
			return nil
		})
	slices.Sort(routed)
	if diff := cmp.Diff(slices.Sorted(maps.Keys(described)), routed); diff != "" || err != nil {
		t.Errorf("%v (-described +routed):\n%s", err, diff)
	}
}
