// Package api is cepd's HTTP interface: its routes, its requests and replies, and who may call it.
// Start with [Service], which is what the routes call, and [NewServer]. The types of requests and replies are aliases,
// which lead to the comments on their fields. openapi.yaml describes their JSON.
package api

import (
	"context"
	"net/http"

	"github.com/cepd/cepd/engine"
)

// Service is the running cepd behind the routes, in parts. A part that is nil has no routes, but Monitor is required.
// Methods are called from many goroutines. An error that is not a [Refusal] is answered with 503.
//
// The parts' interfaces never gain a method. New routes come as a new part, and new parameters as fields of a query or an [Edit].
type Service struct {
	Monitor Monitor
	Events  Events
	// Inputs, if it is nil, has every event taken for JSON.
	Inputs      Inputs
	Records     Records
	Alerts      Alerts
	Silences    Silences
	Rules       Rules
	Lists       Lists
	Entries     Entries
	Checkpoints Checkpoints
	Analysis    Analysis
	Queries     Queries
	Audit       Audit
	// Metrics answers GET /metrics.
	Metrics http.Handler
	// RuleFileBytes and ListBytes bound the bodies of those uploads. Zero means 32 MiB.
	RuleFileBytes, ListBytes int
}

// Monitor says how a service is doing.
type Monitor interface {
	// Ready returns why events are not being matched, or nil.
	Ready() error
	Status() Status
}

// Inputs says what the sources take: JSON objects, lines of text, or documents that list their events.
type Inputs interface {
	// InputOf returns how messages on a subject are read. An empty subject asks for the default one.
	InputOf(ctx context.Context, subject string) engine.Input
}

// Events publishes events to a service's sources.
type Events interface {
	// Publish returns once every event is stored, each with the headers. An empty subject asks for the default one.
	Publish(ctx context.Context, subject string, headers map[string][]string, events [][]byte) error
}
