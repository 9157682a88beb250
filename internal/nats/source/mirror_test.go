package source

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/core/subject"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/internal/nats/partition"
)

// The server's own transform is the judge, since savepoints and keys are distributed by cepd's copy of its hash.
func TestAMirrorTakesEachSubjectOnceToItsPartition(t *testing.T) {
	subjects := []string{"a", "a.b", "a.ü", "a.b.c", "a.x.c", "x.y.z", "a.b.c.d", "a.k9.c.d.e", "a.b.c.d.e.f"}
	for _, filter := range []string{">", "a.>", "a.*.>", "a.b.>", "*.*.c", "a.b.c", "a.*.c.>", "a.*", "*.>"} {
		for token := 1; token <= 5; token++ {
			m := mirror{partitions: config.Partitions{Count: 13, Token: token}, copied: []string{filter}}
			for _, name := range subjects {
				var got, want []string
				if subject.Matches(filter, name) {
					want = []string{fmt.Sprint(partition.OfSubject(m.partitions, name), ".", name)}
				}
				copying, storing := m.route()
				got = transformed(t, copying, name)
				if storing != nil && len(got) == 1 {
					got = transformed(t, []jetstream.SubjectTransformConfig{*storing}, got[0])
				}
				if !slices.Equal(got, want) {
					t.Errorf("%s by token %d takes %s to %v, want %v", filter, token, name, got, want)
				}
			}
		}
	}
}

func transformed(t *testing.T, transforms []jetstream.SubjectTransformConfig, name string) (names []string) {
	for _, settings := range transforms {
		transform, err := server.NewSubjectTransform(settings.Source, settings.Destination)
		if err != nil {
			t.Fatalf("%+v: %v", settings, err)
		}
		if mapped, err := transform.Match(name); err == nil {
			names = append(names, mapped)
		}
	}
	return names
}

var inTwo = config.Source{Name: "in", Subjects: []string{"in.>"}, Partitions: config.Partitions{Count: 2, Token: 2, By: "key"}}

// mirrored returns the partition of the key a, once the mirror holds the stream's first messages.
func (f fixture) mirrored(messages uint64) (in Input, from journal.Cursor, copied jetstream.Stream) {
	in, from = f.input(config.Start{All: true})
	in = f.Partition(in, inTwo, partition.OfToken(inTwo.Partitions, "a"))
	f.check(f.OpenMirror(f.Context(), in, from))
	natstest.WaitFor(f.T, "the copies", func() bool {
		var err error
		copied, err = f.Stream(f.Context(), in.Part.mirror.name)
		return err == nil && copied.CachedInfo().State.Msgs == messages
	})
	return in, from, copied
}

func TestOneFilterCopiesSubjectsOfAnyLength(t *testing.T) {
	f := newFixture(t)
	natstest.CreateStream(t, f.JetStream, "BOTH", "in.>", "other.>")
	for _, name := range []string{"in.a", "in.b", "other.a", "in.a.b", "in.b.a", "in.a.b.c"} {
		natstest.Publish(t, f.JetStream, name, name)
	}
	in, from, copied := f.mirrored(5)
	if filters := copied.CachedInfo().Config.Mirror.SubjectTransforms; len(filters) != 1 {
		t.Errorf("the mirror has the filters %v", filters)
	}
	if got := f.untilSilence(f.startReader(in, from)); !slices.Equal(got, []string{"in.a", "in.a.b", "in.a.b.c"}) {
		t.Errorf("the partition has %v", got)
	}
}

func TestAMirrorIsNotAskedWhatItsOriginHolds(t *testing.T) {
	f := newFixture(t)
	_, err := f.JetStream.CreateStream(t.Context(), jetstream.StreamConfig{Name: "IN", Subjects: []string{"in.>"}, AllowDirect: true})
	f.check(err)
	natstest.Publish(t, f.JetStream, "in.a", "a")
	in, from, _ := f.mirrored(1)
	for try := range 50 { // NATS picks one of the two at random
		origin, err := f.origin(t.Context(), from)
		f.check(err)
		if holds, err := connection.HoldsAny(t.Context(), origin, in.Filters, 1, 1); !holds || err != nil {
			t.Fatalf("at try %d the origin holds nothing (%v)", try, err)
		}
	}
}

// newReplicatedFixture has three servers, and one message for the key a.
func newReplicatedFixture(t *testing.T) fixture {
	t.Parallel()
	conn, err := connection.Connect(t.Context(), config.NATS{URL: natstest.StartThree(t), Replicas: 3}, slog.New(slog.DiscardHandler))
	f := fixture{T: t, Client: NewClient(conn)}
	f.check(err)
	t.Cleanup(f.Close)
	f.input(config.Start{})
	natstest.Publish(t, f.JetStream, "in.a", "a")
	return f
}

// afterFirstMessage stands in for a replica that lags, which cannot be brought about: it has as little pending.
// It names a sequence, since on a replica that does lag the first message would still be new.
var afterFirstMessage = jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: 2}

func TestAPartitionOnAReplicaThatLagsIsNotCaughtUp(t *testing.T) {
	f := newReplicatedFixture(t)
	in, from, copied := f.mirrored(1)
	consumer, _, err := connection.TemporaryConsumer(t.Context(), copied, afterFirstMessage)
	f.check(err)
	s := session{Reader: f.Source(in, quiet).NewReader(from), stream: copied, consumer: consumer}
	for position, want := range []bool{false, true} {
		s.cursor.Position = uint64(position)
		if caughtUp, err := s.caughtUpTo(t.Context(), 0, 1); caughtUp != want || err != nil {
			t.Errorf("at %d, caught up is %v (%v)", position, caughtUp, err)
		}
	}
}

func TestAWholeSourceOnAReplicaThatLagsIsNotCaughtUp(t *testing.T) {
	f := newReplicatedFixture(t)
	in, from := f.input(config.Start{All: true})
	stream, err := f.Stream(t.Context(), in.Stream)
	f.check(err)
	consumer, _, err := connection.TemporaryConsumer(t.Context(), stream, afterFirstMessage)
	f.check(err)
	s := session{Reader: f.Source(in, quiet).NewReader(from), stream: stream, consumer: consumer}
	for position, want := range []bool{false, true} {
		s.cursor.Position = uint64(position)
		if caughtUp, err := s.caughtUp(t.Context(), 0); caughtUp != want || err != nil {
			t.Errorf("at %d, caught up is %v (%v)", position, caughtUp, err)
		}
	}
}

func TestAMirrorThatHearsNothingGetsAnotherLeader(t *testing.T) {
	f := newReplicatedFixture(t)
	in, _, copied := f.mirrored(1)
	m, info := in.Part.mirror, copied.CachedInfo()
	for _, c := range []struct {
		unheard, led time.Duration
		stepDowns    int
	}{{time.Second, time.Hour, 0}, {-1, time.Second, 0}, {time.Minute, 4 * time.Second, 1}, {-1, 4 * time.Second, 1}, {0, time.Hour, 0}} {
		info.Mirror.Active, info.TimeStamp = c.unheard, info.Cluster.LeaderSince.Add(c.led)
		m.reconnect(t.Context(), info)
		if m.progress.stepDowns != c.stepDowns {
			t.Fatalf("%+v: got %d", c, m.progress.stepDowns)
		}
	}
	natstest.Publish(t, f.JetStream, "in.a", "b")
	natstest.WaitFor(t, "another leader that copies", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second) // a question during the change gets no answer
		defer cancel()
		now, err := copied.Info(ctx)
		return err == nil && now.State.Msgs == 2 && now.Cluster.LeaderSince != nil && now.Cluster.LeaderSince.After(*info.Cluster.LeaderSince)
	})
}
