package event

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"
)

func TestRFC3339ReadsAsOtherStampsDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for _, zone := range []string{"", "Europe/Berlin"} {
		r, err := NewTimeReader("", "", zone)
		if err != nil {
			t.Fatal(err)
		}
		for range 20_000 {
			at := time.Unix(minSecond-1e8+random.Int64N(endSecond-minSecond+2e8), random.Int64N(1e9)).In(time.FixedZone("", 60*(random.IntN(2879)-1439)))
			layout := "2006-01-02" + pick("T", " ") + "15:04:05" + pick("", ".0", ".000", ".000000", ".999999999") + pick("Z", "Z07:00")
			text := at.Format(layout)
			if _, ok := r.fromRFC3339(text); !ok && at.Year() > 1700 && at.Year() < 2200 {
				t.Fatalf("%s was left to parseStamp", text)
			}
			i := random.IntN(len(text))
			for _, text := range []string{text, text[:i], text[:i] + pick("0", "1", "2", "3", "6", "9", "", "00", ":", "-", "/", ".", "\xb0") + text[i+1:]} {
				got, ok := r.fromRFC3339(text)
				if want, err := r.fromText(text); ok && (err != nil || want != Reading{Time: got}) {
					t.Fatalf("%q: got %d, want %v, %v", text, got, want, err)
				}
			}
		}
	}
}

func TestDatesExistAsInPackageTime(t *testing.T) {
	for _, year := range []int{1900, 2000, 2023, 2024, 2100} {
		for month := range 14 {
			for day := range 33 {
				_, m, d := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC).Date()
				if want := int(m) == month && d == day; dateExists(year, month, day) != want {
					t.Errorf("%d-%d-%d exists: %v", year, month, day, want)
				}
			}
		}
	}
}

func TestEpochsReadAsTheirDigitsDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, unit := range []string{"", "s", "ms", "us", "ns"} {
		r, err := NewTimeReader(unit, "", "")
		if err != nil {
			t.Fatal(err)
		}
		for range 10_000 {
			v := parseNumber(strconv.FormatFloat(random.Float64()*math.Pow10(8+random.IntN(1+random.IntN(12))), 'f', max(random.IntN(16)-7, 0), 64))
			got, err := r.Read(v)
			if want, wantErr := r.Read(StringValue(numberText(v))); got != want || (err == nil) != (wantErr == nil) {
				t.Fatalf("%s in %q: got %v, %v; want %v, %v", numberText(v), unit, got, err, want, wantErr)
			}
		}
	}
}
