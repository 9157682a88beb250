package peers

import (
	"log/slog"
	"testing"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/natstest"
)

func connect(t *testing.T, url string) *connection.Conn {
	c, err := connection.Connect(t.Context(), config.NATS{URL: url}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func TestACallThatIsUnderWayAtAStopGetsItsReply(t *testing.T) {
	url := natstest.Start(t).URL
	callee, asked, answer := connect(t, url), make(chan struct{}), make(chan []byte)
	stop, err := AnswerCalls(callee, "a", func(string, []byte) ([]byte, error) {
		close(asked)
		return <-answer, nil
	})
	if err != nil || callee.Core.Flush() != nil {
		t.Fatal("cannot subscribe:", err)
	}
	subscriptions := callee.Core.NumSubscriptions()
	replies := make(chan string, 1)
	caller := connect(t, url)
	go func() {
		reply, _ := Call(t.Context(), caller, "a", "ask", nil)
		replies <- string(reply)
	}()
	<-asked
	go func() {
		stop()
		callee.Close()
	}()
	natstest.WaitFor(t, "the stop to begin", func() bool { return callee.Core.NumSubscriptions() < subscriptions })
	answer <- []byte("yes")
	natstest.WaitFor(t, "the reply", func() bool { return len(replies) > 0 })
	if reply := <-replies; reply != "yes" {
		t.Errorf("got %q", reply)
	}
}

func TestClosingTheConnectionEndsAWatchOfTheRoster(t *testing.T) {
	c := connect(t, natstest.Start(t).URL)
	members, err := OpenMembers(t.Context(), c, 0)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := members.Roster.Swap(t.Context(), []byte("{}"), 0); err != nil {
		t.Fatal(err)
	}
	<-members.Roster.Watch(t.Context())
	closed := make(chan struct{}, 1)
	go func() {
		c.Close()
		closed <- struct{}{}
	}()
	natstest.WaitFor(t, "Close to return", func() bool { return len(closed) > 0 })
}
