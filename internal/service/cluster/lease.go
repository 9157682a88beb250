package cluster

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/cepd/cepd/internal/retry"
)

const (
	// leaseTime is how long after its last renewal a node may be taken for dead.
	leaseTime     = 5 * time.Second
	renewInterval = 500 * time.Millisecond
	// natsTimeout bounds one renewal, and one update of the roster.
	natsTimeout = 2 * time.Second
	// steadyTime is how long a node must have renewed its own lease, without a break, before it takes another for dead.
	// An outage of NATS ends every lease, and this gives the other nodes time to renew theirs.
	steadyTime = 3 * time.Second
)

// lease tracks the renewals of this node's lease.
type lease struct {
	mu sync.Mutex
	// renewed is when the last renewal that worked was sent, and steady when the current run of successful renewals began.
	renewed, steady time.Time
	err             error
}

func (l *lease) record(sent time.Time, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		if l.err != nil || time.Since(l.renewed) > natsTimeout {
			l.steady = time.Now()
		}
		l.renewed = sent
	}
	l.err = err
}

func (l *lease) isSteady() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err == nil && time.Since(l.renewed) <= natsTimeout && l.renewed.Sub(l.steady) >= steadyTime
}

// failure returns why the lease cannot be renewed. It ignores a single failed renewal.
func (l *lease) failure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err == nil || time.Since(l.renewed) <= natsTimeout {
		return nil
	}
	return fmt.Errorf("NATS has no quorum, or is electing a leader, so this node cannot renew its lease: %w", l.err)
}

// until returns when the lease runs out at the earliest.
func (l *lease) until() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.renewed.Add(leaseTime)
}

func (n *Node) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, natsTimeout)
	defer cancel()
	sent := time.Now()
	err := n.members.Renew(ctx, n.name)
	n.lease.record(sent, err)
	return err
}

func (n *Node) keepRenewed(ctx context.Context) {
	for retry.Sleep(ctx, renewInterval) == nil {
		_ = n.renew(ctx) // the lease records the error
	}
}
