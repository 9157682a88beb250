// Package catalog owns the rules and lists of a service: their texts, owners, versions and pauses.
// It keeps them in NATS, where any process can change them and every process sees the change.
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

	"github.com/cepd/cepd/internal/nats/natsio"
	"github.com/cepd/cepd/rules"
)

const (
	// changeTimeout bounds one change, from the wait for its turn until it runs.
	changeTimeout = time.Minute
	// pollInterval is how soon a change is found that the watch has missed, and how often unused parts are removed.
	pollInterval = 5 * time.Second
)

// Settings is what this process holds rules against.
type Settings struct {
	// Rules has the limits and the sources.
	Rules rules.Options
	// Paths are the rule files and their folders. With none, what files once brought is the API's to change.
	Paths []string
	// Check says why a set cannot run as a whole.
	Check func(rules.Set) error
	// Peers is nil for a process that works alone.
	Peers Peers
}

func (s Settings) ownedByFile(file string) bool {
	return file != "" && (len(s.Paths) > 0 || s.Peers != nil && s.Peers.HaveFiles())
}

// Catalog is one process's view of the stored rules and lists. Its methods can be called from many goroutines.
type Catalog struct {
	store    *natsio.CatalogStore
	settings Settings
	log      *slog.Logger

	current                atomic.Pointer[stored]
	lastReload, lastUpload atomic.Pointer[Try]

	// turn is held through a change, and guards the fields below. It is a channel so that a wait for it can end.
	turn    chan struct{}
	adopt   func(context.Context, *State) error
	adopted *State
}

// Open reads the stored catalog, which is empty on a first start.
func Open(ctx context.Context, store *natsio.CatalogStore, settings Settings, log *slog.Logger) (*Catalog, error) {
	c := &Catalog{store: store, settings: settings, log: log, turn: make(chan struct{}, 1)}
	c.current.Store((&stored{state: emptyState()}).forgotten())
	return c, c.inTurn(ctx, func(ctx context.Context) error {
		_, err := c.refresh(ctx)
		return err
	})
}

// State returns the newest state that this process knows.
func (c *Catalog) State() *State { return c.current.Load().state }

// IsNew reports whether nothing has ever been stored.
func (c *Catalog) IsNew() bool { return c.current.Load().head.Revision == 0 }

// OwnedByFile reports whether what has this File can be changed only there.
func (c *Catalog) OwnedByFile(file string) bool { return c.settings.ownedByFile(file) }

// LastReload returns nil before the first reload.
func (c *Catalog) LastReload() *Try { return c.lastReload.Load() }

// LastUpload returns nil before the first rule or list has been sent.
func (c *Catalog) LastUpload() *Try { return c.lastUpload.Load() }

// Attach has each later state handed to adopt, one at a time, and again until that works. A change returns only then.
// running is the state that needs no adopting.
func (c *Catalog) Attach(running *State, adopt func(context.Context, *State) error) {
	c.turn <- struct{}{}
	c.adopted, c.adopt = running, adopt
	<-c.turn
}

// Import replaces the rules and lists with those of an export. Versions that have been used here stay used.
// If the last import had this origin it does nothing, so that a restart with the same flags undoes no change.
// An empty origin keeps that of the export.
func (c *Catalog) Import(ctx context.Context, data []byte, origin string) error {
	var whole export
	if err := decodeVersioned(data, &whole); err != nil {
		return fmt.Errorf("read the rules: %w", err)
	}
	_, err := c.change(ctx, false, func(d *draft) error {
		if origin != "" && origin == d.origin {
			return nil
		}
		d.origin = cmp.Or(origin, whole.Origin)
		clear(d.rules)
		clear(d.lists)
		for _, list := range whole.Lists {
			if err := d.addList(list, []byte(list.Values)); err != nil {
				return err
			}
		}
		d.changed = true
		return d.addRules(whole.shard, emptyState(), d.settings)
	})
	return err
}

// Hold calls work with the state that is running. Changes through this process wait until it returns.
func (c *Catalog) Hold(ctx context.Context, work func(*State) error) error {
	return c.inTurn(ctx, func(ctx context.Context) error {
		if err := c.catchUp(ctx); err != nil {
			return err
		}
		return work(c.State())
	})
}

func (c *Catalog) inTurn(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
		return work(ctx)
	case <-ctx.Done():
		return fmt.Errorf("nothing was changed, since an earlier change is still under way: %w", ctx.Err())
	}
}

// change works a plan out on the newest state, and again if another process stores its own change first.
func (c *Catalog) change(ctx context.Context, dryRun bool, plan func(*draft) error) (outcome Outcome, err error) {
	attached := false
	err = c.inTurn(ctx, func(ctx context.Context) (err error) {
		for err = natsio.ErrMoved; errors.Is(err, natsio.ErrMoved); {
			outcome, err = c.attempt(ctx, dryRun, plan)
		}
		if err != nil || dryRun {
			return err
		}
		attached = c.adopt != nil
		if err := c.handOver(ctx); err != nil {
			return fmt.Errorf("the change is stored, and takes effect as soon as it can: %w", err)
		}
		return nil
	})
	if err == nil && attached && c.settings.Peers != nil {
		err = c.spread(ctx)
	}
	return outcome, err
}

func (c *Catalog) attempt(ctx context.Context, dryRun bool, plan func(*draft) error) (Outcome, error) {
	sequence, err := c.refresh(ctx)
	if err != nil {
		return Outcome{}, err
	}
	current := c.current.Load()
	d := draft{State: current.state.clone(), settings: c.settings, now: time.Now().UTC().Truncate(time.Millisecond)}
	if err := plan(&d); err != nil {
		return Outcome{}, err
	}
	if err := d.finish(); err != nil {
		return Outcome{}, err
	}
	if dryRun || !d.changed {
		return d.outcome, nil
	}
	next, err := current.save(ctx, c.store, d.State, sequence)
	if err != nil {
		return Outcome{}, err
	}
	c.current.Store(next)
	c.logOutcome(d.outcome)
	return d.outcome, nil
}

// refresh catches up with NATS, and returns the sequence of its head.
func (c *Catalog) refresh(ctx context.Context) (uint64, error) {
	var failed []byte
	for {
		current := c.current.Load()
		encoded, sequence, err := c.store.Head.Read(ctx)
		next := current
		switch {
		case err != nil:
		case encoded != nil:
			next, err = current.load(ctx, c.store, encoded, c.settings)
			if err != nil && !bytes.Equal(encoded, failed) { // a newer head may have had its parts removed
				failed = encoded
				continue
			}
		case !c.IsNew():
			c.log.Warn("NATS has lost the stored rules; storing those that are running")
			if _, err = current.forgotten().save(ctx, c.store, current.state, 0); err == nil || errors.Is(err, natsio.ErrMoved) {
				continue
			}
		}
		if err != nil {
			return 0, fmt.Errorf("read the stored rules: %w", err)
		}
		c.current.Store(next)
		return sequence, nil
	}
}

func (c *Catalog) handOver(ctx context.Context) error {
	state := c.State()
	if c.adopt == nil || state == c.adopted {
		return nil
	}
	err := c.adopt(ctx, state)
	if err == nil {
		c.adopted = state
	}
	return err
}

// Run follows the changes of other processes, finishes those that were cut short and tidies NATS, until ctx ends.
func (c *Catalog) Run(ctx context.Context) {
	fault := natsio.NewFault("keeping the rules up to date", c.log)
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	var moved <-chan struct{}
	var swept *stored
	for {
		if moved == nil {
			moved, _ = c.store.Head.Watch(ctx) // the poll stands in until this works
		}
		tidy := false
		select {
		case <-moved:
		case <-ticker.C:
			tidy = true
		case <-ctx.Done():
			return
		}
		err := c.inTurn(ctx, c.catchUp)
		if current := c.current.Load(); err == nil && tidy && current != swept {
			if err = current.sweep(ctx, c.store); err == nil {
				swept = current
			}
		}
		for ; err != nil; err = c.inTurn(ctx, c.catchUp) {
			if fault.Wait(ctx, err) != nil {
				return
			}
		}
		fault.Clear()
	}
}

func (c *Catalog) catchUp(ctx context.Context) error {
	if _, err := c.refresh(ctx); err != nil {
		return err
	}
	return c.handOver(ctx)
}

// maxLogged bounds the lines that one change puts in the log.
const maxLogged = 20

func (c *Catalog) logOutcome(outcome Outcome) {
	changes := 0
	log := func(message string, args ...any) {
		if changes++; changes <= maxLogged {
			c.log.Info(message, args...)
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
