package natsio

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
	// gatherTime is how long the partitions' messages add up in the socket.
	gatherTime = 20 * time.Millisecond
	// backlogMessages is how many must wait in NATS for one partition for the socket to get no rest, for hurryTime.
	backlogMessages = batchMessages / 2
	hurryTime       = 100 * time.Millisecond
)

// gatherer is the connection on which a process's partitions get their messages. Each partition has only a share of the
// traffic, and would wake a chain of goroutines for nearly every message. So this socket is read in bursts, for all at once.
// It is not the main connection, where every commit would wait for it.
type gatherer struct {
	connect func(nats.Option) (*nats.Conn, error)
	// hurryEnds is nil until there has been a backlog.
	hurryEnds atomic.Pointer[time.Time]

	mu     sync.Mutex
	js     jetstream.JetStream // nil until a partition needs it
	closed bool
}

func (g *gatherer) open() (jetstream.JetStream, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return nil, nats.ErrConnectionClosed
	}
	if g.js != nil {
		return g.js, nil
	}
	nc, err := g.connect(nats.SetCustomDialer(g))
	if err != nil {
		return nil, fmt.Errorf("open a second connection, for the partitions: %w", err)
	}
	js, err := jetstream.New(nc, jetstream.WithDefaultTimeout(requestTimeout))
	if err != nil {
		nc.Close()
		return nil, err
	}
	g.js = js
	return js, nil
}

func (g *gatherer) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed = true; g.js != nil {
		g.js.Conn().Close()
	}
}

// adopt returns a handle of the consumer whose messages are gathered, and the link that they come over.
func (g *gatherer) adopt(ctx context.Context, consumer *jetstream.ConsumerInfo) (jetstream.Consumer, link, error) {
	js, err := g.open()
	if err != nil {
		return nil, link{}, err
	}
	over := linkOf(js.Conn())
	adopted, err := js.Consumer(perRequest(ctx), consumer.Stream, consumer.Name)
	if err != nil {
		return nil, link{}, fmt.Errorf("find the consumer: %w", err)
	}
	return adopted, over, nil
}

// notePending hears how many messages wait in NATS behind one that has come.
func (g *gatherer) notePending(pending uint64) {
	if pending < backlogMessages {
		return
	}
	if ends := g.hurryEnds.Load(); ends == nil || time.Until(*ends) < hurryTime/2 {
		g.hurryEnds.Store(new(time.Now().Add(hurryTime)))
	}
}

func (g *gatherer) hurries() bool {
	ends := g.hurryEnds.Load()
	return ends != nil && time.Until(*ends) > 0
}

// Dial implements nats.CustomDialer.
func (g *gatherer) Dial(network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: nats.DefaultTimeout}).Dial(network, address)
	if err != nil {
		return nil, err
	}
	return &gatheringSocket{Conn: conn, gatherer: g}, nil
}

// gatheringSocket rests once it has been emptied. What comes after a pause is read at once.
type gatheringSocket struct {
	net.Conn
	gatherer *gatherer
	restEnds time.Time
}

func (s *gatheringSocket) Read(p []byte) (int, error) {
	if !s.gatherer.hurries() {
		time.Sleep(time.Until(s.restEnds))
	}
	n, err := s.Conn.Read(p)
	if n < len(p) {
		s.restEnds = time.Now().Add(gatherTime)
	}
	return n, err
}
