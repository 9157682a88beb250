// Package sink owns the delivery of records to webhooks: which records a sink takes, their formats, the retries,
// and the state in NATS from which any process can go on where another stopped.
package sink

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/natsio"
)

const (
	// saveInterval is how often progress is saved that brought no delivery.
	saveInterval = time.Second
	// stopGrace is how long a stop waits for an open request, and then for NATS, so that no record is sent twice.
	stopGrace = 2 * time.Second
)

// ErrTakenOver means that another process has begun to send for the sink.
var ErrTakenOver = errors.New("another cepd has taken over this sink")

// Sink sends the records that its settings pick to one URL, at least once and in order.
type Sink struct {
	name, format string
	filter       filter
	endpoint     *endpoint
	records      *natsio.Records
	log          *slog.Logger
	fault        *natsio.Fault
	// resendInterval is how often firing alerts are sent to Alertmanager again.
	resendInterval time.Duration
	// failureLogged is zero while the receiver works.
	failureLogged time.Time
	// mayPost is nil unless the sink is shared.
	mayPost func() bool

	// saving keeps saves in order, and guards the three fields after it.
	saving   sync.Mutex
	store    *natsio.SinkStore
	revision uint64
	saved    []byte

	mu     sync.Mutex
	ledger ledger
	// failure is why the receiver took nothing at the last try, or why Run has failed.
	failure error
}

// Open returns a sink that is ready to run. One that is new to NATS starts at the records stored after this call.
// Opening a sink does not disturb a process that is running it.
func Open(ctx context.Context, settings config.Sink, records *natsio.Records, log *slog.Logger) (*Sink, error) {
	endpoint, err := newEndpoint(settings)
	if err != nil {
		return nil, err
	}
	log = log.With("sink", settings.Name)
	s := &Sink{
		name: settings.Name, format: settings.Format, filter: newFilter(settings), endpoint: endpoint, records: records,
		log: log, fault: natsio.NewFault("reading records for a sink", log), resendInterval: resendInterval,
	}
	if err := s.load(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

// PostOnlyWhile holds each request back while the condition fails. Call it before Run. Without it, a sender that has
// stood still would make one more request before it finds that it was taken over.
func (s *Sink) PostOnlyWhile(condition func() bool) { s.mayPost = condition }

// Run takes the sink over from any other sender, and sends until ctx ends, which is no error. It waits out every
// outage, and fails with ErrTakenOver when it is taken over in turn. It may be called again once it has returned.
func (s *Sink) Run(ctx context.Context) error {
	defer s.endpoint.client.CloseIdleConnections()
	s.setFailure(nil)
	sender := rand.Text()
	err := s.persist(ctx, func() error { return s.claim(ctx, sender) })
	if err == nil {
		err = s.persist(ctx, func() error { return s.work(ctx, sender) })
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

// persist tries a job until it works, or is sure not to.
func (s *Sink) persist(ctx context.Context, job func() error) error {
	for {
		err := job()
		if err == nil || errors.Is(err, ErrTakenOver) || errors.Is(err, errLedgerFormat) {
			return err
		}
		if err := s.fault.Wait(ctx, err); err != nil {
			return err
		}
	}
}

// work sends records until NATS fails or ctx ends.
func (s *Sink) work(ctx context.Context, sender string) error {
	if err := s.resume(ctx, sender); err != nil {
		return err
	}
	out, err := s.newOutlet(ctx)
	if err != nil {
		return err
	}
	s.fault.Clear()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.send(ctx, out) })
	group.Go(func() error { return s.tally(ctx) })
	group.Go(func() error { return s.keepSaved(ctx) })
	err = group.Wait()
	_ = s.save(ctx) // without it, the next sender only reads some records again
	return err
}

// tally reads ahead of the sending, to know how many records are owed. Once they have left the stream, nothing tells.
func (s *Sink) tally(ctx context.Context) error {
	var from natsio.Cursor
	s.edit(func(l *ledger) { from = l.countedOrDone() })
	tail := s.records.Tail(s.filter.kindsRead(), from)
	defer tail.Close()
	for {
		entry, err := tail.Next(ctx)
		if err != nil {
			return err
		}
		_, owed := s.filter.pick(entry)
		s.edit(func(l *ledger) { l.count(entry.Cursor, owed) })
	}
}

func (s *Sink) edit(change func(*ledger)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.ledger)
}

// outlasting returns a context that ends stopGrace after ctx.
func outlasting(ctx context.Context) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancel) })
	return longer, func() {
		stop()
		cancel()
	}
}

// Status is a sink's figures, since it was first opened by any process.
type Status struct {
	Name, Format string
	// Refused counts the records that the receiver will never take, and Lost those that left the stream unsent.
	Delivered, Refused, Lost uint64
	Pending                  uint64
	// Failure is why the sink is held up now, or nil.
	Failure error
	// LastError is the last failed or refused request, however long ago.
	LastError     string
	LastErrorTime time.Time
}

// Status may be called at any time.
func (s *Sink) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := &s.ledger
	return Status{
		Name: s.name, Format: s.format, Delivered: l.Delivered, Refused: l.Refused, Lost: l.Lost, Pending: l.pending(),
		Failure: cmp.Or(s.failure, s.fault.Err()), LastError: l.LastError, LastErrorTime: l.LastErrorTime,
	}
}
