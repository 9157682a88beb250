package event

import (
	"testing"
	"time"
)

func BenchmarkKeptEvent(b *testing.B) {
	fields := paymentFields()
	e, err := NewScanner(fields, 0).Scan(paymentsIn("compact", 1)[0])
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
