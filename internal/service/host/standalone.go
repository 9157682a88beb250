package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/internal/nats/peers"
	"github.com/cepd/cepd/internal/nats/source"
	"github.com/cepd/cepd/internal/service/catalog"
	"github.com/cepd/cepd/internal/service/cluster"
)

// standalone is the coordinator of a process that works alone. It needs no lease and no roster.
type standalone struct{ *Host }

// newStandalone refuses to start beside a cluster, which it would fight for the sources.
func newStandalone(ctx context.Context, h *Host) (coordinator, error) {
	if h.embedded != nil {
		return standalone{h}, nil
	}
	nodes, err := peers.LiveNodes(ctx, h.conn.Conn)
	if len(nodes) > 0 {
		err = fmt.Errorf("a cluster is running on this NATS (%s); join it with --cluster, or stop it first", strings.Join(nodes, ", "))
	}
	return standalone{h}, err
}

func (h standalone) start(ctx context.Context, from checkpoint.Savepoint) error {
	if err := h.startAllUnits(ctx, from); err != nil {
		return err
	}
	if err := os.Remove(nodeFile(h.config.Data)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// run stops for any unit that fails or is taken over. A sink that stops is only logged.
func (h standalone) run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, s := range h.slots {
		u, _ := s.get()
		group.Go(func() error { return sourceError(s.name, u.Run(ctx)) })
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

func (h standalone) input(sourceName string) source.Input {
	u, _ := h.slotsOf(sourceName)[0].get()
	return u.Input()
}

func (h standalone) reports(cluster.Roster) map[string]report {
	return map[string]report{"": h.report(nil)}
}

func (h standalone) withFixedRules(ctx context.Context, work func(*catalog.State) error) error {
	return h.catalog.WithLock(ctx, work)
}

func (standalone) holdsBack(catalog.Preview, bool) bool { return false }
