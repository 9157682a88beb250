package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/nats/partition"
	"github.com/cepd/cepd/internal/nats/peers"
	"github.com/cepd/cepd/internal/retry"
	"github.com/cepd/cepd/internal/service/cluster"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/internal/service/unit"
)

const (
	// callTimeout bounds the wait for a reply that takes a node no time.
	callTimeout = 5 * time.Second
	// moveTimeout is how long a call waits for a unit that is moving between two nodes.
	moveTimeout  = 20 * time.Second
	pollInterval = 100 * time.Millisecond
	// maxConcurrentCalls bounds the units of a cluster that are called at once.
	maxConcurrentCalls = 16
)

// unitCall is a request that is answered by a unit, in whichever process it runs.
// To add one, define it below and list it in handleUnitCalls.
type unitCall[R any] struct {
	// method's reply is nil if the node does not run the unit.
	method cluster.Method[unitRequest, *R]
	// slow says that the call takes a checkpoint, and gets the time for one.
	slow   bool
	answer func(context.Context, *slot, *unit.Unit, unitRequest) (R, error)
}

type unitRequest struct {
	Unit   string        `json:"unit"`
	Rule   string        `json:"rule,omitempty"`
	Key    []string      `json:"key,omitempty"`
	Firing firingRequest `json:"firing,omitzero"`
	// Inputs are the ids of the rules that Rule reads.
	Inputs []string `json:"inputs,omitempty"`
}

type stepsReply struct{ Steps []engine.StepStatus }

var keyCall = unitCall[model.LiveKey]{
	method: "key",
	answer: func(ctx context.Context, _ *slot, u *unit.Unit, r unitRequest) (model.LiveKey, error) {
		type inspected struct {
			model.LiveKey
			err error
		}
		found, err := unit.Read(ctx, u, func(e *engine.Engine) (found inspected) {
			found.Watermark = e.Watermark()
			found.KeyState, found.err = e.Inspect(r.Rule, r.Key)
			return found
		})
		if w := u.Warming(); found.err != nil && w != nil && slices.Contains(w.Rules, r.Rule) {
			found.err = errors.New("the rule is warming up, and has no keys until that is done")
		}
		return found.LiveKey, cmp.Or(err, found.err)
	},
}

var watermarkCall = unitCall[time.Time]{
	method: "watermark",
	answer: func(ctx context.Context, _ *slot, u *unit.Unit, _ unitRequest) (time.Time, error) {
		return unit.Read(ctx, u, (*engine.Engine).Watermark)
	},
}

var pastCall = unitCall[unit.Past]{
	method: "past",
	answer: func(ctx context.Context, _ *slot, u *unit.Unit, r unitRequest) (unit.Past, error) {
		return u.Past(ctx, append(r.Inputs, r.Rule))
	},
}

var stepsCall = unitCall[stepsReply]{
	method: "steps",
	answer: func(ctx context.Context, _ *slot, u *unit.Unit, r unitRequest) (stepsReply, error) {
		return unit.Read(ctx, u, func(e *engine.Engine) stepsReply { return stepsReply{e.Steps(r.Rule)} })
	},
}

var checkpointCall = unitCall[model.Checkpoint]{
	method: "checkpoint",
	slow:   true,
	answer: func(ctx context.Context, s *slot, u *unit.Unit, _ unitRequest) (model.Checkpoint, error) {
		info, err := u.Checkpoint(ctx)
		return s.describeCheckpoint(info), err
	},
}

var savepointCall = unitCall[unitSavepoint]{
	method: "savepoint",
	slow:   true,
	answer: func(ctx context.Context, s *slot, u *unit.Unit, _ unitRequest) (unitSavepoint, error) {
		saved, err := u.Savepoint(ctx)
		return unitSavepoint{s.name: saved}, err
	},
}

func (h *Host) handleUnitCalls() {
	keyCall.handle(h)
	firingCall.handle(h)
	watermarkCall.handle(h)
	pastCall.handle(h)
	stepsCall.handle(h)
	checkpointCall.handle(h)
	savepointCall.handle(h)
}

// Inspect returns what a live rule holds for a key.
func (h *Host) Inspect(ctx context.Context, rule engine.Rule, key []string) (model.LiveKey, error) {
	return keyCall.call(ctx, h, h.requestForKey(rule, key))
}

// Watermark returns the watermark of the unit that keeps a key.
func (h *Host) Watermark(ctx context.Context, rule engine.Rule, key []string) (time.Time, error) {
	return watermarkCall.call(ctx, h, h.requestForKey(rule, key))
}

// Past returns how far the unit that keeps a key has come, and when it ran which versions of a rule and of its inputs.
func (h *Host) Past(ctx context.Context, rule engine.Rule, key, inputs []string) (unit.Past, error) {
	request := h.requestForKey(rule, key)
	request.Inputs = inputs
	return pastCall.call(ctx, h, request)
}

func (h *Host) requestForKey(rule engine.Rule, key []string) unitRequest {
	slots := h.slotsOf(rule.Source)
	keeper := slots[partition.OfKey(slots[0].source.Partitions, rule, key, h.catalog.State().Running()...)]
	return unitRequest{Unit: keeper.name, Rule: rule.ID, Key: key}
}

// Steps returns the counters of a live rule's steps, summed over its source's units.
func (h *Host) Steps(ctx context.Context, rule engine.Rule) ([]engine.StepStatus, error) {
	replies, err := stepsCall.callEach(ctx, h, h.slotsOf(rule.Source), rule.ID)
	var parts [][]engine.StepStatus
	for _, reply := range replies {
		parts = append(parts, reply.Steps)
	}
	return partition.SumSteps(parts), err
}

// Checkpoint takes a checkpoint of every unit, and returns once they are stored.
func (h *Host) Checkpoint(ctx context.Context) ([]model.Checkpoint, error) {
	return checkpointCall.callEach(ctx, h, h.slots, "")
}

// handle has the node answer the call for the units that it runs.
func (c unitCall[R]) handle(h *Host) {
	cluster.Handle(h.node, c.method, func(ctx context.Context, request unitRequest) (*R, error) {
		reply, err := c.callLocal(ctx, h, request)
		if errors.Is(err, errNotHere) {
			return nil, nil
		}
		return &reply, err
	})
}

func (c unitCall[R]) callLocal(ctx context.Context, h *Host, request unitRequest) (reply R, err error) {
	s := h.slotNamed(request.Unit)
	err = s.use(ctx, func(ctx context.Context, u *unit.Unit) (err error) {
		reply, err = c.answer(ctx, s, u, request)
		return err
	})
	return reply, err
}

// call returns one unit's reply. In a cluster, it follows a unit that is moving.
func (c unitCall[R]) call(ctx context.Context, h *Host, request unitRequest) (R, error) {
	if h.node == nil {
		return c.callLocal(ctx, h, request)
	}
	timeout := callTimeout
	if c.slow {
		timeout += h.config.Checkpoint.Timeout
	}
	moving, cancel := context.WithTimeout(ctx, moveTimeout)
	defer cancel()
	var reply *R
	var failure error
	err := poll(moving, func() error {
		node := h.node.Roster().Units[request.Unit]
		if node == "" {
			return errors.New("no node runs it")
		}
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		reply, failure = cluster.Call(ctx, h.node, node, c.method, request)
		if errors.Is(failure, peers.ErrNoAnswer) {
			return failure
		}
		if failure == nil && reply == nil {
			return fmt.Errorf("node %s has not started it yet", node)
		}
		return nil // the node has answered, if only with a failure
	})
	if err := cmp.Or(err, failure); err != nil {
		return *new(R), sourceError(request.Unit, err)
	}
	return *reply, nil
}

// callEach returns the replies of several units, in order. A standalone process, whose units share one disk, calls
// them in turn. A cluster calls them concurrently, and gives up at the first failure.
func (c unitCall[R]) callEach(ctx context.Context, h *Host, slots []*slot, rule string) ([]R, error) {
	replies := make([]R, len(slots))
	call := func(ctx context.Context, i int) (err error) {
		replies[i], err = c.call(ctx, h, unitRequest{Unit: slots[i].name, Rule: rule})
		return err
	}
	if h.node == nil {
		var failures error
		for i, s := range slots {
			failures = errors.Join(failures, sourceError(s.name, call(ctx, i)))
		}
		return replies, failures
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrentCalls)
	for i := range slots {
		group.Go(func() error { return call(ctx, i) })
	}
	return replies, group.Wait()
}

// poll calls try until it succeeds. If ctx ends first, it returns the last failure.
func poll(ctx context.Context, try func() error) error {
	for {
		err := try()
		if err == nil || retry.Sleep(ctx, pollInterval) != nil {
			return err
		}
	}
}
