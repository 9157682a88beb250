package peers

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/cepd/cepd/internal/nats/connection"
)

// Nodes call each other on cepd.node.NODE.METHOD. An answer that outgrows one message is kept by the node that gave it,
// and the caller fetches it piece by piece, so that no size overruns a connection.
const (
	nodePrefix   = "cepd.node."
	pieceMethod  = "piece"
	sizeHeader   = "Cepd-Size"
	answerHeader = "Cepd-Answer"
	offsetHeader = "Cepd-Offset"
	failedHeader = "Cepd-Failed"
	// answerTTL is how long an answer waits for the next piece to be fetched.
	answerTTL = 30 * time.Second
)

// Answerer answers one call to a node.
type Answerer func(method string, question []byte) ([]byte, error)

// callee is a node's end of the calls.
type callee struct {
	conn   *connection.Conn
	answer Answerer
	// kept maps the name of a long answer to its *keptAnswer.
	kept sync.Map
}

type keptAnswer struct {
	data   []byte
	expiry *time.Timer
}

// AnswerCalls answers the calls to a node, each on its own goroutine, until stop is called. Stop waits for the replies.
func AnswerCalls(c *connection.Conn, node string, answer Answerer) (stop func(), err error) {
	end := &callee{conn: c, answer: answer}
	prefix := nodePrefix + node + "."
	var replying sync.RWMutex // each reply holds it for reading
	subscription, err := c.Core.Subscribe(prefix+"*", func(call *nats.Msg) {
		if !replying.TryRLock() {
			return
		}
		go func() {
			defer replying.RUnlock()
			_ = call.RespondMsg(end.reply(strings.TrimPrefix(call.Subject, prefix), call)) // if this fails, the caller times out
		}()
	})
	return sync.OnceFunc(func() {
		_ = subscription.Unsubscribe()
		replying.Lock() // never released, since NATS may still deliver a call
	}), err
}

func (c *callee) reply(method string, call *nats.Msg) *nats.Msg {
	if method == pieceMethod {
		offset, _ := strconv.Atoi(call.Header.Get(offsetHeader))
		return c.piece(call.Header.Get(answerHeader), offset)
	}
	data, err := c.answer(method, call.Data)
	if err != nil {
		return c.failure(err.Error())
	}
	if len(data) <= c.pieceBytes() {
		return &nats.Msg{Data: data}
	}
	name := rand.Text()
	c.kept.Store(name, &keptAnswer{data: data, expiry: time.AfterFunc(answerTTL, func() { c.kept.Delete(name) })})
	return &nats.Msg{Header: nats.Header{answerHeader: {name}, sizeHeader: {strconv.Itoa(len(data))}}}
}

func (c *callee) pieceBytes() int { return c.conn.MaxPayload() - connection.HeaderRoom }

func (c *callee) failure(reason string) *nats.Msg {
	return &nats.Msg{Header: nats.Header{failedHeader: {"true"}}, Data: []byte(reason[:min(len(reason), c.pieceBytes())])}
}

func (c *callee) piece(name string, offset int) *nats.Msg {
	found, _ := c.kept.Load(name)
	kept, ok := found.(*keptAnswer)
	if !ok || offset < 0 || offset >= len(kept.data) {
		return c.failure("the answer is no longer kept")
	}
	end := min(offset+c.pieceBytes(), len(kept.data))
	if end < len(kept.data) {
		kept.expiry.Reset(answerTTL)
	} else {
		kept.expiry.Reset(0)
	}
	return &nats.Msg{Data: kept.data[offset:end]}
}

// Call returns a node's answer, of any size. It waits for as long as ctx lasts.
func Call(ctx context.Context, c *connection.Conn, node, method string, question []byte) ([]byte, error) {
	reply, err := request(ctx, c, &nats.Msg{Subject: nodePrefix + node + "." + method, Data: question})
	if err != nil {
		return nil, err
	}
	size, _ := strconv.Atoi(reply.Header.Get(sizeHeader))
	data := reply.Data
	for len(data) < size {
		fetching, cancel := context.WithTimeout(ctx, connection.RequestTimeout)
		piece, err := request(fetching, c, &nats.Msg{Subject: nodePrefix + node + "." + pieceMethod, Header: nats.Header{
			answerHeader: {reply.Header.Get(answerHeader)}, offsetHeader: {strconv.Itoa(len(data))},
		}})
		cancel()
		if err != nil {
			return nil, err
		}
		data = append(data, piece.Data...)
	}
	return data, nil
}

// ErrNoAnswer means that a call did not reach its node, or that the answer did not come back.
var ErrNoAnswer = errors.New("it does not answer")

func request(ctx context.Context, c *connection.Conn, call *nats.Msg) (*nats.Msg, error) {
	if err := c.Err(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoAnswer, err)
	}
	reply, err := c.Core.RequestMsgWithContext(ctx, call)
	switch {
	case errors.Is(err, nats.ErrMaxPayload):
		return nil, err
	case err != nil:
		return nil, ErrNoAnswer
	case reply.Header.Get(failedHeader) != "":
		return nil, errors.New(string(reply.Data))
	}
	return reply, nil
}
