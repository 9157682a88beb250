package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cepd/cepd/internal/nats/peers"
	"github.com/cepd/cepd/internal/retry"
)

// ErrRefused means that a node differs from the members that are running.
var ErrRefused = errors.New("this node cannot join the cluster")

var (
	ping = Method[struct{}, struct{}]("ping")

	errNoLease  = errors.New("NATS has not given this node a lease")
	errFounding = errors.New("the cluster's first node is still starting")
)

// join adds the node to the roster. It waits out an election in NATS, a founder that is still starting, and the leases
// of dead members whose settings differ.
func (n *Node) join(ctx context.Context) error {
	if n.settings.Predecessor != "" && n.answers(ctx, n.settings.Predecessor) { // it still runs, so this data folder is a copy of its folder
		n.settings.Predecessor = ""
	}
	retrying := retry.New("joining the cluster", n.log)
	for began := time.Now(); ; {
		var others []string
		err := n.update(ctx, func(ctx context.Context, r *Roster) error {
			_, err := n.removeDead(ctx, r)
			others = r.Nodes()
			if err != nil {
				return err
			}
			return n.enter(r, true)
		})
		switch {
		case err == nil || errors.Is(err, errFormat):
			return err
		case errors.Is(err, ErrRefused):
			answers := func(node string) bool { return n.answers(ctx, node) }
			if time.Since(began) > 2*leaseTime || slices.ContainsFunc(others, answers) {
				return err
			}
		case !errors.Is(err, errFounding) || time.Since(began) > leaseTime:
			retrying.Failed(err)
		}
		n.pause(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

func (n *Node) answers(ctx context.Context, node string) bool {
	ctx, cancel := context.WithTimeout(ctx, natsTimeout)
	defer cancel()
	_, err := peers.Call(ctx, n.conn, node, string(ping), []byte("{}"))
	return err == nil
}

// enter adds the node to a roster. A node that is starting and finds no members becomes the founder, and holds every unit.
func (n *Node) enter(r *Roster, starting bool) error {
	if r.has(n.name) {
		return nil
	}
	if time.Now().After(n.lease.until()) {
		return errNoLease
	}
	units, sinks := r.UnitsOf(n.settings.Predecessor), r.SinksOf(n.settings.Predecessor)
	r.remove(n.settings.Predecessor)
	if len(r.Members) == 0 {
		r.SharedSettings, r.Savepoint = n.settings.SharedSettings, n.settings.Savepoint
		units = nil
		if starting {
			r.Founder, units = n.name, n.settings.Units
		}
	} else if err := n.checkFit(*r, starting); err != nil {
		return err
	}
	r.Members[n.name] = Member{HTTP: n.settings.HTTP, Joined: time.Now().UTC(), Files: *n.files.Load()}
	for _, unit := range units {
		r.Units[unit] = n.name
	}
	for _, sink := range sinks {
		if slices.Contains(n.settings.Sinks, sink) {
			r.Sinks[sink] = n.name
		}
	}
	return nil
}

// checkFit returns why the node cannot join the members that are running, or nil.
func (n *Node) checkFit(r Roster, starting bool) error {
	running := strings.Join(r.Nodes(), ", ")
	if differences := n.settings.SharedSettings.differences(r.SharedSettings); differences != nil {
		return fmt.Errorf("%w, since it differs from the nodes that are running (%s):\n  %s\n"+
			"make them the same, or to change the cluster, stop all its nodes first", ErrRefused, running, strings.Join(differences, "\n  "))
	}
	if starting && n.settings.Savepoint != "" && n.settings.Savepoint != r.Savepoint {
		return fmt.Errorf("%w, since the nodes that are running (%s) did not start from this savepoint; "+
			"leave --from-savepoint out, or to go back to the savepoint, stop them first", ErrRefused, running)
	}
	if r.Founder != "" {
		return errFounding
	}
	return nil
}

// Founded reports whether the node is the cluster's first. It then holds every unit, and no other joins until it calls Run.
func (n *Node) Founded() bool { return n.Roster().Founder == n.name }
