package event

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestStampsOfLogsAgreeWithPackageTime(t *testing.T) {
	reader, err := NewTimeReader("", "", "")
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		at := time.Unix(random.Int64N(4e9), 0).In(time.FixedZone("", (random.IntN(49)-24)*1800))
		web := at.Format("02/Jan/2006:15:04:05 -0700")
		if ns, ok := fromWebLog(web); !ok || ns != at.UnixNano() {
			t.Fatalf("%s gave %d", web, ns)
		}
		stamp := at.UTC().Format([]string{time.Stamp, "Jan 02 15:04:05", "Jan 2 15:04:05.000"}[random.IntN(3)])
		y, ok := reader.ReadYearless(StringValue(stamp))
		year, _ := y.Near(at.UnixNano() + random.Int64N(2*SameYear) - SameYear)
		if got, err := y.In(year); !ok || err != nil || got.Time != at.UnixNano() {
			t.Fatalf("%s of %d gave %d in %d: %v", stamp, at.UTC().Year(), got.Time, year, err)
		}
	}
	for _, bad := range []string{"31/Apr/2026:10:00:00 +0000", "01/Jan/2026:24:00:00 +0000", "01/Jan/20x6:10:00:00 +0000", "Feb 30 10:00:00", "Jam  1 10:00:00"} {
		_, err := reader.Read(StringValue(bad))
		if _, yearless := reader.ReadYearless(StringValue(bad)); err == nil || yearless {
			t.Errorf("%s was read", bad)
		}
	}
}
