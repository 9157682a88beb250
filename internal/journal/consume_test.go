package journal

import (
	"context"
	"errors"
	"testing"
	"time"
)

// memoryReader is a Reader that delivers its arrivals, and then finds its stream gone.
type memoryReader struct {
	arrivals []Arrival
	drained  chan struct{}
}

var errGone = errors.New("gone")

func (r *memoryReader) Run(context.Context) error {
	<-r.drained
	return errGone
}

func (r *memoryReader) Next(ctx context.Context) (Arrival, error) {
	if len(r.arrivals) == 0 {
		close(r.drained)
		<-ctx.Done()
		return Arrival{}, ctx.Err()
	}
	next := r.arrivals[0]
	r.arrivals = r.arrivals[1:]
	return next, nil
}

func (w *world) consume(j *Journal, arrivals ...Arrival) {
	w.Helper()
	if err := j.Consume(w.Context(), &memoryReader{arrivals: arrivals, drained: make(chan struct{})}); !errors.Is(err, errGone) {
		w.Fatalf("reading ended with %v", err)
	}
	check(w.T, j.Commit(w.Context()))
}

func TestASilenceAddsUpOverReadersUntilAMessageComes(t *testing.T) {
	const most = 40 * time.Minute // of the rule's hour
	inWorld(t, batched, func(w *world) {
		w.settings.Time.Idle = time.Second
		j := w.start()
		w.stream.publish("a", 0)
		w.consume(j, Arrival{Messages: w.stream.messages}, Arrival{Silence: most})
		w.wantRecords()
		w.consume(j, Arrival{Silence: most})
		w.wantRecords(`"kind":"timeout"`)
		w.stream.publish("b", 1)
		w.consume(j, Arrival{Messages: w.stream.messages[1:]}, Arrival{Silence: 3 * most})
		if got := j.Machine().Mark.Silence; got != 3*most {
			w.Errorf("the silence after a message is %v", got)
		}
	})
}

func TestALossOfInputIsAGapThatAReplayMovesPast(t *testing.T) {
	inWorld(t, batched, func(w *world) {
		j := w.start()
		check(w.T, w.checkpoint(w.Context(), j))
		w.stream.publish("lost", 0)
		w.consume(j, Arrival{Loss: &Loss{Gap: Gap{Reason: "evicted", First: 1, Last: 1}, Next: w.stream.cursor(1)}})
		w.send(j, "a", 0)
		j.Close()
		j = w.start()
		w.send(j, "lost", 1)
		w.send(j, "a", 1)
		w.wantRecords("evicted", `"key":"a"`)
	})
}
