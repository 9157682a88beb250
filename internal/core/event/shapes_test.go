package event

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// shapes are the ways in which paymentsIn writes the same events.
var shapes = []string{"compact", "spaced", "shuffled", "dates", "wide"}

// paymentsIn returns events whose values vary in length. They have about 140 bytes, or 800 if they are wide.
func paymentsIn(shape string, count int) [][]byte {
	random := rand.New(rand.NewPCG(1, 2))
	events := make([][]byte, count)
	for i := range events {
		at := time.UnixMilli(1700000000000 + random.Int64N(1e7)).UTC()
		ts := fmt.Sprint(at.UnixMilli())
		if shape == "dates" || shape == "wide" {
			ts = at.Format(`"2006-01-02T15:04:05.000Z"`)
		}
		members := strings.Split(fmt.Sprintf(`"n":%d,"ts":%s,"type":%q,"user":"u%07d","ip":"192.0.2.%d","country":"IN","merchant":"m%03d","amount":%v,"ok":%t`,
			100000+i, ts, []string{"login", "view", "payment"}[random.IntN(3)], random.IntN(1e5), random.IntN(256), random.IntN(100),
			float64(int(random.ExpFloat64()*20000))/100, random.IntN(5) > 0), ",")
		switch shape {
		case "shuffled":
			random.Shuffle(len(members), func(a, b int) { members[a], members[b] = members[b], members[a] })
		case "wide":
			members = append(auditMembers(random), members...)
		}
		text := "{" + strings.Join(members, ",") + "}"
		if shape == "spaced" {
			text = strings.NewReplacer(",", ", ", ":", ": ").Replace(text)
		}
		events[i] = []byte(text)
	}
	return events
}

// auditMembers returns members that no rule reads, which nest, have escapes, and come and go.
func auditMembers(random *rand.Rand) (members []string) {
	var headers, items []string
	for i := range 2 + random.IntN(8) {
		headers = append(headers, fmt.Sprintf(`"x-h%d":"%x"`, i, random.Uint64()))
	}
	for range random.IntN(9) {
		items = append(items, fmt.Sprintf(`{"sku":"s%d","count":%d,"price":%v}`, random.IntN(1e6), 1+random.IntN(9), float64(random.IntN(1e4))/100))
	}
	for _, member := range []string{
		fmt.Sprintf(`"request":{"id":"%032x","path":"/v2/orders/%d?expand=items","headers":{%s}}`, random.Uint64(), random.IntN(1e6), strings.Join(headers, ",")),
		`"agent":"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0 Safari/537.36"`,
		`"items":[` + strings.Join(items, ",") + `]`,
		fmt.Sprintf(`"geo":{"lat":%v,"lon":%v,"city":"Z\u00fcrich"}`, random.Float64()*180-90, random.Float64()*360-180),
		`"note":"` + strings.Repeat(`said \"call first\"\n`, random.IntN(7)) + `"`,
	} {
		if random.IntN(10) > 0 {
			members = append(members, member)
		}
	}
	return members
}

func paymentFields() []*Field {
	s := NewSchema()
	return []*Field{s.Field("ts"), s.Field("type"), s.Field("user"), s.Field("amount")}
}

// BenchmarkScan has more events than the processor can learn the branches of. They lie in one buffer, as those of a file do.
func BenchmarkScan(b *testing.B) {
	const count = 1 << 14
	for _, shape := range shapes {
		events := bytes.Split(bytes.Join(paymentsIn(shape, count), []byte("\n")), []byte("\n"))
		for _, way := range []string{"default", "portable"} {
			b.Run(shape+"/"+way, func(b *testing.B) {
				scanner := NewScanner(paymentFields(), 0)
				if way == "portable" {
					scanner.index.enabled = false
				}
				for i := 0; b.Loop(); i++ {
					if _, err := scanner.Scan(events[i%count]); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
