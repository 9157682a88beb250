package event

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

// payments returns events of about 150 bytes whose values vary in length.
func payments(count int) [][]byte {
	random := rand.New(rand.NewPCG(1, 2))
	events := make([][]byte, count)
	for i := range events {
		events[i] = fmt.Appendf(nil,
			`{"n":%d,"ts":%d,"type":%q,"user":"u%07d","ip":"192.0.2.%d","country":"IN","merchant":"m%03d","amount":%.2f,"ok":%t}`,
			100000+i, 1700000000000+random.Int64N(1e7), []string{"login", "view", "payment"}[random.IntN(3)],
			random.IntN(1e5), random.IntN(256), random.IntN(100), random.ExpFloat64()*200, random.IntN(10) > 0)
	}
	return events
}

func paymentFields() []*Field {
	s := NewSchema()
	return []*Field{s.Field("ts"), s.Field("type"), s.Field("user"), s.Field("amount"), s.Field("ok")}
}

func BenchmarkScan(b *testing.B) {
	events := payments(4096)
	b.Run("scanner", func(b *testing.B) {
		scanner := NewScanner(paymentFields(), 0)
		for i := 0; b.Loop(); i++ {
			if _, err := scanner.Scan(events[i%4096]); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("encoding/json", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			var fields map[string]any
			if err := json.Unmarshal(events[i%4096], &fields); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkKeptEvent(b *testing.B) {
	fields := paymentFields()
	e, err := NewScanner(fields, 0).Scan(payments(1)[0])
	if err != nil {
		b.Fatal(err)
	}
	b.Run("Get", func(b *testing.B) {
		for b.Loop() {
			e.Get(fields[1])
		}
	})
	b.Run("Clone", func(b *testing.B) {
		for b.Loop() {
			e.Clone()
		}
	})
}

func BenchmarkReadTime(b *testing.B) {
	reader, err := NewTimeReader("", "", "")
	if err != nil {
		b.Fatal(err)
	}
	for _, v := range []Value{IntValue(1700000000123), FloatValue(1700000000.123), StringValue("2026-12-25T10:00:00.123Z")} {
		b.Run(describe(v), func(b *testing.B) {
			for b.Loop() {
				if _, err := reader.Read(v); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkAppendTime(b *testing.B) {
	const ns = 1700000000123000000
	buffer := make([]byte, 0, 64)
	b.Run("AppendTime", func(b *testing.B) {
		for b.Loop() {
			AppendTime(buffer, ns)
		}
	})
	b.Run("AppendFormat", func(b *testing.B) {
		for b.Loop() {
			time.Unix(0, ns).UTC().AppendFormat(buffer, time.RFC3339Nano)
		}
	})
}
