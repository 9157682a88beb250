// Package catalog keeps the rules and lists of a service: their texts, owners, versions and pauses.
// They are stored in NATS, where any process can change them and every process sees the change.
//
// Start with [Catalog]. Each edit in edit.go and reload.go builds the next [State] in a transaction, which
// Catalog.change then stores and applies. format.go describes what is stored, and repair.go mends it from the
// running state or from the copy in the data folder. audit.go checks who may make a change, and records it.
package catalog

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/cepd/cepd/internal/access"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/stores"
	"github.com/cepd/cepd/internal/retry"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/rules"
)

const (
	// changeTimeout bounds one change, from the wait for the lock until the change is in effect.
	changeTimeout = time.Minute
	// pollInterval is how often to look for a change that the watch has missed, and to remove unused parts.
	pollInterval = 5 * time.Second
)

// Settings are what this process needs to load and check rules.
type Settings struct {
	// Rules has the limits and the sources.
	Rules rules.Options
	// Paths are the rule files and their folders. Without any, the API may change rules that came from files.
	Paths []string
	// Check returns why the rules cannot run together, or nil.
	Check func(rules.Set) error
	// Peers is nil for a process that works alone.
	Peers Peers
	// Await, if set, is called without the lock after each change but a dry run, once apply has been given the change.
	// It returns when the change is in force, or sets the outcome's Pending.
	Await func(context.Context, *model.Outcome) error
	// Foresee, if set, is called without the lock after a dry run, and adds to the outcome what the running service would do.
	Foresee func(ctx context.Context, before, after *State, outcome *model.Outcome) error
	// Outbox, if set, returns the changes that another store has made and keeps until the audit trail has them.
	Outbox func(context.Context) ([]model.Change, error)
	// Copy is the path of the copy that [Catalog.KeepCopied] writes, and that fills in for what NATS has lost. It may be empty.
	Copy string
}

// ownedByFile reports whether a rule or list with this File can be changed only in that file.
func (s Settings) ownedByFile(file string) bool {
	return file != "" && (len(s.Paths) > 0 || s.Peers != nil && s.Peers.HaveFiles())
}

// Catalog is one process's view of the stored rules and lists. Its methods can be called from many goroutines.
type Catalog struct {
	store    *stores.Catalog
	settings Settings
	log      *slog.Logger

	current                atomic.Pointer[stored]
	lastReload, lastUpload atomic.Pointer[model.LoadStatus]

	// lock is held during a change, and guards the fields below. It is a channel so that waiting for it can be cancelled.
	lock    chan struct{}
	apply   func(context.Context, *State) error
	applied *State
	// verifiedSequence and verifiedLink are the head's sequence and the connection when the parts were last read in full.
	verifiedSequence uint64
	verifiedLink     connection.Link
}

// Open reads the stored catalog, which is empty on a first start. It repairs one that is damaged.
func Open(ctx context.Context, store *stores.Catalog, settings Settings, log *slog.Logger) (*Catalog, error) {
	c := &Catalog{store: store, settings: settings, log: log, lock: make(chan struct{}, 1), verifiedLink: store.Link()}
	c.current.Store((&stored{state: emptyState()}).unsaved())
	err := c.locked(ctx, func(ctx context.Context) error {
		_, err := c.refresh(ctx)
		if err == nil {
			c.reportLaterParts(ctx)
		}
		return err
	})
	if warning := c.State().Warning(); warning != "" {
		log.Error(warning)
	}
	return c, err
}

// State returns the newest state that this process knows.
func (c *Catalog) State() *State { return c.current.Load().state }

// IsNew reports whether nothing has ever been stored.
func (c *Catalog) IsNew() bool { return c.current.Load().head.Revision == 0 }

// LastReload returns how the last reload went, or nil before the first reload.
func (c *Catalog) LastReload() *model.LoadStatus { return c.lastReload.Load() }

// LastUpload returns how the last upload went, or nil before the first rule or list has been sent.
func (c *Catalog) LastUpload() *model.LoadStatus { return c.lastUpload.Load() }

// Attach registers the function that puts states into effect. It is called with each state of other rules after running, one at a
// time, and again until it succeeds. A change returns only once it has been applied.
func (c *Catalog) Attach(running *State, apply func(context.Context, *State) error) {
	c.lock <- struct{}{}
	c.applied, c.apply = running, apply
	<-c.lock
}

// Import replaces the rules and lists with those of an export. No version number that has been used is used again.
// origin identifies the export. If the last import had the same origin, Import does nothing, so that a restart with the
// same flags undoes no change. An empty origin keeps the one that the export holds.
func (c *Catalog) Import(ctx context.Context, data []byte, origin string) error {
	var whole export
	if err := decodeVersioned(data, &whole); err != nil {
		return fmt.Errorf("read the rules: %w", err)
	}
	_, err := c.change(ctx, false, func(tx *transaction) error {
		if origin != "" && origin == tx.origin {
			return nil
		}
		tx.origin = cmp.Or(origin, whole.Origin)
		clear(tx.rules)
		clear(tx.lists)
		tx.changed, tx.loss, tx.via = true, nil, viaSavepoint
		if err := tx.restoreTrail(whole.Trail); err != nil {
			return err
		}
		if origin != "" {
			tx.record(model.Change{Action: "savepoint.restore", Target: origin, Detail: "the service started from the savepoint of that time"})
		}
		return tx.addAll(whole.shard, emptyState(), tx.settings)
	})
	return err
}

// CatchUp returns once this process runs what is stored.
func (c *Catalog) CatchUp(ctx context.Context) error { return c.locked(ctx, c.catchUp) }

func (c *Catalog) locked(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	select {
	case c.lock <- struct{}{}:
		defer func() { <-c.lock }()
		return work(ctx)
	case <-ctx.Done():
		return fmt.Errorf("nothing was changed, since an earlier change is still under way: %w", ctx.Err())
	}
}

// change is commit, and then waits for the change to be in force, or foresees that of a dry run.
func (c *Catalog) change(ctx context.Context, dryRun bool, plan func(*transaction) error) (model.Outcome, error) {
	attached := false
	var before, after *State
	outcome, err := c.commit(ctx, dryRun, func(tx *transaction) error {
		before, after, attached = c.State(), tx.State, c.apply != nil
		return plan(tx)
	})
	if err == nil && !dryRun && attached && c.settings.Await != nil {
		err = c.settings.Await(ctx, &outcome)
	}
	if err == nil && dryRun && c.settings.Foresee != nil {
		err = c.settings.Foresee(ctx, before, after, &outcome)
	}
	return outcome, err
}

// commit runs plan on the newest state, stores the result and applies it. It starts over if another process stores first.
func (c *Catalog) commit(ctx context.Context, dryRun bool, plan func(*transaction) error) (outcome model.Outcome, err error) {
	err = c.locked(ctx, func(ctx context.Context) (err error) {
		for err = stores.ErrMoved; errors.Is(err, stores.ErrMoved); {
			outcome, err = c.tryChange(ctx, dryRun, plan)
		}
		if err != nil || dryRun {
			return err
		}
		if err := c.applyLatest(ctx); err != nil {
			return fmt.Errorf("the change is stored, and takes effect as soon as it can: %w", err)
		}
		return nil
	})
	return outcome, err
}

func (c *Catalog) tryChange(ctx context.Context, dryRun bool, plan func(*transaction) error) (model.Outcome, error) {
	sequence, err := c.refresh(ctx)
	if err != nil {
		return model.Outcome{}, err
	}
	current := c.current.Load()
	tx := transaction{State: current.state.clone(), settings: c.settings, caller: access.From(ctx), now: time.Now().UTC().Truncate(time.Millisecond)}
	if err := plan(&tx); err != nil {
		return model.Outcome{}, err
	}
	if err := tx.permit(); err != nil {
		return model.Outcome{}, err
	}
	if err := tx.finish(); err != nil {
		return model.Outcome{}, err
	}
	if dryRun || !tx.changed {
		return tx.outcome, nil
	}
	if c.apply != nil && !tx.automatic { // a change at the start, or of the files, is no sign that somebody has looked at the rules
		tx.loss = nil
	}
	if tx.recorded == nil && tx.via != viaSavepoint {
		tx.recordEarlier(ctx)
	}
	if err := tx.extendTrail(current.state); err != nil {
		return model.Outcome{}, err
	}
	next, err := current.save(ctx, c.store, tx.State, sequence)
	if err != nil {
		return model.Outcome{}, err
	}
	c.current.Store(next)
	c.logOutcome(tx.outcome, tx.caller.Name)
	return tx.outcome, nil
}

// refresh catches up with NATS, after any repair that it needs, and returns the stream sequence of the head.
func (c *Catalog) refresh(ctx context.Context) (uint64, error) {
	var failed uint64
	var r repair
	for {
		encoded, sequence, err := c.store.Head.Read(ctx)
		if err != nil {
			return 0, fmt.Errorf("read the stored rules: %w", err)
		}
		if encoded != nil && bytes.Equal(encoded, c.current.Load().encoded) {
			return sequence, nil
		}
		done, err := c.adopt(ctx, encoded, sequence, &r)
		switch {
		case done:
			return sequence, nil
		case err == nil || errors.Is(err, stores.ErrMoved):
		case sequence != failed: // another process may have replaced the head and removed its parts
			failed = sequence
		default:
			return 0, fmt.Errorf("read the stored rules: %w", err)
		}
	}
}

func (c *Catalog) applyLatest(ctx context.Context) error {
	state := c.State()
	if c.apply == nil || state.SameRules(c.applied) {
		return nil
	}
	err := c.apply(ctx, state)
	if err == nil {
		c.applied = state
	}
	return err
}

// Run follows the changes of other processes, finishes interrupted changes and removes unused parts, until ctx ends.
func (c *Catalog) Run(ctx context.Context) {
	retrying := retry.New("keeping the rules up to date", c.log)
	polls := time.Tick(pollInterval)
	moved := c.store.Head.Watch(ctx) // polling covers for the watch while it does not work
	var swept *stored
	for {
		polled := false
		select {
		case <-moved:
		case <-polls:
			polled = true
		case <-ctx.Done():
			return
		}
		err := c.locked(ctx, c.verifyIfInDoubt)
		if err == nil {
			err = c.CatchUp(ctx)
		}
		if current := c.current.Load(); err == nil && polled && current != swept {
			err = current.sweep(ctx, c.store)
			if err == nil {
				swept = current
			}
		}
		for err != nil {
			if retrying.Wait(ctx, err) != nil {
				return
			}
			err = c.CatchUp(ctx)
		}
		retrying.Succeeded()
	}
}

func (c *Catalog) catchUp(ctx context.Context) error {
	if _, err := c.refresh(ctx); err != nil {
		return err
	}
	return c.applyLatest(ctx)
}

// maxLogged bounds the lines that one change puts in the log.
const maxLogged = 20

func (c *Catalog) logOutcome(outcome model.Outcome, by string) {
	changes := 0
	log := func(message string, args ...any) {
		changes++
		if changes <= maxLogged {
			c.log.Info(message, append(args, "by", by)...)
		}
	}
	for _, rule := range outcome.Rules {
		if rule.Changed {
			log("a rule changed", "rule", rule.ID, "version", rule.Version, "paused", rule.Paused, "state", rule.State, "reason", rule.Reason)
		}
	}
	for _, list := range outcome.Lists {
		if list.State != Unchanged {
			log("a list changed", "list", list.Name, "state", list.State, "size", list.Size)
		}
	}
	if changes > maxLogged {
		c.log.Info("more rules and lists changed", "count", changes-maxLogged)
	}
}
