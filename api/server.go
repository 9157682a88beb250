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

	"github.com/cepd/cepd/internal/access"
	"github.com/cepd/cepd/internal/budget"
	"github.com/cepd/cepd/rules"
)

//go:embed openapi.yaml
var openAPI []byte

// Access says who may call the API.
type Access struct {
	// Token is a bearer token with every right, and Tokens are others. If there is any, every route needs one,
	// except /healthz, /readyz and the console's files.
	Token  string
	Tokens *Tokens
	// Loopback says that the server listens on a loopback address, and so refuses a foreign Host or Origin.
	Loopback bool
}

// NewServer returns a server for the service's routes, with its timeouts set.
func NewServer(service Service, allowed Access) *http.Server {
	service.RuleFileBytes = cmp.Or(service.RuleFileBytes, maxBodyBytes)
	service.ListBytes = cmp.Or(service.ListBytes, maxBodyBytes)
	stopping, stop := context.WithCancel(context.Background())
	h := handlers{Service: service, stopping: stopping, followers: make(chan struct{}, maxFollowers), readers: budget.NewPool(readersBytes)}
	server := &http.Server{
		Handler:           newRouter(h, allowed),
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

func newRouter(h handlers, allowed Access) http.Handler {
	router := chi.NewRouter()
	router.Use(middleware.SetHeader("X-Content-Type-Options", "nosniff"), middleware.GetHead)
	if allowed.Loopback {
		router.Use(refuseForeign)
	}
	router.NotFound(func(w http.ResponseWriter, r *http.Request) {
		writeProblem(w, http.StatusNotFound, fmt.Sprintf("there is no route %q", r.URL.Path))
	})
	router.MethodNotAllowed(methodNotAllowed(router))

	router.Get("/healthz", answerJSON(h.health))
	router.Get("/readyz", answerJSON(h.readiness))
	tokens := allowed.tokens()
	routeConsole(router, func() bool { return len(tokens()) > 0 })
	authenticated := router.With(authenticate(tokens))
	authenticated.With(parameters()).Get("/v1/whoami", answerJSON(whoami))
	h.route(routes{authenticated})
	return router
}

// route adds the routes that need a right.
func (h handlers) route(routes routes) {
	reading, admin := routes.needing(access.Read), routes.needing(access.Admin)
	reading.Get("/openapi.yaml", serveDocument("application/yaml", openAPI))
	reading.Get("/rules.schema.json", serveDocument("application/json", rules.Schema()))
	reading.Get("/v1/status", answerJSON(h.status))
	if h.Metrics != nil {
		reading.Get("/metrics", h.Metrics.ServeHTTP)
	}
	if h.Events != nil {
		routes.needing(access.Publish).With(parameters("subject", "eventsAt")).Post("/v1/events", answerJSON(h.postEvents))
	}
	if h.Records != nil {
		reading.With(parameters("kind", "rule", "after", "before", "newest", "limit", "key", "match", "since", "until")).Get("/v1/records", answer(h.listRecords))
		reading.With(parameters()).Get("/v1/records/{id}", answer(h.getRecord))
		reading.With(parameters("kind", "rule", "after")).Get("/v1/records/stream", answer(h.followRecords))
	}
	if h.Alerts != nil {
		reading.With(parameters("rule", "key", "match", "after", "limit")).Get("/v1/alerts", answerJSON(h.listAlerts))
	}
	if h.Audit != nil {
		reading.With(parameters("target", "kind", "action", "by", "after", "limit")).Get("/v1/audit", answerJSON(h.listChanges))
	}
	if h.Silences != nil {
		h.routeSilences(routes)
	}
	if h.Rules != nil {
		h.routeRules(routes)
	}
	if h.Lists != nil {
		h.routeLists(routes)
	}
	if h.Entries != nil {
		h.routeEntries(routes)
	}
	if h.Analysis != nil {
		h.routeAnalysis(routes)
	}
	if h.Queries != nil {
		h.routeQueries(routes)
	}
	if h.Checkpoints != nil {
		admin.With(parameters()).Post("/v1/checkpoints", answerJSON(h.postCheckpoint))
		admin.With(parameters()).Post("/v1/savepoints", answer(h.postSavepoint))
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
