package host

import (
	"context"
	"fmt"
	"slices"

	"github.com/cepd/cepd/internal/service/catalog"
	"github.com/cepd/cepd/internal/service/cluster"
)

// catchUpMethod returns once a node runs the stored rules. The reply names the node's units that have those rules,
// or that will read them before they match again.
var catchUpMethod = cluster.Method[struct{}, []string]("rules")

func (m *member) catchUp(ctx context.Context, _ struct{}) (upToDate []string, err error) {
	if err := m.catalog.CatchUp(ctx); err != nil {
		return nil, err
	}
	for _, s := range m.slots {
		if u, startErr := s.get(); u != nil || startErr != nil {
			upToDate = append(upToDate, s.name)
		}
	}
	return upToDate, nil
}

// Propagate also waits for units that are moving: the old node may still be matching until the new node has fenced it off.
func (m *member) Propagate(ctx context.Context) error {
	return poll(ctx, func() error {
		if err := m.node.Refresh(ctx); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		roster := m.node.Roster()
		upToDate := map[string][]string{}
		for _, result := range cluster.CallEach(ctx, m.node, roster.Nodes(), catchUpMethod, struct{}{}) {
			if result.Err != nil {
				return result.Err
			}
			upToDate[result.Member] = result.Reply
		}
		for _, s := range m.slots {
			if !slices.Contains(upToDate[roster.Units[s.name]], s.name) {
				return fmt.Errorf("%s is between two nodes", s.name)
			}
		}
		return nil
	})
}

// withFixedRules cannot keep other nodes from changing the rules, so it repeats the work if they did.
func (m *member) withFixedRules(ctx context.Context, work func(*catalog.State) error) error {
	const tries = 5
	for range tries {
		state := m.catalog.State()
		propagating, cancel := context.WithTimeout(ctx, moveTimeout)
		err := m.Propagate(propagating)
		cancel()
		if err == nil {
			err = work(state)
		}
		if err == nil {
			err = m.catalog.CatchUp(ctx)
		}
		if err != nil || m.catalog.State() == state {
			return err
		}
	}
	return fmt.Errorf("the rules or lists changed during each of %d tries; try again when they are left alone", tries)
}
