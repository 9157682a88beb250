package demo

import (
	"strings"
	"testing"
	"time"
)

func row(t *testing.T, record string, colour bool) string {
	t.Helper()
	var out strings.Builder
	if err := (display{out: &out, colour: colour, zone: time.UTC}).show([]byte(record)); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestRows(t *testing.T) {
	const match = `{"kind":"match","rule":"r","time":"2026-03-14T09:02:00.5Z","labels":{"severity":"high"},`
	for name, c := range map[string]struct{ record, want string }{
		"data keeps its order": {match + `"key":"c1","data":{"z":3,"a":"DE","n":null,"l":[1,2]}}`, "09:02:00 high r c1 z=3 a=DE n=null l=[1,2]"},
		"a list key":           {match + `"key":["h","s"]}`, "09:02:00 high r h/s"},
		"control characters":   {match + `"key":"a\u001b[2J\nb","data":{"x":"\u009b\u202e"}}`, `09:02:00 high r a\x1b[2J\nb x=\u009b\u202e`},
		"a long key":           {match + `"key":"` + strings.Repeat("k", 5000) + `"}`, "09:02:00 high r " + strings.Repeat("k", 200) + "…"},
		"resolved":             {`{"kind":"resolved","rule":"r","key":"h","time":"2026-03-14T09:02:00Z","reason":"recovered"}`, "09:02:00 resolved r h recovered"},
		"expired":              {`{"kind":"resolved","rule":"r","key":"h","time":"2026-03-14T09:02:00Z","reason":"expired"}`, "09:02:00 ended r h expired"},
		"invalid":              {`{"kind":"invalid","reason":"no time\r"}`, `invalid no time\r`},
		"not a record":         {"\x1b[2J", "unknown a message that is not a record"},
		"late": {
			`{"kind":"late","time":"2026-03-14T09:00:00Z","watermark":"2026-03-14T09:01:00Z"}`,
			"09:00:00 late an event came 1m0s behind the watermark; give it the current time",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := strings.Join(strings.Fields(row(t, c.record, false)), " "); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestSeverityIsColoured(t *testing.T) {
	got := row(t, `{"kind":"match","rule":"r","labels":{"severity":"critical"}}`, true)
	if !strings.Contains(got, "\x1b[1;31mcritical\x1b[0m") {
		t.Errorf("got %q", got)
	}
}
