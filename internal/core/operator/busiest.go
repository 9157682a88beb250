package operator

import (
	"math"
	"strings"
	"time"
)

const (
	// countedKeys is how many keys a shard counts. A key with more than that share of the recent events is among them.
	countedKeys = 16
	// An event counts for 1/e after keyMemory.
	keyMemory = 10 * time.Second
	// A key whose count has fallen below leastCount is forgotten.
	leastCount = 0.05
)

// KeyRate is a key with its recent events per second.
type KeyRate struct {
	Key  string
	Rate float64
}

// busiestKeys finds the keys with the most events by the Space-Saving algorithm, with counts that decay.
type busiestKeys struct {
	counters []keyCounter
	decayed  time.Duration
}

type keyCounter struct {
	key string
	// rank includes the rank of the counter that this one replaced. count has only the key's own events.
	rank, count float64
}

func (b *busiestKeys) find(key string) *keyCounter {
	for i := range b.counters {
		if b.counters[i].key == key {
			return &b.counters[i]
		}
	}
	return nil
}

// add counts a sampled event, which stands for so many.
func (b *busiestKeys) add(key string, events float64, now time.Duration) {
	if now-b.decayed > keyMemory/100 {
		b.decay(now)
	}
	if c := b.find(key); c != nil {
		c.rank += events
		c.count += events
		return
	}
	// Any key can be sampled once by chance, so its first sample counts as one event.
	fresh := keyCounter{key: strings.Clone(key), rank: events, count: 1}
	if len(b.counters) < countedKeys {
		b.counters = append(b.counters, fresh)
		return
	}
	least := &b.counters[0]
	for i := range b.counters {
		if b.counters[i].rank < least.rank {
			least = &b.counters[i]
		}
	}
	fresh.rank += least.rank
	*least = fresh
}

func (b *busiestKeys) decay(now time.Duration) {
	factor := math.Exp(-float64(now-b.decayed) / float64(keyMemory))
	b.decayed = now
	for i := range b.counters {
		b.counters[i].rank *= factor
		b.counters[i].count *= factor
	}
}

func (b *busiestKeys) rates(now time.Duration) (rates []KeyRate) {
	b.decay(now)
	for _, c := range b.counters {
		if c.count >= leastCount {
			rates = append(rates, KeyRate{Key: c.key, Rate: c.count / keyMemory.Seconds()})
		}
	}
	return rates
}
