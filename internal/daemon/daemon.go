// Package daemon owns a running cepd: it joins NATS, the catalog of rules, a unit for each source or partition,
// and the HTTP API, and stops them in order.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/files/rulefiles"
	"github.com/cepd/cepd/internal/nats/natsio"
	"github.com/cepd/cepd/internal/service/catalog"
	"github.com/cepd/cepd/rules"
)

// stopTimeout is how long a stop waits for open requests.
const stopTimeout = 5 * time.Second

// Daemon is a running service.
type Daemon struct {
	log     *slog.Logger
	web     *webServer
	nats    *natsio.Server // nil with an external server
	natsURL string
	conn    *natsio.Conn
	records *natsio.Records
	catalog *catalog.Catalog
	watcher *rulefiles.Watcher // nil without rule files
	sources sources
	sinks   sinks
	member  *member // nil without a cluster
	lock    *flock.Flock

	stopped chan struct{}
	err     error
}

// Start returns once events that are published will be matched. Ending ctx stops the service; Wait says when it has.
// It runs the stored rules and those of c.Rules. The seed is added to them as if it had been sent to the API.
func Start(ctx context.Context, c config.Config, seed rules.Set, log *slog.Logger) (*Daemon, error) {
	return StartFrom(ctx, c, seed, checkpoint.Savepoint{}, log)
}

// StartFrom is Start, with the rules and the state that a savepoint holds.
func StartFrom(ctx context.Context, c config.Config, seed rules.Set, from checkpoint.Savepoint, log *slog.Logger) (*Daemon, error) {
	d := &Daemon{log: log, stopped: make(chan struct{})}
	if err := d.open(ctx, c, seed, from); err != nil {
		return nil, errors.Join(err, d.close())
	}
	set := d.catalog.State().Set()
	if len(set.Rules) == 0 {
		log.Warn("there are no rules yet; name some with --rules, or send them with cepd apply")
	}
	log.Info("cepd is ready", "http", d.web.url(), "nats", d.natsURL, "sources", len(c.Sources), "rules", len(set.Rules))
	go func() {
		defer close(d.stopped)
		d.err = errors.Join(d.run(ctx, c), d.close())
	}()
	return d, nil
}

// Wait returns when the service has stopped: nil if it was asked to, or else why it could not go on.
func (d *Daemon) Wait() error {
	<-d.stopped
	return d.err
}

// HTTPAddr returns the host and port of the API.
func (d *Daemon) HTTPAddr() string { return d.web.listener.Addr().String() }

// NATSURL returns the URL of NATS, without any credentials.
func (d *Daemon) NATSURL() string { return d.natsURL }

// open claims the sources last, so that a process that cannot start fences off none that is running.
func (d *Daemon) open(ctx context.Context, c config.Config, seed rules.Set, from checkpoint.Savepoint) (err error) {
	if err := cmp.Or(checkSources(c, seed), checkSavepoint(c, from)); err != nil {
		return err
	}
	if d.lock, err = lockData(c.Data); err != nil {
		return err
	}
	if d.web, err = listen(c.HTTP); err != nil {
		return err
	}
	if err := d.connect(ctx, c); err != nil {
		return err
	}
	if c.Cluster == "" {
		err = d.checkAlone(ctx)
	} else if err = d.join(ctx, c, from); err == nil && !d.member.node.Founded() {
		from = checkpoint.Savepoint{} // the cluster has started from it already
	}
	if err != nil {
		return err
	}
	if d.sinks, err = openSinks(ctx, c.Sinks, d.records, d.log); err != nil {
		return err
	}
	if err := d.openCatalog(ctx, c, seed, from); err != nil {
		return err
	}
	if d.member != nil {
		return d.openMember(ctx, c, from)
	}
	state := d.catalog.State()
	if err := d.openUnits(ctx, c, state.Set(), from); err != nil {
		return err
	}
	d.catalog.Attach(state, func(ctx context.Context, next *catalog.State) error { return d.adopt(ctx, c, next) })
	return forgetNode(c.Data)
}

// named puts a source's name in front of an error, if there is one.
func named(source string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("source %s: %w", source, err)
}

func (d *Daemon) connect(ctx context.Context, c config.Config) (err error) {
	if c.NATS.URL == "" {
		if d.nats, err = natsio.StartServer(c, d.log); err != nil {
			return err
		}
		c.NATS.URL = d.nats.URL()
	}
	d.natsURL = natsio.Redact(c.NATS.URL)
	if d.conn, err = natsio.Connect(ctx, c.NATS, d.log); err != nil {
		return err
	}
	d.conn.Watch(d.nats)
	d.records, err = d.conn.OpenRecords(ctx, c.Records)
	return err
}

func (d *Daemon) run(ctx context.Context, c config.Config) error {
	group, ctx := errgroup.WithContext(ctx)
	background := func(job func(context.Context)) {
		group.Go(func() error {
			job(ctx)
			return nil
		})
	}
	// Requests can change the rules until the last has been answered, so the copy outlasts them.
	copying, stopCopying := context.WithCancel(context.WithoutCancel(ctx))
	background(func(context.Context) { d.keepCatalogCopied(copying, c.Data) })
	group.Go(func() error {
		defer stopCopying()
		return d.web.serve(ctx, d.service(c), d.log)
	})
	background(d.records.KeepTrimmed)
	background(d.catalog.Run)
	background(d.watchRuleFiles)
	if d.nats != nil {
		background(d.nats.KeepWorking)
	}
	if d.member != nil {
		group.Go(func() error { return d.member.run(ctx) })
		return group.Wait()
	}
	for _, u := range d.sources.units() {
		group.Go(func() error { return named(u.Name(), u.Run(ctx)) })
	}
	background(func(ctx context.Context) { d.sinks.run(ctx, d.log) })
	return group.Wait()
}

// close releases whatever open has got.
func (d *Daemon) close() error {
	if d.web != nil {
		_ = d.web.listener.Close() // serving has closed it, if it came to that
	}
	for _, u := range d.sources.units() {
		u.Close()
	}
	if d.member != nil {
		d.member.node.Leave()
	}
	if d.conn != nil {
		d.conn.Close()
	}
	if d.nats != nil {
		d.nats.Close()
	}
	if d.lock != nil {
		return d.lock.Unlock()
	}
	return nil
}
