package source

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/internal/nats/output"
)

func TestStart(t *testing.T) {
	f := newFixture(t)
	natstest.CreateStream(t, f.JetStream, "BOTH", "in.>", "other.>")
	natstest.Publish(t, f.JetStream, "in.x", "a", "b")
	natstest.Publish(t, f.JetStream, "other.x", "foreign")
	for start, want := range map[config.Start][]string{
		{}: nil, {All: true}: {"a", "b"}, {Back: time.Hour}: {"a", "b"}, {Back: time.Nanosecond}: nil,
	} {
		if got := f.untilSilence(f.startReader(f.input(start))); !slices.Equal(got, want) {
			t.Errorf("start %+v read %v", start, got)
		}
	}
}

func TestABacklogIsReadWithinBoundsAndIsNeverSilence(t *testing.T) {
	f := newFixture(t)
	in, from := f.input(config.Start{})
	const backlog = 5 * batchMessages
	_, err := f.Publish(t.Context(), "in.x", slices.Repeat([][]byte{[]byte("{}")}, backlog))
	f.check(err)
	r := f.startReader(in, from)
	natstest.WaitFor(t, "the queue to fill", func() bool { return r.received.Load() >= batchMessages })
	select {
	case s := <-r.silences:
		t.Fatalf("a backlog gave %+v", s)
	case <-time.After(5 * probeInterval):
	}
	if received, known := r.received.Load(), r.Known(); received != batchMessages || known != backlog {
		t.Errorf("with nobody taking them, %d messages were read and %d are known", received, known)
	}
	if got := f.untilSilence(r); len(got) != backlog {
		t.Errorf("%d messages came before silence", len(got))
	}
}

func TestACursorIsCheckedAgainstItsStream(t *testing.T) {
	f := newFixture(t)
	in, from := f.input(config.Start{})
	natstest.Publish(t, f.JetStream, "in.x", "a", "b", "c", "d")
	stream, err := f.Stream(t.Context(), in.Stream)
	f.check(err)
	b, err := stream.GetMsg(t.Context(), 2)
	f.check(err)
	f.check(stream.Purge(t.Context(), jetstream.WithPurgeSequence(2)))
	for _, c := range []struct {
		name     string
		position uint64
		stamp    time.Time
		want     string
	}{
		{"intact", 2, b.Time, "cd"},
		{"purged", 0, time.Time{}, "(lost 1-1)bcd"},
		{"past the end", 9, b.Time, "(lost 3-9)cd"},
		{"its sequence taken by a newer message", 4, b.Time, "(lost 3-4)cd"},
	} {
		from.Position, from.Stamp = c.position, c.stamp
		if got := strings.Join(f.untilSilence(f.startReader(in, from)), ""); got != c.want {
			t.Errorf("%s: read %q, want %q", c.name, got, c.want)
		}
	}
}

func TestMessagesEvictedUnderASlowReaderAreALoss(t *testing.T) {
	f := newFixture(t)
	in, from := f.input(config.Start{})
	const backlog = 6 * batchMessages
	_, err := f.Publish(t.Context(), "in.x", slices.Repeat([][]byte{[]byte("{}")}, backlog))
	f.check(err)
	r := f.startReader(in, from)
	natstest.WaitFor(t, "the queue to fill", func() bool { return r.received.Load() >= batchMessages })
	stream, err := f.Stream(t.Context(), in.Stream)
	f.check(err)
	f.check(stream.Purge(t.Context(), jetstream.WithPurgeSequence(backlog)))
	got := f.untilSilence(r)
	if read := len(got) - 2; got[read] != fmt.Sprintf("(lost %d-%d)", read+1, backlog-1) {
		t.Errorf("after %d messages came %v", read, got[read:])
	}
}

func TestOtherSourcesMessagesAgeOutWithoutALoss(t *testing.T) {
	f := newFixture(t)
	stream := natstest.CreateStream(t, f.JetStream, "BOTH", "in.>", "other.>")
	in, from := f.input(config.Start{})
	natstest.Publish(t, f.JetStream, "other.x", "a", "b", "c")
	arrival, err := f.startReader(in, from).Next(t.Context())
	f.check(err)
	f.check(stream.Purge(t.Context()))
	natstest.Publish(t, f.JetStream, "in.x", "d")
	from.Passed = arrival.Passed
	if got := f.untilSilence(f.startReader(in, from)); !slices.Equal(got, []string{"d"}) {
		t.Errorf("read %v", got)
	}
}

func TestStreamsThatCannotBeReadAreRefused(t *testing.T) {
	f := newFixture(t)
	_, err := f.JetStream.CreateStream(t.Context(), jetstream.StreamConfig{Name: "JOBS", Subjects: []string{"jobs.>"}, Retention: jetstream.WorkQueuePolicy})
	f.check(err)
	for want, source := range map[string]config.Source{
		"work queue":          {Subjects: []string{"jobs.a"}},
		"no stream covers x":  {Subjects: []string{"x"}},
		`no stream "NONE"`:    {Stream: "NONE"},
		`holds jobs.>, not`:   {Stream: "JOBS", Subjects: []string{"x"}},
		"traffic of cepd":     {Subjects: []string{"cepd.out.x"}, Create: true},
		"must begin with \"c": {Stream: output.RecordStream, Subjects: []string{">"}},
	} {
		if _, err := f.FindInput(t.Context(), source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", source, err, want)
		}
	}
}

func TestAnInputKnowsWhenItsStreamsHoldOnlySomeOfItsSubjects(t *testing.T) {
	f := newFixture(t)
	natstest.CreateStream(t, f.JetStream, "A", "some.a", "all.>")
	natstest.CreateStream(t, f.JetStream, "B", "other.*")
	for subjects, want := range map[string]bool{
		"some.>": true, "some.a": false, "all.*.x": false, "all.> all.x": false, "all.> other.*": false, "all.> other.>": true,
	} {
		in, err := f.FindInput(t.Context(), config.Source{Name: "in", Subjects: strings.Fields(subjects)})
		f.check(err)
		if in.IsPartial() != want {
			t.Errorf("%s is read as %v, and partial is %v", subjects, in.Intake, in.IsPartial())
		}
	}
}

func TestACreatedStreamLeavesRoomOnASmallServer(t *testing.T) {
	const limit = 256 << 20
	f := newFixture(t, func(o *server.Options) { o.JetStreamMaxStore, o.JetStreamMaxMemory = limit, limit })
	in, _ := f.input(config.Start{})
	stream, err := f.Stream(t.Context(), in.Stream)
	f.check(err)
	if stream.CachedInfo().Config.MaxBytes < limit/4 {
		t.Errorf("it may hold only %d bytes", stream.CachedInfo().Config.MaxBytes)
	}
	natstest.CreateStream(t, f.JetStream, "NEXT", "next")
}

func TestARestartWaitsForProducersBeforeItCountsSilence(t *testing.T) {
	f := newFixture(t)
	in, from := f.input(config.Start{})
	natstest.Publish(t, f.JetStream, "in.x", "from before the restart")
	r, began := f.Source(in, quiet).NewReader(from), time.Now()
	r.AwaitProducers()
	if got := f.untilSilence(f.runReader(r)); len(got) != 1 || time.Since(began) < outageGrace {
		t.Errorf("read %v, and counted silence after %v", got, time.Since(began))
	}
}

func TestSilenceCountsOnlyBetweenConfirmations(t *testing.T) {
	var clock silenceClock
	now := time.Now()
	probe := func(after time.Duration, received uint64, want time.Duration) {
		t.Helper()
		now = now.Add(after)
		clock.confirm(now, received)
		if clock.total != want {
			t.Fatalf("the silence is %v, want %v", clock.total, want)
		}
	}
	const s = time.Second
	probe(0, 1, 0)
	probe(s, 1, s)
	clock.behind()
	probe(s, 1, s)
	probe(s, 1, 2*s)
	for i, outage := range []func(){clock.interrupt, func() { now = now.Add(time.Hour) }} {
		total := time.Duration(2+i) * s
		outage()
		for range outageGrace/s + 1 {
			probe(s, 1, total)
		}
		probe(s, 1, total+s)
	}
	probe(s, 2, 0)
	probe(s, 2, s)
}

func TestAStreamsOtherSubjectsAreNotReadWhateverItsSettingsSaid(t *testing.T) {
	f := newFixture(t)
	stream := natstest.CreateStream(t, f.JetStream, "BOTH", "in.>", "other.>")
	setSubjects := func(subjects ...string) {
		settings := stream.CachedInfo().Config
		settings.Subjects = subjects
		_, err := f.JetStream.UpdateStream(t.Context(), settings)
		f.check(err)
	}
	filtered := func() (some bool) {
		for info := range stream.ListConsumers(t.Context()).Info() {
			some = some || len(info.Config.FilterSubjects) > 0
		}
		return some
	}
	natstest.Publish(t, f.JetStream, "in.x", "a")
	natstest.Publish(t, f.JetStream, "other.x", "earlier")
	natstest.Publish(t, f.JetStream, "in.x", "b")
	setSubjects("in.>")

	live := f.startReader(f.input(config.Start{}))
	if got := f.untilSilence(live); got != nil || filtered() {
		t.Errorf("a reader of all subjects read %v, or has NATS filter them", got)
	}
	if got := f.untilSilence(f.startReader(f.input(config.Start{All: true}))); !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("a stream that has lost a subject gave %v", got)
	}

	setSubjects("in.>", "other.>")
	natstest.Publish(t, f.JetStream, "other.x", "later")
	natstest.Publish(t, f.JetStream, "in.x", "c")
	natstest.Publish(t, f.JetStream, "other.x", "last")
	f.wantArrivals(live, "c")
	f.check(live.Err())
}
