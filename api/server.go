package api

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"
)

// Access says who may call the API.
type Access struct {
	// Token, if set, is the bearer token that every route needs but /healthz and /readyz.
	Token string
	// Loopback says that the server listens on a loopback address, and so refuses a foreign Host or Origin.
	Loopback bool
}

// NewServer returns a server for the service's routes, with its timeouts set.
func NewServer(service Service, access Access) *http.Server {
	return &http.Server{
		Handler:           newRouter(handlers{service}, access),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      2 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
	}
}

type handlers struct{ service Service }

func newRouter(h handlers, access Access) http.Handler {
	router := chi.NewRouter()
	router.Use(middleware.SetHeader("X-Content-Type-Options", "nosniff"), middleware.GetHead)
	if access.Loopback {
		router.Use(refuseForeign)
	}
	router.NotFound(func(w http.ResponseWriter, r *http.Request) {
		writeProblem(w, http.StatusNotFound, fmt.Sprintf("there is no route %q", r.URL.Path))
	})
	router.MethodNotAllowed(methodNotAllowed(router))

	router.Get("/healthz", h.health)
	router.Get("/readyz", h.readiness)
	router.Group(func(router chi.Router) {
		if access.Token != "" {
			router.Use(requireToken(access.Token))
		}
		router.Get("/v1/status", h.status)
		router.With(parameters("subject")).Post("/v1/events", h.postEvents)
		router.With(parameters("kind", "rule", "after", "limit")).Get("/v1/records", h.listRecords)
		router.Post("/v1/checkpoints", h.postCheckpoint)
		router.Post("/v1/savepoints", h.postSavepoint)
	})
	return router
}

func methodNotAllowed(routes chi.Routes) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		methods := slices.DeleteFunc([]string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete},
			func(method string) bool { return !routes.Match(chi.NewRouteContext(), method, r.URL.Path) })
		allowed := strings.Join(methods, ", ")
		w.Header().Set("Allow", allowed)
		writeProblem(w, http.StatusMethodNotAllowed, "this route takes "+allowed)
	}
}

// parameters refuses any other query parameter, and repeats: a misspelt filter must not pass for none.
func parameters(known ...string) func(http.Handler) http.Handler {
	return guard(func(_ http.ResponseWriter, r *http.Request) error {
		query, err := url.ParseQuery(r.URL.RawQuery)
		if err != nil {
			return badRequest("the query cannot be read: %v", err)
		}
		for _, name := range slices.Sorted(maps.Keys(query)) {
			if !slices.Contains(known, name) {
				return badRequest("unknown parameter %q; this route takes %s", name, strings.Join(known, ", "))
			}
			if len(query[name]) > 1 {
				return badRequest("give the parameter %q once", name)
			}
		}
		return nil
	})
}

type verdict struct {
	Status string `json:"status"`
}

func (handlers) health(w http.ResponseWriter, _ *http.Request) { writeJSON(w, verdict{"ok"}) }

func (h handlers) readiness(w http.ResponseWriter, _ *http.Request) {
	if err := h.service.Ready(); err != nil {
		writeError(w, err)
		return
	}
	writeJSON(w, verdict{"ready"})
}

func (h handlers) status(w http.ResponseWriter, _ *http.Request) { writeJSON(w, h.service.Status()) }
