package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cepd/cepd/internal/retry"
	"github.com/cepd/cepd/internal/service/catalog"
	"github.com/cepd/cepd/internal/service/cluster"
)

// catchUpMethod has a node take the stored rules and entries. The reply names the node's units that have those rules,
// or that will read them before they match again.
var catchUpMethod = cluster.Method[struct{}, []string]("rules")

// catchUpWait is how long a node waits for its units before it replies. The caller asks again for those that are behind.
const catchUpWait = 200 * time.Millisecond

func (m *member) catchUp(ctx context.Context, _ struct{}) (upToDate []string, err error) {
	if err := m.catchUpWithStores(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, catchUpWait)
	defer cancel()
	latest := m.revisions.newest()
	for _, s := range m.slots {
		if u := s.get(); s.waitsToRetry() || u != nil && m.awaitUnits(ctx, []*slot{s}, latest) == nil {
			upToDate = append(upToDate, s.name)
		}
	}
	return upToDate, nil
}

// awaitRules also waits for units that are moving: the old node may still be matching until the new node has fenced it off.
// It returns when ctx ends, even within a round of calls.
func (m *member) awaitRules(ctx context.Context) error {
	why := errors.New("not every node has taken the change yet")
	for {
		round := make(chan error, 1)
		go func() { round <- m.askToCatchUp(ctx) }()
		select {
		case err := <-round:
			if err == nil {
				return nil
			}
			if ctx.Err() == nil {
				why = err
			}
		case <-m.ended:
			return errStopping
		case <-ctx.Done():
		}
		if retry.Sleep(ctx, pollInterval) != nil {
			return why
		}
	}
}

func (m *member) askToCatchUp(ctx context.Context) error {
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
		switch node := roster.Units[s.name]; {
		case node == "":
			return sourceError(s.name, errors.New("it is between two nodes"))
		case !slices.Contains(upToDate[node], s.name):
			return sourceError(s.name, fmt.Errorf("it is busy or recovering on node %s", node))
		}
	}
	return nil
}

// withFixedRules cannot keep other nodes from changing the rules, so it repeats the work if they did.
func (m *member) withFixedRules(ctx context.Context, work func(*catalog.State) error) error {
	const tries = 5
	for range tries {
		state := m.catalog.State()
		propagating, cancel := context.WithTimeout(ctx, moveTimeout)
		err := m.awaitRules(propagating)
		cancel()
		if err == nil {
			err = work(state)
		}
		if err == nil {
			err = m.catalog.CatchUp(ctx)
		}
		if err != nil || m.catalog.State().SameRules(state) {
			return err
		}
	}
	return fmt.Errorf("the rules or lists changed during each of %d tries; try again when they are left alone", tries)
}
