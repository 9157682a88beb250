package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cepd/cepd/internal/nats/natsio"
)

// Method names a question that members ask each other. Question and answer travel as JSON.
type Method[Question, Reply any] string

// Answer has the node answer a method from now on. The context ends when the node leaves.
func Answer[Q, R any](n *Node, method Method[Q, R], answer func(context.Context, Q) (R, error)) {
	n.answerers.Store(string(method), natsio.Answerer(func(_ string, data []byte) ([]byte, error) {
		var question Q
		if err := json.Unmarshal(data, &question); err != nil {
			return nil, err
		}
		reply, err := answer(n.life, question)
		if err != nil {
			return nil, err
		}
		return json.Marshal(reply)
	}))
}

var errStarting = errors.New("it is starting")

func (n *Node) answer(method string, question []byte) ([]byte, error) {
	found, _ := n.answerers.Load(method)
	if answer, ok := found.(natsio.Answerer); ok {
		return answer(method, question)
	}
	return nil, errStarting
}

// Ask returns a member's answer. It gives up when ctx ends or the member leaves the roster. The node answers itself without NATS.
func Ask[Q, R any](ctx context.Context, n *Node, member string, method Method[Q, R], question Q) (reply R, err error) {
	data, err := json.Marshal(question)
	if err != nil {
		return reply, err
	}
	if member == n.name {
		data, err = n.answer(string(method), data)
	} else {
		data, err = n.call(ctx, member, string(method), data)
	}
	if err == nil {
		err = json.Unmarshal(data, &reply)
	}
	if err != nil {
		return reply, fmt.Errorf("node %s: %w", member, err)
	}
	return reply, nil
}

func (n *Node) call(ctx context.Context, member, method string, question []byte) ([]byte, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		for ctx.Err() == nil && n.Roster().has(member) {
			select {
			case <-time.After(lookInterval):
			case <-ctx.Done():
			}
		}
	}()
	return n.conn.Call(ctx, member, method, question)
}

// Outcome is one member's answer, or why there is none.
type Outcome[R any] struct {
	Member string
	Reply  R
	Err    error
}

// AskEach asks members at once, and returns their outcomes in the same order.
func AskEach[Q, R any](ctx context.Context, n *Node, members []string, method Method[Q, R], question Q) []Outcome[R] {
	outcomes := make([]Outcome[R], len(members))
	var asking sync.WaitGroup
	for i, member := range members {
		asking.Go(func() {
			reply, err := Ask(ctx, n, member, method, question)
			outcomes[i] = Outcome[R]{Member: member, Reply: reply, Err: err}
		})
	}
	asking.Wait()
	return outcomes
}
