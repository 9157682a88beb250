package natsio

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/cepd/cepd/internal/config"
)

func TestOldServersAreRefusedByName(t *testing.T) {
	for version, fine := range map[string]bool{"2.12.0": true, "2.15.3-RC.1": true, "3.0.0": true, "2.11.9": false, "2.9.25": false, "1.14.0": false} {
		if err := checkVersion(version); (err == nil) != fine || err != nil && !strings.Contains(err.Error(), version) {
			t.Errorf("%s: %v", version, err)
		}
	}
}

func TestRedact(t *testing.T) {
	const want = "nats://a:1,tls://b,nats://c:2,wss://d/path"
	if got := Redact("nats://me:p@ss@a:1, tls://token@b,me:pass@c:2,wss://d/path?token=x"); got != want {
		t.Errorf("got %s", got)
	}
}

func TestAnOpenEmbeddedServerNeedsCredentials(t *testing.T) {
	for _, c := range []struct {
		nats config.NATS
		fine bool
	}{
		{config.NATS{Listen: "127.0.0.1:0"}, true},
		{config.NATS{Listen: ":0"}, false},
		{config.NATS{Listen: ":0", User: "me"}, false},
		{config.NATS{Listen: ":0", User: "me", Password: "x"}, true},
		{config.NATS{Listen: ":0", Token: "x"}, true},
	} {
		if _, err := serverOptions(config.Config{NATS: c.nats}); (err == nil) != c.fine {
			t.Errorf("%+v: %v", c.nats, err)
		}
	}
}

func TestIntersect(t *testing.T) {
	for _, c := range [][3]string{
		{"a.>", "a.b.* c.d", "a.b.*"}, {"a.*.c", "*.b.>", "a.b.c"}, {"a.> a.b", ">", "a.>"}, {"a.*", "a.>", "a.*"}, {"a.>", "a b.>", ""},
	} {
		if got := strings.Join(intersect(strings.Fields(c[0]), strings.Fields(c[1])), " "); got != c[2] {
			t.Errorf("%s and %s: got %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestTruncatedRecordsFitAndStayJSON(t *testing.T) {
	var events []string
	for n := range 40 {
		events = append(events, fmt.Sprintf(`{"n":%d, "note":"é\n\u00e9\"\\ and so on"}`, n))
	}
	record := `{"id":"abc","kind":"match","events":{"a":[` + strings.Join(events, ",") + `]},"raw":"` + strings.Repeat(`é\u0001`, 200) + `"}`
	if got := truncate([]byte(record), len(record)); string(got) != record {
		t.Errorf("a record that fits became %s", got)
	}
	for limit := 300; limit < len(record); limit++ {
		data := truncate([]byte(record), limit)
		var got struct {
			ID, Raw   string
			Events    struct{ A []struct{ N int } }
			Truncated bool
		}
		if err := json.Unmarshal(data, &got); err != nil || len(data) > limit || !utf8.Valid(data) || !got.Truncated || got.ID != "abc" ||
			got.Raw == "" || len(got.Events.A) < 2 || got.Events.A[len(got.Events.A)-1].N != 39 {
			t.Fatalf("limit %d: %v in %d bytes: %s", limit, err, len(data), data)
		}
	}
}
