// Package natsio keeps the old names of what has moved to the other packages of internal/nats.
//
//nolint:revive // the names are documented where they are defined
package natsio

import (
	"context"
	"log/slog"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/embedded"
	"github.com/cepd/cepd/internal/nats/output"
	"github.com/cepd/cepd/internal/nats/peers"
	"github.com/cepd/cepd/internal/nats/source"
	"github.com/cepd/cepd/internal/nats/stores"
	"github.com/cepd/cepd/internal/retry"
)

//go:fix inline
type Answerer = peers.Answerer

//go:fix inline
type CatalogStore = stores.Catalog

//go:fix inline
type Conn = source.Client

//go:fix inline
type Cursor = journal.Cursor

//go:fix inline
type History = source.History

//go:fix inline
type Input = source.Input

//go:fix inline
type Members = peers.Members

//go:fix inline
type Page = output.Page

//go:fix inline
type Records = output.Records

//go:fix inline
type Register = stores.Register

//go:fix inline
type Selection = output.Selection

//go:fix inline
type Server = embedded.Server

//go:fix inline
type SinkStore = stores.Sink

//go:fix inline
type Tail = output.Tail

//go:fix inline
type TailEntry = output.TailEntry

//go:fix inline
const CatalogBucket = stores.CatalogBucket

//go:fix inline
const SinkBucket = stores.SinkBucket

//go:fix inline
const RecordStream = output.RecordStream

var (
	ErrFenced   = journal.ErrFenced
	ErrMoved    = stores.ErrMoved
	ErrNoAnswer = peers.ErrNoAnswer
	ErrRewound  = output.ErrRewound
)

//go:fix inline
func IsLiteralSubject(subject string) bool { return connection.IsLiteralSubject(subject) }

//go:fix inline
func Overlaps(filters []string, filter string) bool { return connection.Overlaps(filters, filter) }

//go:fix inline
func Redact(urls string) string { return connection.Redact(urls) }

//go:fix inline
func ReadsRecords(s config.Source) bool { return source.ReadsRecords(s) }

//go:fix inline
func RecordSubject(kind engine.Kind, name string) string { return output.RecordSubject(kind, name) }

//go:fix inline
func SourceSubjects(name string) []string { return output.SourceSubjects(name) }

//go:fix inline
func StartServer(c config.Config, log *slog.Logger) (*embedded.Server, error) {
	return embedded.Start(c, log)
}

// Connect is connection.Connect, and source.NewClient for a caller that reads sources.
func Connect(ctx context.Context, settings config.NATS, log *slog.Logger) (*source.Client, error) {
	c, err := connection.Connect(ctx, settings, log)
	if err != nil {
		return nil, err
	}
	return source.NewClient(c), nil
}

// Fault is retry.Job, in which Note is Failed and Clear is Succeeded.
type Fault struct{ *retry.Job }

func NewFault(job string, log *slog.Logger) *Fault { return &Fault{retry.New(job, log)} }

func (f *Fault) Note(err error) time.Duration { return f.Failed(err) }

func (f *Fault) Clear() { f.Succeeded() }
