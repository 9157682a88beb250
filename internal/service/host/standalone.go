package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/peers"
	"github.com/cepd/cepd/internal/retry"
	"github.com/cepd/cepd/internal/service/catalog"
	"github.com/cepd/cepd/internal/service/cluster"
	"github.com/cepd/cepd/internal/service/unit"
)

// standalone is the coordinator of a process that works alone. It needs no lease and no roster.
type standalone struct {
	*Host
	// pinning is held while the revisions are pinned.
	pinning *semaphore.Weighted
}

// newStandalone refuses to start beside a cluster, which it would fight for the sources.
func newStandalone(ctx context.Context, h *Host) (coordinator, error) {
	alone := standalone{Host: h, pinning: semaphore.NewWeighted(1)}
	if h.embedded != nil {
		return alone, nil
	}
	nodes, err := peers.LiveNodes(ctx, h.conn.Conn)
	if len(nodes) > 0 {
		err = fmt.Errorf("a cluster is running on this NATS (%s); join it with --cluster, or stop it first", strings.Join(nodes, ", "))
	}
	return alone, err
}

// run stops for any unit that fails or is taken over. A sink that stops is only logged.
func (h standalone) run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return h.recoverAllUnits(ctx, h.takeSavepoint(), h.keepUnit) })
	group.Go(func() error { return h.removeNodeFile(ctx) })
	if !isClosed(ctx, h.accepting) { // a process that cannot start takes no sink over
		return group.Wait()
	}
	for name, s := range h.sinks {
		group.Go(func() error {
			if err := s.Run(ctx); err != nil {
				h.log.Warn("a sink has stopped", "sink", name, "error", err)
			}
			return nil
		})
	}
	return group.Wait()
}

// keepUnit runs a slot's unit, and recovers it whenever it has been interrupted.
func (h standalone) keepUnit(ctx context.Context, s *slot) error {
	for {
		if err := h.runUnit(ctx, s); !errors.Is(err, unit.ErrInterrupted) {
			return err
		}
		s.retire()
		restarting := retry.New("recovering a unit", h.log.With("unit", s.name))
		for err := h.restartUnit(ctx, s); err != nil; err = h.restartUnit(ctx, s) {
			s.setStartErr(err)
			if errors.Is(err, journal.ErrFenced) || restarting.Wait(ctx, err) != nil {
				return err
			}
		}
	}
}

// removeNodeFile waits until the data folder has all that the cluster's checkpoints have.
func (h standalone) removeNodeFile(ctx context.Context) error {
	if !isClosed(ctx, h.recovered) {
		return nil
	}
	if err := os.Remove(nodeFile(h.config.Data)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// isClosed waits for a channel to be closed, and is false if ctx ends first.
func isClosed(ctx context.Context, c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	case <-ctx.Done():
		return false
	}
}

func (h standalone) awaitRules(ctx context.Context) error {
	return h.awaitUnits(ctx, h.slots, h.revisions.newest())
}

func (h standalone) reports(cluster.Roster) map[string]report {
	return map[string]report{"": h.report(nil)}
}

// withFixedRules lets changes be stored meanwhile, and keeps them from the units. Only a unit that recovers takes them.
func (h standalone) withFixedRules(ctx context.Context, work func(*catalog.State) error) error {
	ctx, cancel := context.WithTimeout(ctx, changeWait)
	defer cancel()
	if err := h.pinning.Acquire(ctx, 1); err != nil {
		return err
	}
	defer h.pinning.Release(1)
	r := h.revisions
	var fixed revision
	r.update(func() { fixed, r.pinned = r.latest, r.latest })
	defer r.update(func() { r.pinned = revision{} })
	if err := h.awaitUnits(ctx, h.slots, fixed); err != nil {
		return err
	}
	if err := work(fixed.State); err != nil {
		return err
	}
	for _, s := range h.slots {
		if applied, _ := r.of(s); applied != fixed {
			return sourceError(s.name, errors.New("it was interrupted for a change of rules meanwhile; try again"))
		}
	}
	return nil
}

func (standalone) holdsBack(catalog.Preview, bool) bool { return false }
