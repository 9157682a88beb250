// Package sink delivers records to webhooks, Slack and Alertmanager. It keeps its progress in NATS, so that any process
// can resume where another stopped. Start with [Sink.Run]; format.go lists the kinds of sink.
package sink

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/output"
	"github.com/cepd/cepd/internal/nats/stores"
	"github.com/cepd/cepd/internal/retry"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/internal/service/silence"
)

const (
	// saveInterval is how often progress is saved between deliveries.
	saveInterval = time.Second
	// stopGrace is how long a stop waits for an open request, and then for NATS, so that no record is sent twice.
	stopGrace = 2 * time.Second
	// alertCheckTimeout bounds how long Open waits for the stored alerts.
	alertCheckTimeout = 2 * time.Second
	// refusalsOfSink is how many refusals in a row are taken for a fault of the sink, and no longer of single records.
	refusalsOfSink = 3
)

// ErrTakenOver means that another process has begun to send for the sink.
var ErrTakenOver = errors.New("another cepd has taken over this sink")

// Service is what the sinks of one process share.
type Service struct {
	Records  *output.Records
	Index    *output.Index
	Silences *silence.Store
	// Rules is not used before Run.
	Rules Rules
	// PublicURL is where people reach the console, or empty.
	PublicURL string
}

// Sink sends the records that its settings pick to one URL, at least once and in order.
type Sink struct {
	Service
	settings  config.Sink
	format    format
	filter    filter
	kindsRead []string
	endpoint  *endpoint
	links     links
	log       *slog.Logger
	// reading retries after failures of NATS, posting after failures of the receiver, and asking after those of a unit.
	reading, posting, asking *retry.Job
	// resendInterval is how often firing alerts are sent to Alertmanager again.
	resendInterval   time.Duration
	conflictPatience time.Duration
	// mayPost is nil outside a cluster.
	mayPost func() bool

	// counted yields when the backlog has been counted further.
	counted chan struct{}
	// recounted says that records after the one being sent have been found to be lost.
	recounted       atomic.Bool
	silencedChanges atomic.Uint64

	// saving keeps saves in order, and guards the three fields after it.
	saving   sync.Mutex
	store    *stores.Sink
	revision uint64
	saved    []byte

	mu       sync.Mutex
	progress progress
	// sending is the position of the record that is being sent, or 0.
	sending uint64
	// failure is why the last request failed, or why Run has failed.
	failure error
}

// Open returns a sink that is ready to run. A sink with no stored progress starts at the records stored after this call.
// Opening a sink does not disturb a process that is running it.
func Open(ctx context.Context, settings config.Sink, service Service, log *slog.Logger) (*Sink, error) {
	format, known := formats[settings.Format]
	if !known {
		return nil, fmt.Errorf("unknown format %q", settings.Format)
	}
	endpoint, err := newEndpoint(settings, format)
	if err != nil {
		return nil, err
	}
	log = log.With("sink", settings.Name)
	s := &Sink{
		Service: service, settings: settings, format: format, filter: newFilter(settings, format), endpoint: endpoint,
		links: links(service.PublicURL), log: log, resendInterval: resendInterval, conflictPatience: conflictPatience,
		reading: retry.New("reading records for a sink", log), posting: retry.NewWithBackoff("sending", log, postBackoff),
		asking: retry.NewWithBackoff("finding the firing alerts for a sink", log, askBackoff), counted: make(chan struct{}, 1),
	}
	s.kindsRead = append(slices.Clip(settings.Kinds), string(engine.Resolved))
	if format.keepsAlerts {
		s.kindsRead = append(s.kindsRead, string(engine.Gap))
	}
	if s.filter.reminders {
		s.kindsRead = append(s.kindsRead, string(engine.Reminder))
	}
	if err := s.load(ctx); err != nil {
		return nil, err
	}
	// Alerts of a newer format stop the start. Any other failure to read them is left to Run, which retries.
	ctx, cancel := context.WithTimeout(ctx, alertCheckTimeout)
	defer cancel()
	if _, err := s.loadFiringAlerts(ctx); errors.Is(err, engine.ErrNewerFormat) {
		return nil, err
	}
	return s, nil
}

// PostOnlyWhile holds each request back while the condition fails. Call it before Run. Without it, a process that was
// paused would make one more request before it finds that another has taken the sink over.
func (s *Sink) PostOnlyWhile(condition func() bool) { s.mayPost = condition }

// Run takes the sink over from any other sender, and sends until ctx ends, when it returns nil. It waits out every
// outage. It fails with ErrTakenOver, or on stored state that it cannot read. It may be called again once it has returned.
func (s *Sink) Run(ctx context.Context) error {
	defer s.endpoint.client.CloseIdleConnections()
	s.setFailure(nil)
	sender := rand.Text()
	err := s.retry(ctx, func() error { return s.claim(ctx, sender) })
	if err == nil {
		err = s.retry(ctx, func() error { return s.work(ctx, sender) })
	}
	if ctx.Err() != nil {
		return nil
	}
	s.setFailure(err)
	return err
}

func (s *Sink) setFailure(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failure = err
}

func (s *Sink) setSending(position uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sending = position
}

// retry calls job until it succeeds, fails for good or ctx ends.
func (s *Sink) retry(ctx context.Context, job func() error) error {
	for {
		err := job()
		if err == nil || errors.Is(err, ErrTakenOver) || errors.Is(err, errProgressFormat) || errors.Is(err, engine.ErrNewerFormat) {
			return err
		}
		if err := s.reading.Wait(ctx, err); err != nil {
			return err
		}
	}
}

// work sends records until NATS fails or ctx ends.
func (s *Sink) work(ctx context.Context, sender string) error {
	if err := s.resume(ctx, sender); err != nil {
		return err
	}
	d, err := s.newSender(ctx)
	if err != nil {
		return err
	}
	s.reading.Succeeded()
	done, counted := s.cursors()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return d.sendRecords(ctx, done) })
	group.Go(func() error { return s.countBacklog(ctx, counted) })
	group.Go(func() error { return s.keepSaved(ctx) })
	group.Go(func() error { return s.keepReporting(ctx) })
	err = group.Wait()
	_ = s.save(ctx) // if this fails, the next sender only reads some records again
	return err
}

// withProgress calls use with the lock held.
func (s *Sink) withProgress(use func(*progress)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use(&s.progress)
}

// Status may be called at any time. Its counters begin when any process first opened the sink.
func (s *Sink) Status() model.SinkStatus {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &s.progress
	status := model.SinkStatus{
		Name: s.settings.Name, Format: s.settings.Format, Delivered: p.Delivered, Refused: p.Refused, Lost: p.Lost, Pending: p.pending(),
		Silenced: p.Silenced, RefusedInRow: p.RefusedInRow, LastError: p.LastError, LastErrorTime: p.LastErrorTime,
	}
	if err := cmp.Or(s.failure, s.reading.Err()); err != nil {
		status.Error = err.Error()
	} else if p.RefusedInRow >= refusalsOfSink {
		status.Error = fmt.Sprintf("the last %d records were refused: %s", p.RefusedInRow, p.LastError)
	}
	return status
}
