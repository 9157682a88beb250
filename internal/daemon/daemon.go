// Package daemon is a running cepd: it locks the data folder, and joins a [host.Host] with the HTTP server.
// Start with [StartFrom].
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/service/analysis"
	"github.com/cepd/cepd/internal/service/host"
	"github.com/cepd/cepd/internal/service/metrics"
	"github.com/cepd/cepd/rules"
)

// Daemon is a running service.
type Daemon struct {
	lock *flock.Flock
	web  *webServer
	host *host.Host

	reloads chan struct{}
	stopped chan struct{}
	err     error
}

// Start returns once events that are published will be matched. Ending ctx stops the service; Wait says when it has.
// The API answers while the units recover.
// It runs the stored rules and the rule files of c. The seed is added to them as if it had been sent to the API.
func Start(ctx context.Context, c config.Config, seed rules.Set, log *slog.Logger) (*Daemon, error) {
	return StartFrom(ctx, c, seed, checkpoint.Savepoint{}, log)
}

// StartFrom is Start, with the rules and the state that a savepoint holds.
func StartFrom(ctx context.Context, c config.Config, seed rules.Set, from checkpoint.Savepoint, log *slog.Logger) (*Daemon, error) {
	d := &Daemon{reloads: make(chan struct{}), stopped: make(chan struct{})}
	if err := d.open(ctx, host.Options{Config: c, Seed: seed, Savepoint: from, Log: log}); err != nil {
		return nil, errors.Join(err, d.close())
	}
	go func() {
		defer close(d.stopped)
		err := d.host.Run(ctx, func(ctx context.Context) error { return d.serve(ctx, c, log) })
		d.err = errors.Join(err, d.close())
	}()
	select {
	case <-d.host.Recovered():
	case <-d.stopped:
		return nil, cmp.Or(d.err, ctx.Err())
	}
	ruleCount := len(d.host.Catalog().State().Set().Rules)
	if ruleCount == 0 {
		log.Warn("there are no rules yet; name some with --rules, or send them with cepd apply")
	}
	log.Info("cepd is ready", "http", d.web.url(), "nats", d.NATSURL(), "sources", len(c.Sources), "rules", ruleCount)
	return d, nil
}

// open takes the data folder and the port before it touches NATS, so that failing to get them disturbs no other process.
func (d *Daemon) open(ctx context.Context, options host.Options) (err error) {
	if err := options.Check(); err != nil {
		return err
	}
	d.lock, err = lockData(options.Config.Data)
	if err != nil {
		return err
	}
	d.web, err = listen(options.Config.HTTP)
	if err != nil {
		return err
	}
	tokens := &tokenReloader{config: options.Config, tokens: d.web.access.Tokens, log: options.Log}
	options.HTTP, options.ReloadTokens = d.web.url(), tokens.reload
	d.host, err = host.Open(ctx, options)
	return err
}

// serve answers HTTP requests and calls of Reload until ctx ends.
func (d *Daemon) serve(ctx context.Context, c config.Config, log *slog.Logger) error {
	h := d.host
	analyzer := analysis.New(c, h)
	service := api.Service{
		Monitor: h, Events: h, Inputs: h, Records: h, Alerts: h, Silences: h.Silences(), Checkpoints: h, Lists: h.Catalog(), Audit: h.Catalog(),
		Rules:   reloadingRules{Catalog: h.Catalog(), host: h, config: c, tokens: d.web.access.Tokens},
		Entries: h.Entries(), Analysis: analyzer, Queries: analyzer, Metrics: metrics.Handler(h.LocalStatus),
		RuleFileBytes: c.Limits.Rules.FileBytes, ListBytes: c.Limits.Rules.ListBytes,
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return d.web.serve(ctx, service, log) })
	for {
		select {
		case <-d.reloads:
			if err := h.ReloadTokens(ctx); err != nil && c.File != "" {
				log.Error("the tokens were not read again", "error", err)
			}
			if len(c.Rules) > 0 || d.web.access.Tokens.Len() == 0 {
				h.ReloadRuleFiles(ctx)
			}
		case <-ctx.Done():
			return group.Wait()
		}
	}
}

// close releases whatever open has got.
func (d *Daemon) close() error {
	if d.web != nil {
		_ = d.web.listener.Close() // it is closed already if serve has run
	}
	if d.host != nil {
		d.host.Close()
	}
	if d.lock != nil {
		return d.lock.Unlock()
	}
	return nil
}

// Wait returns when the service has stopped: nil if it was asked to, or else why it could not go on.
func (d *Daemon) Wait() error {
	<-d.stopped
	return d.err
}

// Reload has the tokens and the rule files read again, and returns once that has begun. The log and the status say how it went.
func (d *Daemon) Reload(ctx context.Context) {
	select {
	case d.reloads <- struct{}{}:
	case <-d.stopped:
	case <-ctx.Done():
	}
}

// HTTPAddr returns the host and port of the API.
func (d *Daemon) HTTPAddr() string { return d.web.listener.Addr().String() }

// NATSURL returns the URL of NATS, without any credentials.
func (d *Daemon) NATSURL() string { return d.host.NATSURL() }

// RuleOptions returns what a service checks rules against.
func RuleOptions(c config.Config) rules.Options { return host.RuleOptions(c) }

// CheckCycles refuses rules whose records would come back to their own source.
func CheckCycles(c config.Config, set rules.Set) error { return host.CheckCycles(c, set) }

// StoredSavepoint makes a savepoint of the newest checkpoints in a stopped service's data folder.
func StoredSavepoint(data string, log *slog.Logger) (checkpoint.Savepoint, error) {
	if _, err := os.Stat(data); err != nil {
		return checkpoint.Savepoint{}, fmt.Errorf("data folder: %w", err)
	}
	lock, err := lockData(data)
	if err != nil {
		return checkpoint.Savepoint{}, err
	}
	defer lock.Close()
	return host.StoredSavepoint(data, log)
}

// ErrDataInUse means that a running cepd has locked a data folder.
var ErrDataInUse = errors.New("another cepd is using it")

// lockData keeps a second process out of a data folder, where both would write the same files.
func lockData(path string) (*flock.Flock, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("data folder: %w", err)
	}
	lock := flock.New(filepath.Join(path, "lock"))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("data folder: %w", err)
	case !locked:
		return nil, fmt.Errorf("data folder %s: %w; stop that one, or choose another folder with --data", path, ErrDataInUse)
	}
	return lock, nil
}
