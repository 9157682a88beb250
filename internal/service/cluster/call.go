package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/cepd/cepd/internal/nats/peers"
)

// Method names a call between members. The request and the reply travel as JSON.
type Method[Request, Reply any] string

// handler answers one method, in JSON.
type handler func(request []byte) (reply []byte, err error)

var errStarting = errors.New("it is starting")

// Handle registers the function that answers a method on this node. Its context ends when the node leaves.
func Handle[Q, R any](n *Node, method Method[Q, R], handle func(context.Context, Q) (R, error)) {
	n.handlers.Store(string(method), handler(func(data []byte) ([]byte, error) {
		var request Q
		if err := json.Unmarshal(data, &request); err != nil {
			return nil, err
		}
		reply, err := handle(n.lifetime, request)
		if err != nil {
			return nil, err
		}
		return json.Marshal(reply)
	}))
}

func (n *Node) serve(method string, request []byte) ([]byte, error) {
	n.serving.RLock()
	defer n.serving.RUnlock()
	found, _ := n.handlers.Load(method)
	if handle, ok := found.(handler); ok {
		return handle(request)
	}
	return nil, errStarting
}

// waitForHandlers returns once the calls that are being answered have ended.
func (n *Node) waitForHandlers() {
	n.serving.Lock()
	defer n.serving.Unlock()
}

// Call returns a member's reply. It gives up when ctx ends or the member leaves the roster. A node calls itself without NATS.
func Call[Q, R any](ctx context.Context, n *Node, member string, method Method[Q, R], request Q) (reply R, err error) {
	data, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	if member == n.name {
		data, err = n.serve(string(method), data)
	} else {
		data, err = n.callRemote(ctx, member, string(method), data)
	}
	if err == nil {
		err = json.Unmarshal(data, &reply)
	}
	if err != nil {
		return reply, fmt.Errorf("node %s: %w", member, err)
	}
	return reply, nil
}

func (n *Node) callRemote(ctx context.Context, member, method string, request []byte) ([]byte, error) {
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watching.Go(func() {
		defer cancel()
		WaitUntil(ctx, func() bool { return !n.Roster().has(member) })
	})
	return peers.Call(ctx, n.conn, member, method, request)
}

// Result is one member's reply, or why there is none.
type Result[R any] struct {
	Member string
	Reply  R
	Err    error
}

// CallEach calls members concurrently, and returns their results in the same order.
func CallEach[Q, R any](ctx context.Context, n *Node, members []string, method Method[Q, R], request Q) []Result[R] {
	results := make([]Result[R], len(members))
	var calling sync.WaitGroup
	for i, member := range members {
		calling.Go(func() {
			reply, err := Call(ctx, n, member, method, request)
			results[i] = Result[R]{Member: member, Reply: reply, Err: err}
		})
	}
	calling.Wait()
	return results
}
