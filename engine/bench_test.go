package engine_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
)

const (
	millionKeys = 1_000_000
	benchBatch  = 2000
)

func benchConfig(b *testing.B, workload string) engine.Config {
	text, err := os.ReadFile("../bench/" + workload + ".yaml")
	must(b, err)
	config := configOf(b, string(text))
	config.Time.Field = "ts"
	return config
}

// shopEvent is shaped like the events of bench/generate.
func shopEvent(n int, at time.Duration, kind string, user int, amount float64, ok bool) engine.Message {
	return engine.Message{Position: uint64(n + 1), Data: eventAt(at, fmt.Sprintf(
		`"n":%d,"type":%q,"user":"u%07d","ip":"192.0.2.%d","country":"DE","merchant":"m%03d","amount":%.2f,"ok":%v`,
		n, kind, user, user%251, n%50, amount, ok))}
}

func (f *feeder) all(messages []engine.Message) {
	for batch := range slices.Chunk(messages, benchBatch) {
		_, err := f.Process(batch)
		must(f.t, err)
	}
}

// openOrders opens an attempt of bench/timeout.yaml for each user, and returns the size of the events.
func (f *feeder) openOrders(users []int) (rawBytes int) {
	for part := range slices.Chunk(users, benchBatch) {
		batch := make([]engine.Message, len(part))
		for i, user := range part {
			batch[i] = shopEvent(int(f.position), time.Duration(f.position)*10*time.Microsecond, "order", user, 500, true)
			f.position++
			rawBytes += len(batch[i].Data)
		}
		f.all(batch)
	}
	return rawBytes
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func BenchmarkHeapOfAnAttempt(b *testing.B) {
	users := rand.New(rand.NewPCG(1, 1)).Perm(millionKeys)
	for b.Loop() {
		f := newFeeder(b, benchConfig(b, "timeout"))
		f.Snapshot(false).Encode() // changes are tracked from here on, as in a service
		before := liveHeap()
		raw := f.openOrders(users)
		f.Snapshot(false).Encode()
		b.ReportMetric((liveHeap()-before-float64(raw))/float64(f.Status().Rules[0].Attempts), "B/attempt")
	}
	runtime.KeepAlive(users)
}

func BenchmarkSnapshotOfAMillionKeys(b *testing.B) {
	users := rand.New(rand.NewPCG(1, 1)).Perm(millionKeys)
	for b.Loop() {
		config := benchConfig(b, "timeout")
		f := newFeeder(b, config)
		f.Snapshot(false).Encode()
		f.openOrders(users)
		measure := func(name string, whole bool) engine.Image {
			runtime.GC()
			f.Reserve()
			began := time.Now()
			snapshot := f.Snapshot(whole)
			paused := time.Since(began)
			image := snapshot.Encode()
			b.ReportMetric(paused.Seconds()*1000, name+"-pause-ms")
			b.ReportMetric(time.Since(began).Seconds()*1000, name+"-ms")
			b.ReportMetric(float64(imageSize(image))/1e6, name+"-MB")
			return image
		}
		whole := measure("whole", true)
		rand.New(rand.NewPCG(2, 2)).Shuffle(len(users), func(i, j int) { users[i], users[j] = users[j], users[i] })
		f.openOrders(users[:millionKeys/100])
		delta := measure("delta", false)
		f = nil
		runtime.GC()
		began := time.Now()
		restored, err := engine.Restore(config, whole, delta)
		must(b, err)
		b.ReportMetric(time.Since(began).Seconds()*1000, "restore-ms")
		expect(b, restored.Status().Rules[0].Attempts, millionKeys*101/100)
	}
}

// The events pass the rule's filter and have the key, but fail the test that the attempts wait for.
func BenchmarkOneKeyWithManyAttempts(b *testing.B) {
	for _, attempts := range []int{10, 10_000} {
		b.Run(fmt.Sprint(attempts), func(b *testing.B) {
			f := newFeeder(b, benchConfig(b, "timeout"))
			f.openOrders(make([]int, attempts))
			batch := slices.Repeat([]engine.Message{shopEvent(0, time.Second, "payment", 0, 5, false)}, benchBatch)
			for b.Loop() {
				f.all(batch)
			}
			expect(b, f.Status().Rules[0].Attempts, attempts)
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*benchBatch), "ns/event")
		})
	}
}

func BenchmarkFullSlidingWindow(b *testing.B) {
	const gap = 100 * time.Millisecond
	for _, length := range []time.Duration{time.Minute, 24 * time.Hour} {
		b.Run(length.String(), func(b *testing.B) {
			f := newFeeder(b, configOf(b, fmt.Sprintf(`{id: a, window: {sliding: %v}, having: top > 999.9 && total > 0 && users > 0,
  aggregate: {total: sum(amount), top: max(amount), users: distinct(user)}}`, length)))
			random, sent := rand.New(rand.NewPCG(1, 1)), 0
			next := func(count int) (messages []engine.Message) {
				for end := sent + count; sent < end; sent++ {
					messages = append(messages, shopEvent(sent, time.Duration(sent)*gap, "payment", random.IntN(1000), random.Float64()*999, true))
				}
				return messages
			}
			f.all(next(int(24 * time.Hour / gap)))
			const events = 200_000
			for b.Loop() {
				b.StopTimer()
				messages := next(events)
				b.StartTimer()
				f.all(messages)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*events), "ns/event")
		})
	}
}
