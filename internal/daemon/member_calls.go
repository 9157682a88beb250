package daemon

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/nats/natsio"
	"github.com/cepd/cepd/internal/nats/partition"
	"github.com/cepd/cepd/internal/service/cluster"
	"github.com/cepd/cepd/internal/service/unit"
)

const (
	// askTimeout bounds the wait for an answer that takes a node no time.
	askTimeout = 5 * time.Second
	// moveTimeout is how long a question waits for a unit that is between two nodes.
	moveTimeout = 20 * time.Second
	askPause    = 100 * time.Millisecond
	// mostAsked bounds the units that are asked at once.
	mostAsked = 16
)

// unitQuestion is put to the node that runs a unit. Its reply is nil if the unit is not there.
type unitQuestion struct {
	Unit string   `json:"unit"`
	Rule string   `json:"rule,omitempty"`
	Key  []string `json:"key,omitempty"`
}

var (
	askKey        = cluster.Method[unitQuestion, *api.LiveKey]("key")
	askWatermark  = cluster.Method[unitQuestion, *time.Time]("watermark")
	askSteps      = cluster.Method[unitQuestion, *struct{ Steps []engine.StepStatus }]("steps")
	askCheckpoint = cluster.Method[unitQuestion, *api.Checkpoint]("checkpoint")
	// askSavepoint is answered with a savepoint of that one unit.
	askSavepoint = cluster.Method[unitQuestion, *[]byte]("savepoint")
)

func (m *member) answerPeers() {
	cluster.Answer(m.node, catchUp, m.catchUp)
	cluster.Answer(m.node, askReport, func(_ context.Context, holders map[string]string) (report, error) { return m.report(holders), nil })
	answerForUnit(m, askKey, func(_ context.Context, q unitQuestion, u *unit.Unit) (api.LiveKey, error) {
		return inspect(u, q.Rule, q.Key)
	})
	answerForUnit(m, askWatermark, func(_ context.Context, _ unitQuestion, u *unit.Unit) (time.Time, error) { return watermarkOf(u), nil })
	answerForUnit(m, askSteps, func(_ context.Context, q unitQuestion, u *unit.Unit) (struct{ Steps []engine.StepStatus }, error) {
		return struct{ Steps []engine.StepStatus }{stepsIn(u, q.Rule)}, nil
	})
	answerForUnit(m, askCheckpoint, func(ctx context.Context, q unitQuestion, u *unit.Unit) (api.Checkpoint, error) {
		info, err := u.Checkpoint(ctx)
		p := m.place(q.Unit)
		return p.source.describeCheckpoint(p.index, info), err
	})
	answerForUnit(m, askSavepoint, func(ctx context.Context, q unitQuestion, u *unit.Unit) ([]byte, error) {
		var encoded bytes.Buffer
		saved, err := u.Savepoint(ctx)
		if err == nil {
			err = checkpoint.Savepoint{Units: map[string]checkpoint.Checkpoint{q.Unit: saved}}.Write(&encoded)
		}
		return encoded.Bytes(), err
	})
}

func answerForUnit[R any](m *member, method cluster.Method[unitQuestion, *R], answer func(context.Context, unitQuestion, *unit.Unit) (R, error)) {
	cluster.Answer(m.node, method, func(ctx context.Context, q unitQuestion) (*R, error) {
		var reply R
		err := m.with(ctx, m.place(q.Unit), func(ctx context.Context, u *unit.Unit) (err error) {
			reply, err = answer(ctx, q, u)
			return err
		})
		if errors.Is(err, errNotHere) {
			return nil, nil
		}
		return &reply, err
	})
}

// persist tries a job until it works or ctx ends, and then returns its last failure.
func persist(ctx context.Context, job func() error) error {
	for {
		err := job()
		if err == nil {
			return nil
		}
		select {
		case <-time.After(askPause):
		case <-ctx.Done():
			return err
		}
	}
}

// askUnit follows a unit that moves. patience bounds the wait for one node's answer.
func askUnit[R any](ctx context.Context, m *member, method cluster.Method[unitQuestion, *R], q unitQuestion, patience time.Duration) (R, error) {
	moving, cancel := context.WithTimeout(ctx, moveTimeout)
	defer cancel()
	var reply *R
	var failure error
	err := persist(moving, func() error {
		node := m.node.Roster().Units[q.Unit]
		if node == "" {
			return errors.New("no node runs it")
		}
		asking, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if reply, failure = cluster.Ask(asking, m.node, node, method, q); errors.Is(failure, natsio.ErrNoAnswer) {
			return failure
		}
		if failure == nil && reply == nil {
			return fmt.Errorf("node %s has not started it yet", node)
		}
		return nil
	})
	if err = cmp.Or(err, failure); err != nil {
		return *new(R), named(q.Unit, err)
	}
	return *reply, nil
}

func askUnits[R any](ctx context.Context, m *member, places []*place, method cluster.Method[unitQuestion, *R], rule string, patience time.Duration) (
	[]R, error,
) {
	replies := make([]R, len(places))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(mostAsked)
	for i, p := range places {
		group.Go(func() (err error) {
			replies[i], err = askUnit(ctx, m, method, unitQuestion{Unit: p.name, Rule: rule}, patience)
			return err
		})
	}
	return replies, group.Wait()
}

func (m *member) aboutKey(rule engine.Rule, key []string) unitQuestion {
	s := m.sources.named(rule.Source)
	return unitQuestion{Unit: partition.Units(s.Name, s.Partitions)[partition.OfKey(s.Partitions, rule, key)], Rule: rule.ID, Key: key}
}

func (m *member) inspect(rule engine.Rule, key []string) (api.LiveKey, error) {
	return askUnit(context.Background(), m, askKey, m.aboutKey(rule, key), askTimeout)
}

func (m *member) watermark(rule engine.Rule, key []string) (time.Time, error) {
	return askUnit(context.Background(), m, askWatermark, m.aboutKey(rule, key), askTimeout)
}

func (m *member) steps(rule engine.Rule) ([]engine.StepStatus, error) {
	places := slices.DeleteFunc(slices.Clone(m.places), func(p *place) bool { return p.source.Name != rule.Source })
	replies, err := askUnits(context.Background(), m, places, askSteps, rule.ID, askTimeout)
	return partition.SumSteps(each(replies, func(r struct{ Steps []engine.StepStatus }) []engine.StepStatus { return r.Steps })), err
}

func (m *member) Checkpoint(ctx context.Context) ([]api.Checkpoint, error) {
	return askUnits(ctx, m, m.places, askCheckpoint, "", m.config.Checkpoint.Timeout+askTimeout)
}
