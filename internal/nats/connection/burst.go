package connection

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// BurstInterval is how long the partitions' messages add up in the socket.
	BurstInterval = 20 * time.Millisecond
	// Once backlogMessages wait in NATS for one partition, the socket is read without pauses for backlogTime.
	backlogMessages = 2000
	backlogTime     = 100 * time.Millisecond
)

// Burst is a second connection, on which a process's partitions get their messages. Each partition has only a share of
// the traffic, and would wake a chain of goroutines for nearly every message. So this socket is read in bursts, for all
// partitions at once. On the main connection, every commit would have to wait for the next burst.
type Burst struct {
	connect   func(nats.Option) (*nats.Conn, error)
	apiPrefix string
	// backlogEnds is nil until there has been a backlog.
	backlogEnds atomic.Pointer[time.Time]

	mu     sync.Mutex
	js     jetstream.JetStream // nil until a partition needs it
	closed bool
}

// Open returns the connection's client, and connects the first time.
func (b *Burst) Open() (jetstream.JetStream, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return nil, nats.ErrConnectionClosed
	}
	if b.js != nil {
		return b.js, nil
	}
	nc, err := b.connect(nats.SetCustomDialer(b))
	if err != nil {
		return nil, fmt.Errorf("open a second connection, for the partitions: %w", err)
	}
	js, err := jetstream.NewWithAPIPrefix(nc, b.apiPrefix, jetstream.WithDefaultTimeout(RequestTimeout))
	if err != nil {
		nc.Close()
		return nil, err
	}
	b.js = js
	return js, nil
}

func (b *Burst) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	if b.js != nil {
		b.js.Conn().Close()
	}
}

// Consumer returns a handle of an existing consumer that delivers over this connection, and the connection's link.
func (b *Burst) Consumer(ctx context.Context, info *jetstream.ConsumerInfo) (jetstream.Consumer, Link, error) {
	js, err := b.Open()
	if err != nil {
		return nil, Link{}, err
	}
	link := LinkOf(js.Conn())
	consumer, err := js.Consumer(PerRequest(ctx), info.Stream, info.Name)
	if err != nil {
		return nil, Link{}, fmt.Errorf("find the consumer: %w", err)
	}
	return consumer, link, nil
}

// ReportPending says how many messages wait in NATS behind one that has just arrived.
func (b *Burst) ReportPending(pending uint64) {
	if pending < backlogMessages {
		return
	}
	if ends := b.backlogEnds.Load(); ends == nil || time.Until(*ends) < backlogTime/2 {
		b.backlogEnds.Store(new(time.Now().Add(backlogTime)))
	}
}

// HasBacklog reports whether the socket is being read without pauses.
func (b *Burst) HasBacklog() bool {
	ends := b.backlogEnds.Load()
	return ends != nil && time.Until(*ends) > 0
}

// Dial implements nats.CustomDialer.
func (b *Burst) Dial(network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: nats.DefaultTimeout}).Dial(network, address)
	if err != nil {
		return nil, err
	}
	return &burstSocket{Conn: conn, burst: b}, nil
}

// burstSocket pauses each time that it has been emptied. Data that arrives after the pause is read at once.
type burstSocket struct {
	net.Conn
	burst     *Burst
	pauseEnds time.Time
}

func (s *burstSocket) Read(p []byte) (int, error) {
	if !s.burst.HasBacklog() {
		time.Sleep(time.Until(s.pauseEnds))
	}
	n, err := s.Conn.Read(p)
	if n < len(p) {
		s.pauseEnds = time.Now().Add(BurstInterval)
	}
	return n, err
}
