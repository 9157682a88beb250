package connection

import (
	"strings"
	"testing"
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

func TestIntersect(t *testing.T) {
	for _, c := range [][3]string{
		{"a.>", "a.b.* c.d", "a.b.*"}, {"a.*.c", "*.b.>", "a.b.c"}, {"a.> a.b", ">", "a.>"}, {"a.*", "a.>", "a.*"}, {"a.>", "a b.>", ""},
	} {
		if got := strings.Join(Intersect(strings.Fields(c[0]), strings.Fields(c[1])), " "); got != c[2] {
			t.Errorf("%s and %s: got %q, want %q", c[0], c[1], got, c[2])
		}
	}
}
