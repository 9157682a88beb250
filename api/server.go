package api

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"github.com/cepd/cepd/internal/budget"
	"github.com/cepd/cepd/rules"
)

//go:embed openapi.yaml
var openAPI []byte

// Access says who may call the API.
type Access struct {
	// Token, if set, is the bearer token that every route needs, except /healthz, /readyz and the console's files.
	Token string
	// Loopback says that the server listens on a loopback address, and so refuses a foreign Host or Origin.
	Loopback bool
}

// NewServer returns a server for the service's routes, with its timeouts set.
func NewServer(service Service, access Access) *http.Server {
	service.RuleFileBytes = cmp.Or(service.RuleFileBytes, maxBodyBytes)
	service.ListBytes = cmp.Or(service.ListBytes, maxBodyBytes)
	stopping, stop := context.WithCancel(context.Background())
	h := handlers{Service: service, stopping: stopping, followers: make(chan struct{}, maxFollowers), readers: budget.NewPool(readersBytes)}
	server := &http.Server{
		Handler:           newRouter(h, access),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      2 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
	}
	server.RegisterOnShutdown(stop)
	return server
}

type handlers struct {
	Service
	// stopping ends when a shutdown begins. It ends streams and long runs, which the shutdown would otherwise wait for.
	stopping context.Context
	// followers has an item for each open stream of records.
	followers chan struct{}
	// readers is the memory of all pages and streams of records.
	readers *budget.Pool
}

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

	router.Get("/healthz", answerJSON(h.health))
	router.Get("/readyz", answerJSON(h.readiness))
	routeConsole(router, access)
	router.Group(func(router chi.Router) {
		if access.Token != "" {
			router.Use(requireToken(access.Token))
		}
		h.route(router)
	})
	return router
}

// route adds the routes that need the token.
func (h handlers) route(router chi.Router) {
	router.Get("/openapi.yaml", serveDocument("application/yaml", openAPI))
	router.Get("/rules.schema.json", serveDocument("application/json", rules.Schema()))
	router.Get("/v1/status", answerJSON(h.status))
	if h.Metrics != nil {
		router.Get("/metrics", h.Metrics.ServeHTTP)
	}
	if h.Events != nil {
		router.With(parameters("subject")).Post("/v1/events", answerJSON(h.postEvents))
	}
	if h.Records != nil {
		router.With(parameters("kind", "rule", "after", "before", "newest", "limit", "key", "match", "since", "until")).Get("/v1/records", answer(h.listRecords))
		router.With(parameters()).Get("/v1/records/{id}", answer(h.getRecord))
		router.With(parameters("kind", "rule", "after")).Get("/v1/records/stream", answer(h.followRecords))
	}
	if h.Alerts != nil {
		router.With(parameters("rule", "key", "match", "after", "limit")).Get("/v1/alerts", answerJSON(h.listAlerts))
	}
	if h.Silences != nil {
		h.routeSilences(router)
	}
	if h.Rules != nil {
		h.routeRules(router)
	}
	if h.Lists != nil {
		h.routeLists(router)
	}
	if h.Analysis != nil {
		h.routeAnalysis(router)
	}
	if h.Checkpoints != nil {
		router.With(parameters()).Post("/v1/checkpoints", answerJSON(h.postCheckpoint))
		router.With(parameters()).Post("/v1/savepoints", answer(h.postSavepoint))
	}
}

func serveDocument(contentType string, document []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = w.Write(document) // the client has gone, and there is nobody to tell
	}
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

type probeReply struct {
	Status  string `json:"status"`
	Warning string `json:"warning,omitempty"`
}

func (handlers) health(http.ResponseWriter, *http.Request) (probeReply, error) {
	return probeReply{Status: "ok"}, nil
}

func (h handlers) readiness(http.ResponseWriter, *http.Request) (probeReply, error) {
	reply := probeReply{Status: "ready"}
	if host, ok := h.Monitor.(interface{ Shortage() string }); ok {
		reply.Warning = host.Shortage()
	}
	return reply, h.Monitor.Ready()
}

func (h handlers) status(http.ResponseWriter, *http.Request) (Status, error) {
	return h.Monitor.Status(), nil
}
