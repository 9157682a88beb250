package integration

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/nats/natstest"
)

// command runs cepd to its end, and checks its exit code and what it says.
func (p *pairs) command(code int, says string, args ...string) {
	p.t.Helper()
	if o := runToEnd(p.t, p.dir, "", args...); o.code != code || !regexp.MustCompile(says).MatchString(o.stdout+o.stderr) {
		p.t.Fatalf("cepd %v: exit %d with %q, want %d with %q", args, o.code, o.stdout+o.stderr, code, says)
	}
}

func TestASavepointOfARunningServiceRepeatsNothing(t *testing.T) {
	t.Parallel()
	p := newPairs(t, "")
	p.send("ann:a", "bob:a")
	p.command(1, "with --server", "savepoint", "create", "state", "--data", "cepd-data")
	p.command(1, "not a savepoint; it is left alone", "savepoint", "create", "rules.yaml", "--server", p.httpURL)
	p.command(0, "wrote state", "savepoint", "create", "state", "--server", p.httpURL)
	p.command(0, `(?s)position 3,.*pair +1 +2 `, "savepoint", "inspect", "state")
	p.send("ann:b", "cy:a")
	p.kill()
	p.start("--data", "elsewhere", "--from-savepoint", "state")
	p.send("bob:b", "cy:b")
	wantKeys(t, p.records(""), "ann", "bob", "cy")
}

func TestASavepointMovesToAnotherNATS(t *testing.T) {
	t.Parallel()
	p := newPairs(t, "")
	p.send("ann:a", "bob:a", "cy:a")
	p.stop()
	p.command(0, "wrote state", "savepoint", "create", "state", "--data", "cepd-data")
	p.nats = natstest.Start(t)
	p.js = natstest.Connect(t, p.nats.URL)
	natstest.CreateStream(t, p.js, "MOVED", "events.>")
	natstest.Publish(t, p.js, "events.x", `{"user":"ann","type":"b"}`)
	for _, user := range []string{"bob", "cy"} { // the flag stays, as in a unit file
		p.start("--data", "elsewhere", "--from-savepoint", "state")
		p.send(user + ":b")
		p.kill()
	}
	p.awaitOutput("already come of this savepoint")
	p.start("--data", "elsewhere")
	wantKeys(t, p.records(""), "ann", "bob", "cy")
}

func TestASavepointGoesOnAtItsPositionInACopiedStream(t *testing.T) {
	t.Parallel()
	p := newPairs(t, "")
	p.send("ann:a", "ann:b", "bob:a")
	p.command(0, "wrote", "savepoint", "create", "state", "--server", p.httpURL)
	p.stop()
	_, err := p.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "COPY", Mirror: &jetstream.StreamSource{Name: "CEPD_IN_events"}})
	p.check(err)
	p.check(p.js.DeleteStream(t.Context(), "CEP"))
	p.check(os.WriteFile(filepath.Join(p.dir, "cepd.yaml"), []byte("sources: [{name: events, stream: COPY}]"), 0o600))
	natstest.WaitFor(t, "the copy", func() bool { return p.stream("COPY").CachedInfo().State.Msgs == 4 })
	p.start("--data", "elsewhere", "--from-savepoint", "state")
	p.send("bob:b")
	wantKeys(t, p.records(""), "bob")
}

func TestASavepointThatCannotBeUsedIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	p := newPairs(t, "")
	p.command(0, "wrote", "savepoint", "create", "state", "--server", p.httpURL)
	p.stop()
	good, err := os.ReadFile(filepath.Join(p.dir, "state"))
	p.check(err)
	serve := []string{"serve", "--http", "127.0.0.1:0", "--nats", p.nats.URL, "--from-savepoint"}
	for says, content := range map[string][]byte{
		"savepoint bad: .*newer cepd: its format is 7": bytes.Replace(good, []byte("savepoint 1"), []byte("savepoint 7"), 1),
		"savepoint bad: the file is damaged":           good[:len(good)-5],
	} {
		p.check(os.WriteFile(filepath.Join(p.dir, "bad"), content, 0o600))
		p.command(1, says, "savepoint", "inspect", "bad")
		p.command(1, says, append(serve, "bad")...)
		if after, _ := os.ReadFile(filepath.Join(p.dir, "bad")); !bytes.Equal(after, content) {
			t.Error("the file was changed")
		}
	}
	p.check(os.WriteFile(filepath.Join(p.dir, "cepd.yaml"), []byte("sources: [{name: other, subjects: [events.>]}]"), 0o600))
	p.command(1, `holds the source "events", which is not configured`, append(serve, "state", "--config", "cepd.yaml")...)
}
