package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/internal/nats/partition"
)

func newOldFixture(t *testing.T) fixture {
	t.Parallel()
	f := fixture{T: t}
	conn, err := connection.Connect(t.Context(), config.NATS{URL: natstest.StartOld(t, "", "")}, quiet)
	f.check(err)
	f.Client = NewClient(conn)
	t.Cleanup(f.Close)
	return f
}

func (f fixture) create(settings jetstream.StreamConfig) jetstream.Stream {
	f.Helper()
	stream, err := f.JetStream.CreateStream(f.Context(), settings)
	f.check(err)
	return stream
}

func (f fixture) publishWith(subject, data, header, value string) {
	f.Helper()
	_, err := f.JetStream.PublishMsg(f.Context(), &nats.Msg{Subject: subject, Data: []byte(data), Header: nats.Header{header: {value}}})
	f.check(err)
}

// wantArrivals reads past any silence until it has as much as it wants.
func (f fixture) wantArrivals(r *Reader, want string) {
	f.Helper()
	var got string
	natstest.WaitFor(f.T, want, func() bool {
		got += strings.Join(f.untilSilence(r), "")
		return len(got) >= len(want) || !strings.HasPrefix(want, got)
	})
	if got != want {
		f.Fatalf("read %q, want %q", got, want)
	}
}

func TestMessagesThatLeaveTheMiddleUnreadAreALoss(t *testing.T) {
	removals := map[string]func(fixture, jetstream.Stream){
		"deleted": func(f fixture, stream jetstream.Stream) {
			natstest.Publish(f.T, f.JetStream, "in.b", "lost")
			natstest.Publish(f.T, f.JetStream, "in.c", "c")
			f.check(stream.DeleteMsg(f.Context(), 2))
		},
		"replaced": func(f fixture, _ jetstream.Stream) { natstest.Publish(f.T, f.JetStream, "in.c", "lost", "c") },
		"expired": func(f fixture, stream jetstream.Stream) {
			f.publishWith("in.b", "lost", jetstream.MsgTTLHeader, "1s")
			natstest.Publish(f.T, f.JetStream, "in.c", "c")
			natstest.WaitFor(f.T, "the TTL", func() bool {
				_, err := stream.GetMsg(f.Context(), 2)
				return errors.Is(err, jetstream.ErrMsgNotFound)
			})
		},
	}
	for name, remove := range removals {
		for _, subjects := range [][]string{{"in.>"}, {"in.>", "other"}} {
			t.Run(fmt.Sprint(name, subjects), func(t *testing.T) {
				f := newFixture(t)
				stream := f.create(jetstream.StreamConfig{Name: "IN", Subjects: subjects, MaxMsgsPerSubject: 1, AllowMsgTTL: true})
				in, from := f.input(config.Start{})
				natstest.Publish(t, f.JetStream, "in.a", "a")
				remove(f, stream)
				f.wantArrivals(f.startReader(in, from), "a(lost 2-2)c")
			})
		}
	}
}

func TestAReaderThatStartsAtALossDoesNotReportItAgain(t *testing.T) {
	f := newFixture(t)
	stream := natstest.CreateStream(t, f.JetStream, "IN", "in.>")
	in, from := f.input(config.Start{})
	natstest.Publish(t, f.JetStream, "in.a", "a", "lost", "c")
	f.check(stream.DeleteMsg(t.Context(), 2))
	for r := f.startReader(in, from); ; {
		arrival, err := r.Next(f.within(time.Minute))
		f.check(err)
		if arrival.Loss != nil {
			f.wantArrivals(f.startReader(in, arrival.Loss.Next), "c")
			return
		}
	}
}

func TestTheLastMessageLeavingUnreadIsALoss(t *testing.T) {
	for _, subjects := range [][]string{{"in.>"}, {"in.>", "other"}} {
		t.Run(fmt.Sprint(subjects), func(t *testing.T) {
			f := newFixture(t)
			stream := natstest.CreateStream(t, f.JetStream, "IN", subjects...)
			in, from := f.input(config.Start{})
			natstest.Publish(t, f.JetStream, "in.a", "a", "lost")
			f.check(stream.DeleteMsg(t.Context(), 2))
			f.wantArrivals(f.startReader(in, from), "a(lost 2-2)")
		})
	}
}

func TestMessagesThatLeaveAfterTheyWereReadOrPassedAreNoLoss(t *testing.T) {
	f := newFixture(t)
	f.create(jetstream.StreamConfig{Name: "IN", Subjects: []string{"in.>", "other"}, MaxMsgsPerSubject: 1})
	in, from := f.input(config.Start{})
	r := f.startReader(in, from)
	f.untilSilence(r)
	for _, subject := range []string{"in.first", "in.a", "in.a"} {
		natstest.Publish(t, f.JetStream, subject, "a")
		natstest.Publish(t, f.JetStream, "other", "x", "y")
		f.wantArrivals(r, "a")
	}
}

func TestHolesOfOtherSubjectsAreNoLoss(t *testing.T) {
	for name, c := range map[string]struct {
		settings      jetstream.StreamConfig
		header, value string
	}{
		"limit":  {jetstream.StreamConfig{MaxMsgsPerSubject: 2}, "Plain", "yes"},
		"rollup": {jetstream.StreamConfig{AllowRollup: true}, jetstream.MsgRollup, jetstream.MsgRollupSubject},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			c.settings.Name, c.settings.Subjects = "IN", []string{"in.>", "other"}
			f.create(c.settings)
			in, from := f.input(config.Start{})
			publishThree := func(subject string) {
				for range 3 {
					f.publishWith(subject, "x", c.header, c.value)
				}
			}
			natstest.Publish(t, f.JetStream, "in.a", "a")
			publishThree("other")
			natstest.Publish(t, f.JetStream, "in.b", "b")
			f.wantArrivals(f.startReader(in, from), "ab")
			publishThree("in.c")
			if got := fmt.Sprint(f.untilSilence(f.startReader(in, from))); !strings.Contains(got, "lost") {
				t.Errorf("a reader whose own messages are removed in that way got %s", got)
			}
		})
	}
}

func TestHolesThatWereCountedAreReportedOnce(t *testing.T) {
	const kept = 4 * batchMessages
	f := newFixture(t)
	f.create(jetstream.StreamConfig{Name: "IN", Subjects: []string{"in.>", "other"}, MaxMsgsPerSubject: 1})
	in, from := f.input(config.Start{})
	_, err := f.PublishEach(t.Context(), func(i int) string { return fmt.Sprint("in.", (i+1)/2) }, nil, slices.Repeat([][]byte{[]byte("{}")}, 2*kept-1))
	f.check(err)
	r := f.startReader(in, from)
	var losses int
	for read := 0; read < kept; time.Sleep(listInterval / 2) { // the reader is slow
		arrival, err := r.Next(f.within(time.Minute))
		f.check(err)
		read += len(arrival.Messages)
		if arrival.Loss != nil {
			losses++
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if losses != 1 || r.holes.passed.Reason != "" {
		t.Errorf("after %d losses, this one is due: %+v", losses, r.holes.passed)
	}
}

func TestAGreatManyHolesAreAFewLosses(t *testing.T) {
	for _, subjects := range [][]string{{"in.>"}, {"in.>", "other"}} {
		t.Run(fmt.Sprint(subjects), func(t *testing.T) {
			const kept = mostListed + 10
			f := newFixture(t)
			f.create(jetstream.StreamConfig{Name: "IN", Subjects: subjects, MaxMsgsPerSubject: 1})
			in, from := f.input(config.Start{})
			subject := func(i int) string { return fmt.Sprint("in.", (i+1)/2) }
			_, err := f.PublishEach(t.Context(), subject, nil, slices.Repeat([][]byte{[]byte("{}")}, 2*kept-1))
			f.check(err)
			r := f.startReader(in, from)
			var losses int
			for last := uint64(0); last < 2*kept-2; {
				arrival, err := r.Next(f.within(time.Minute))
				f.check(err)
				if arrival.Loss != nil {
					last, losses = arrival.Loss.Last, losses+1
				}
			}
			if losses > 10 {
				t.Errorf("%d losses", losses)
			}
		})
	}
}

func (f fixture) within(limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(f.Context(), limit)
	f.Cleanup(cancel)
	return ctx
}

func TestMessagesDeletedAheadOfASlowReaderOfSomeSubjectsAreALoss(t *testing.T) {
	f := newFixture(t)
	stream := natstest.CreateStream(t, f.JetStream, "IN", "in.>", "other")
	in, from := f.input(config.Start{})
	const backlog = 4 * batchMessages
	_, err := f.Publish(t.Context(), "in.x", slices.Repeat([][]byte{[]byte("{}")}, backlog))
	f.check(err)
	r := f.startReader(in, from)
	natstest.WaitFor(t, "the queue to fill", func() bool { return r.received.Load() >= batchMessages })
	f.check(stream.DeleteMsg(t.Context(), backlog-1))
	if got := f.untilSilence(r); len(got) != backlog || got[backlog-2] != fmt.Sprintf("(lost %d-%[1]d)", backlog-1) {
		t.Errorf("%d arrivals end with %v", len(got), got[len(got)-3:])
	}
}

func TestAConsumerThatExpiresUnderASlowReaderIsNoFault(t *testing.T) {
	f := newFixture(t, natstest.Configured(t, "limits {max_request_batch: 1000}", ""))
	stream := f.create(jetstream.StreamConfig{
		Name: "IN", Subjects: []string{"in.>"}, ConsumerLimits: jetstream.StreamConsumerLimits{InactiveThreshold: 2 * time.Second},
	})
	in, from := f.input(config.Start{})
	const backlog = 3 * batchMessages
	_, err := f.Publish(t.Context(), "in.x", slices.Repeat([][]byte{[]byte("{}")}, backlog))
	f.check(err)
	r := f.startReader(in, from)
	consumers := map[string]bool{}
	natstest.WaitFor(t, "a second consumer", func() bool {
		for name := range stream.ConsumerNames(t.Context()).Name() {
			consumers[name] = true
		}
		f.check(r.Err())
		return len(consumers) > 1
	})
	for read := uint64(0); read < backlog; {
		arrival, err := r.Next(f.within(time.Minute))
		f.check(errors.Join(err, r.Err()))
		for _, m := range arrival.Messages {
			read++
			if m.Position != read {
				t.Fatalf("message %d is at %d", read, m.Position)
			}
		}
	}
}

func TestAMirrorTakesAConsumerForEachOfTheMostPartitions(t *testing.T) {
	const count = 1024
	f := newFixture(t)
	in, from := f.input(config.Start{})
	in = f.Partition(in, config.Source{Name: "in", Partitions: config.Partitions{Count: count, Token: 2}}, 0)
	mirror, err := in.Part.mirror.open(t.Context(), from)
	f.check(err)
	for range count {
		_, _, err := connection.TemporaryConsumer(t.Context(), mirror, jetstream.ConsumerConfig{InactiveThreshold: time.Hour})
		f.check(err)
	}
}

// merge returns a reader of the streams A and B, which may have TTLs and rollups.
func (f fixture) merge() *Reader {
	for _, name := range []string{"A", "B"} {
		f.create(jetstream.StreamConfig{Name: name, Subjects: []string{"in." + name + ".*"}, AllowMsgTTL: true, AllowRollup: true})
	}
	return f.startReader(f.input(config.Start{}))
}

func TestAnOldServerCopiesTTLsAndRollups(t *testing.T) {
	for _, copying := range []string{"merge", "partition"} {
		t.Run(copying, func(t *testing.T) {
			f := newOldFixture(t)
			var r *Reader
			if copying == "merge" {
				r = f.merge()
			} else {
				f.create(jetstream.StreamConfig{Name: "A", Subjects: []string{"in.>"}, AllowMsgTTL: true, AllowRollup: true})
				in, from := f.input(config.Start{})
				r = f.startReader(f.Partition(in, config.Source{Name: "in", Partitions: config.Partitions{Count: 1, Token: 2}}, 0), from)
			}
			for _, m := range [][3]string{{"a", jetstream.MsgTTLHeader, "1h"}, {"b", jetstream.MsgRollup, "sub"}, {"c", "Plain", "yes"}} {
				f.publishWith("in.A.x", m[0], m[1], m[2])
				f.wantArrivals(r, m[0])
			}
		})
	}
}

func TestRollupsInAnotherPartitionAreNoLossOnAnOldServer(t *testing.T) {
	f := newOldFixture(t)
	f.create(jetstream.StreamConfig{Name: "A", Subjects: []string{"in.*"}, AllowRollup: true})
	in, from := f.input(config.Start{})
	source := config.Source{Name: "in", Partitions: config.Partitions{Count: 2, Token: 2}}
	busy := partition.OfSubject(source.Partitions, "in.x")
	r := f.startReader(f.Partition(in, source, busy), from)
	for i := 0; ; i++ { // the stream's first message stays
		if subject := fmt.Sprint("in.", i); partition.OfSubject(source.Partitions, subject) == busy {
			natstest.Publish(t, f.JetStream, subject, "first")
			break
		}
	}
	f.wantArrivals(r, "first")
	for range 3 {
		f.publishWith("in.x", "x", jetstream.MsgRollup, jetstream.MsgRollupSubject)
		f.wantArrivals(r, "x")
	}
	if got := f.untilSilence(f.startReader(f.Partition(in, source, 1-busy), from)); len(got) > 0 {
		t.Errorf("the other partition got %v", got)
	}
}

func TestAMergeThatStopsCopyingIsAFault(t *testing.T) {
	t.Parallel()
	t.Run("quiet", func(t *testing.T) { wantStuckMerge(t, false) })
	t.Run("while another stream is busy", func(t *testing.T) { wantStuckMerge(t, true) })
}

func wantStuckMerge(t *testing.T, busy bool) {
	f := newOldFixture(t)
	r := f.merge()
	merged, err := f.Stream(t.Context(), mergedPrefix+"in")
	f.check(err)
	settings := merged.CachedInfo().Config
	settings.AllowRollup = false
	_, err = f.JetStream.UpdateStream(t.Context(), settings)
	f.check(err)
	f.publishWith("in.A.x", "a", jetstream.MsgRollup, "sub")
	natstest.WaitFor(t, "the fault", func() bool {
		if busy {
			natstest.Publish(t, f.JetStream, "in.B.x", "b")
		}
		_, _ = r.Next(f.within(probeInterval)) // only to take what has come
		return r.Err() != nil && strings.Contains(r.Err().Error(), "stopped copying")
	})
}

func TestAMergeKeepsEventsWithEqualIDs(t *testing.T) {
	f := newFixture(t)
	r := f.merge()
	f.publishWith("in.A.x", "e", jetstream.MsgIDHeader, "1")
	f.publishWith("in.B.x", "e", jetstream.MsgIDHeader, "1")
	f.wantArrivals(r, "ee")
}

func TestAnOldServerDropsNoMergedEventUnnoticed(t *testing.T) {
	f := newOldFixture(t)
	r := f.merge()
	f.publishWith("in.A.x", "a", jetstream.MsgIDHeader, "1")
	f.wantArrivals(r, "a")
	for range 5 { // each is at least a probe's time, and together they outlast the window
		f.untilSilence(r)
	}
	f.publishWith("in.B.x", "b", jetstream.MsgIDHeader, "1")
	f.wantArrivals(r, "b")

	// A longer window stands for events that come within the short one, which no test can be sure of.
	merged, err := f.Stream(t.Context(), mergedPrefix+"in")
	f.check(err)
	settings := merged.CachedInfo().Config
	settings.Duplicates = time.Minute
	_, err = f.JetStream.UpdateStream(t.Context(), settings)
	f.check(err)
	f.publishWith("in.A.x", "c", jetstream.MsgIDHeader, "2")
	f.wantArrivals(r, "c")
	f.publishWith("in.B.x", "dropped", jetstream.MsgIDHeader, "2")
	f.publishWith("in.B.x", "d", jetstream.MsgIDHeader, "3")
	f.wantArrivals(r, "(lost 4-4)d")
	f.publishWith("in.A.x", "dropped at the end", jetstream.MsgIDHeader, "3")
	f.wantArrivals(r, "(lost 4-4)")

	if _, err := f.FindInput(t.Context(), config.Source{Name: "new", Subjects: []string{"in.>"}}); err == nil || !strings.Contains(err.Error(), "Nats-Msg-Id") {
		t.Errorf("a new merge of streams with ids gave %v", err)
	}
}
