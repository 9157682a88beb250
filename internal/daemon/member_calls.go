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
	"github.com/cepd/cepd/internal/cluster"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/natsio"
	"github.com/cepd/cepd/internal/partition"
	"github.com/cepd/cepd/internal/unit"
)

const (
	// askTimeout bounds the wait for an answer that takes a node no time.
	askTimeout = 5 * time.Second
	// moveTimeout is how long a question waits for a unit that is between two nodes.
	moveTimeout = 20 * time.Second
	askPause    = 100 * time.Millisecond
	// mostAsked bounds the units that are asked at once.
	mostAsked = 16
	// inputLife is how long a node trusts what it has found out about a source's stream.
	inputLife = 10 * time.Second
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

// Savepoint starts over if the rules change meanwhile, so that the file's rules are those of its state.
func (m *member) Savepoint(ctx context.Context) (checkpoint.Savepoint, error) {
	const tries = 5
	for range tries {
		savepoint := checkpoint.Savepoint{Created: time.Now(), Units: map[string]checkpoint.Checkpoint{}}
		state := m.catalog.State()
		if err := m.saveUnits(ctx, savepoint.Units); err != nil {
			return savepoint, err
		}
		err := m.catalog.CatchUp(ctx)
		if err == nil && m.catalog.State() != state {
			continue
		}
		if err == nil {
			savepoint.Catalog, err = state.Export()
		}
		return savepoint, err
	}
	return checkpoint.Savepoint{}, fmt.Errorf("the rules or lists changed during each of %d tries; try again when they are left alone", tries)
}

func (m *member) saveUnits(ctx context.Context, into map[string]checkpoint.Checkpoint) error {
	spreading, cancel := context.WithTimeout(ctx, moveTimeout)
	defer cancel()
	if err := m.Spread(spreading); err != nil {
		return err
	}
	replies, err := askUnits(ctx, m, m.places, askSavepoint, "", m.config.Checkpoint.Timeout+askTimeout)
	if err != nil {
		return err
	}
	for i, p := range m.places {
		one, err := checkpoint.ReadSavepoint(bytes.NewReader(replies[i]))
		if err != nil {
			return named(p.name, err)
		}
		into[p.name], replies[i] = one.Units[p.name], nil
	}
	return nil
}

// foundInput is a source's stream, and when that was looked up.
type foundInput struct {
	natsio.Input
	at time.Time
}

func (m *member) findInput(ctx context.Context, s config.Source) error {
	ctx, cancel := context.WithTimeout(ctx, findTimeout)
	defer cancel()
	input, err := m.conn.FindInput(ctx, s)
	if err == nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.inputs[s.Name] = foundInput{Input: input, at: time.Now()}
	}
	return err
}

// input looks the stream up again now and then, since no unit here may be there to notice that it was replaced.
func (m *member) input(source string) natsio.Input {
	m.mu.Lock()
	known := m.inputs[source]
	stale := time.Since(known.at) > inputLife
	if stale {
		m.inputs[source] = foundInput{Input: known.Input, at: time.Now()}
	}
	m.mu.Unlock()
	if stale && m.findInput(context.Background(), m.sources.named(source).Source) == nil {
		return m.input(source)
	}
	return known.Input
}
