package cluster

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/peers"
	"github.com/cepd/cepd/internal/nats/stores"
	"github.com/cepd/cepd/internal/retry"
)

// pollInterval is how often a node reads the roster when nothing has been announced.
const pollInterval = 500 * time.Millisecond

var (
	errFormat    = errors.New("this cepd cannot read the cluster's roster, which is damaged or from a newer cepd")
	errLeaseLost = errors.New("this node has lost its lease, and is joining again")
)

// Settings describe a node.
type Settings struct {
	SharedSettings SharedSettings
	// Units names all units of the cluster. Sinks names the sinks that this node can send for.
	Units, Sinks []string
	HTTP         string
	// Savepoint identifies the savepoint that the node was told to start from, if any.
	Savepoint string
	// Predecessor is the node that last used this data folder, if any. Unless it still runs, this node inherits its work.
	Predecessor string
}

// Node is this process as a member. Call Join, Run and Leave in that order. The other methods are for any goroutine.
type Node struct {
	name     string
	settings Settings
	conn     *connection.Conn
	members  *peers.Members
	log      *slog.Logger
	lease    lease
	// wake has a token when the roster may have changed, or a job has ended.
	wake chan struct{}
	// lifetime ends with Leave. stops undo what Join has started, in order.
	lifetime context.Context
	stops    []func()
	leaving  sync.Once
	// handlers maps the name of a method to its handler. serving is read-locked while a handler runs.
	handlers sync.Map
	serving  sync.RWMutex

	// updating keeps the updates of this node in order, so that view never goes back.
	updating sync.Mutex
	view     atomic.Pointer[view]
	files    atomic.Pointer[string]
}

// view is a roster, and the time until which this node's lease guarantees what the roster assigns to it.
type view struct {
	Roster
	until time.Time
}

// Join returns once the process is a member. It fails if it differs from members that are running.
func Join(ctx context.Context, conn *connection.Conn, settings Settings, log *slog.Logger) (*Node, error) {
	n := &Node{name: newName(), settings: settings, conn: conn, log: log, wake: make(chan struct{}, 1)}
	n.view.Store(&view{})
	n.files.Store(new(""))
	err := n.open(ctx)
	if err == nil {
		err = n.join(ctx)
	}
	if err != nil {
		n.Leave()
		return nil, err
	}
	return n, nil
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9-]`)

// newName differs for each process, so that a restarted node is never mistaken for its predecessor.
func newName() string {
	host, _ := os.Hostname()
	host, _, _ = strings.Cut(host, ".")
	return cmp.Or(notInName.ReplaceAllString(host, "-"), "node") + "-" + strings.ToLower(rand.Text()[:6])
}

func (n *Node) open(ctx context.Context) (err error) {
	lifetime, end := context.WithCancel(context.WithoutCancel(ctx))
	n.lifetime, n.stops = lifetime, []func(){end}
	n.members, err = peers.OpenMembers(ctx, n.conn, leaseTime)
	if err != nil {
		return err
	}
	Handle(n, ping, func(context.Context, struct{}) (struct{}, error) { return struct{}{}, nil })
	stopAnswering, err := peers.AnswerCalls(n.conn, n.name, n.serve)
	if err != nil {
		return err
	}
	stopListening, err := n.members.Listen(n.wake)
	var renewing sync.WaitGroup
	n.stops = append(n.stops, stopAnswering, n.waitForHandlers, stopListening, renewing.Wait)
	_ = n.renew(ctx) // join waits until a renewal has worked
	renewing.Go(func() { n.keepRenewed(lifetime) })
	return err
}

// Name returns the node's name.
func (n *Node) Name() string { return n.name }

// Roster returns the newest roster that the node has seen.
func (n *Node) Roster() Roster { return n.view.Load().Roster }

// Refresh reads the roster now.
func (n *Node) Refresh(ctx context.Context) error {
	return n.update(ctx, func(context.Context, *Roster) error { return nil })
}

// Err returns why the node cannot work as a member right now, or nil.
func (n *Node) Err() error {
	if err := n.lease.failure(); err != nil || n.Roster().has(n.name) {
		return err
	}
	return errLeaseLost
}

// HoldsUnit reports whether a unit is certain to be this node's. After the process has been paused, the lease may have
// run out, and the answer is false until the node has read the roster again.
func (n *Node) HoldsUnit(unit string) bool {
	v := n.view.Load()
	return v.Units[unit] == n.name && time.Now().Before(v.until)
}

// HoldsSink is HoldsUnit for a sink.
func (n *Node) HoldsSink(sink string) bool {
	v := n.view.Load()
	return v.Sinks[sink] == n.name && time.Now().Before(v.until)
}

// WaitUntil polls a condition on the roster, such as [Node.HoldsUnit]. It reports false if ctx ends first.
func WaitUntil(ctx context.Context, condition func() bool) bool {
	for ctx.Err() == nil && !condition() {
		_ = retry.Sleep(ctx, pollInterval/5) // the loop tests ctx
	}
	return ctx.Err() == nil
}

// AnnounceFiles tells the others which rule files this node has.
func (n *Node) AnnounceFiles(ctx context.Context, fingerprint string) error {
	n.files.Store(&fingerprint)
	return n.update(ctx, func(_ context.Context, r *Roster) error {
		n.updateMember(r)
		return nil
	})
}

func (n *Node) updateMember(r *Roster) {
	if member, ok := r.Members[n.name]; ok {
		member.Files = *n.files.Load()
		r.Members[n.name] = member
	}
}

// update applies change to the newest roster and stores the result. It starts over if another node stores first.
func (n *Node) update(ctx context.Context, change func(context.Context, *Roster) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, natsTimeout)
	defer cancel()
	n.updating.Lock()
	defer n.updating.Unlock()
	for err = stores.ErrMoved; errors.Is(err, stores.ErrMoved); {
		err = n.tryUpdate(ctx, change)
	}
	return err
}

func (n *Node) tryUpdate(ctx context.Context, change func(context.Context, *Roster) error) error {
	until := n.lease.until()
	before, revision, err := n.members.Roster.Read(ctx)
	if err != nil {
		return err
	}
	r := Roster{Format: rosterFormat, Members: map[string]Member{}, Units: map[string]string{}, Sinks: map[string]string{}}
	if revision > 0 {
		err := json.Unmarshal(before, &r)
		if err != nil || r.Format != rosterFormat || r.Members == nil || r.Units == nil || r.Sinks == nil {
			return errFormat
		}
	}
	// Encode it again, so that fields which only a newer release knows do not count as a change.
	before, err = json.Marshal(r)
	if err != nil {
		return err
	}
	if err := change(ctx, &r); err != nil {
		return err
	}
	after, err := json.Marshal(r)
	if err == nil && !bytes.Equal(before, after) {
		_, err = n.members.Roster.Swap(ctx, after, revision)
		if err == nil {
			n.members.Announce()
		}
	}
	if err == nil {
		n.view.Store(&view{Roster: r, until: until})
	}
	return err
}

// removeDead takes the members whose leases have run out off a roster, and returns them.
func (n *Node) removeDead(ctx context.Context, r *Roster) (dead []string, err error) {
	if !n.lease.isSteady() {
		return nil, nil
	}
	live, err := peers.LiveNodes(ctx, n.conn)
	if err != nil || !slices.Contains(live, n.name) { // an answer without this node is not to be trusted
		return nil, err
	}
	for _, node := range r.Nodes() {
		if !slices.Contains(live, node) {
			r.remove(node)
			dead = append(dead, node)
		}
	}
	return dead, nil
}

// Leave frees what the node holds. If NATS is away, the end of its lease does that.
func (n *Node) Leave() { n.leaving.Do(n.leave) }

func (n *Node) leave() {
	for _, stop := range n.stops {
		stop()
	}
	if !n.Roster().has(n.name) && n.lease.until().Before(time.Now()) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), natsTimeout)
	defer cancel()
	err := n.update(ctx, func(_ context.Context, r *Roster) error {
		r.remove(n.name)
		return nil
	})
	if err == nil {
		err = n.members.Resign(ctx, n.name)
	}
	if err != nil && !errors.Is(err, errFormat) {
		n.log.Warn(fmt.Sprintf("cannot tell the cluster that this node has left; it finds out within %v", leaseTime), "error", err)
	}
}

// pause waits until it is time to read the roster again.
func (n *Node) pause(ctx context.Context) {
	select {
	case <-n.wake:
	case <-time.After(pollInterval):
	case <-ctx.Done():
	}
}
