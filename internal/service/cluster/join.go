package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cepd/cepd/internal/nats/natsio"
)

// ErrRefused means that a node differs from the members that are running.
var ErrRefused = errors.New("this node cannot join the cluster")

var (
	ping = Method[struct{}, struct{}]("ping")

	errNoLease  = errors.New("NATS has not given this node a lease")
	errFounding = errors.New("the cluster's first node is still starting")
)

// join waits for whatever passes by itself: an election, a founder at work, and members of another shape that have died.
func (n *Node) join(ctx context.Context) error {
	if n.settings.Predecessor != "" && n.answers(ctx, n.settings.Predecessor) { // the disk is a copy
		n.settings.Predecessor = ""
	}
	fault := natsio.NewFault("joining the cluster", n.log)
	for began := time.Now(); ; {
		var others []string
		err := n.update(ctx, func(ctx context.Context, r *Roster) error {
			_, err := n.removeDead(ctx, r)
			if others = r.Nodes(); err != nil {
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
			fault.Note(err)
		}
		if n.pause(ctx); ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

func (n *Node) answers(ctx context.Context, node string) bool {
	ctx, cancel := context.WithTimeout(ctx, natsTimeout)
	defer cancel()
	_, err := n.conn.Call(ctx, node, string(ping), []byte("{}"))
	return err == nil
}

// enter adds the node to a roster. One that is starting founds the cluster if it finds no members, and then holds every unit.
func (n *Node) enter(r *Roster, starting bool) error {
	if r.has(n.name) {
		return nil
	}
	if time.Now().After(n.lease.until()) {
		return errNoLease
	}
	units, sinks := r.UnitsOf(n.settings.Predecessor), r.SinksOf(n.settings.Predecessor)
	if r.remove(n.settings.Predecessor); len(r.Members) == 0 {
		r.Shape, r.Savepoint = n.settings.Shape, n.settings.Savepoint
		if units = nil; starting {
			r.Founder, units = n.name, n.settings.Units
		}
	} else if err := n.fits(*r, starting); err != nil {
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

func (n *Node) fits(r Roster, starting bool) error {
	running := strings.Join(r.Nodes(), ", ")
	if differences := n.settings.Shape.differences(r.Shape); differences != nil {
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
