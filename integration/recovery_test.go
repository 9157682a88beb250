package integration

import (
	"cmp"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/internal/nats/natstest"
)

func checkpointFolder(dir string) string {
	return filepath.Join(dir, "cepd-data", "checkpoints", "events")
}

func (s *service) checkpoint() api.Checkpoint {
	s.t.Helper()
	var reply struct{ Checkpoints []api.Checkpoint }
	s.call(http.MethodPost, "/v1/checkpoints", "", &reply)
	return reply.Checkpoints[0]
}

func wantGap(t *testing.T, s *service, reason string) {
	t.Helper()
	var gaps []storedRecord
	natstest.WaitFor(t, "a gap record", func() bool {
		gaps = slices.DeleteFunc(s.records(""), func(r storedRecord) bool { return r.Kind != "gap" })
		return len(gaps) > 0
	})
	if len(gaps) != 1 || !strings.Contains(gaps[0].Reason, reason) || gaps[0].Source != "events" {
		t.Fatalf("got the gaps %+v, want one with %q", gaps, reason)
	}
}

// pairs is a service that matches each user's a with the next b, on a NATS that outlives it.
type pairs struct {
	*service
	t    *testing.T
	dir  string
	nats *natstest.Server
	js   jetstream.JetStream
}

func newPairs(t *testing.T, settings string) *pairs {
	p := &pairs{t: t, nats: natstest.Start(t)}
	p.dir = folderWith(t, map[string]string{"rules.yaml": strings.Replace(pairRule, "2s", "1h", 1), "cepd.yaml": cmp.Or(settings, "{}")})
	p.js = natstest.Connect(t, p.nats.URL)
	p.start()
	return p
}

func (p *pairs) start(args ...string) {
	p.t.Helper()
	p.service = startServe(p.t, p.dir, slices.Concat(promptly, []string{"--config", "cepd.yaml", "--nats", p.nats.URL}, args)...)
}

// send publishes events, written as in "ann:a", and waits until they are matched and their records stored.
func (p *pairs) send(events ...string) {
	p.t.Helper()
	var last *jetstream.PubAck
	for _, event := range append(events, "nobody:z") {
		user, kind, _ := strings.Cut(event, ":")
		var err error
		last, err = p.js.Publish(p.t.Context(), "events.x", []byte(userEvent(user, kind, time.Now())))
		p.check(err)
	}
	natstest.WaitFor(p.t, "the events", func() bool { return p.status().Sources[0].Position == last.Sequence })
}

func (p *pairs) check(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *pairs) stream(name string) jetstream.Stream {
	stream, err := p.js.Stream(p.t.Context(), name)
	p.check(err)
	return stream
}

func (p *pairs) wantMatches(users ...string) {
	p.t.Helper()
	wantKeys(p.t, p.records("kind=match"), users...)
}

// crashedPairs has reported ann, and was killed with attempts of bob in its checkpoints and of cy after them.
func crashedPairs(t *testing.T) *pairs {
	t.Parallel()
	p := newPairs(t, "")
	p.send("ann:a")
	p.checkpoint()
	p.send("bob:a")
	p.checkpoint()
	p.send("ann:b", "cy:a")
	p.kill()
	return p
}

func TestADamagedCheckpointFallsBackToTheOneBefore(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func([]byte) []byte{
		"cut off": func(file []byte) []byte { return file[:len(file)/2] },
		"emptied": func([]byte) []byte { return nil },
		"flipped": func(file []byte) []byte { file[len(file)*3/4] ^= 4; return file },
	} {
		t.Run(name, func(t *testing.T) {
			p := crashedPairs(t)
			files, _ := filepath.Glob(filepath.Join(checkpointFolder(p.dir), "*.db"))
			newest, err := os.ReadFile(files[len(files)-1])
			p.check(cmp.Or(err, os.WriteFile(files[len(files)-1], damage(newest), 0o600)))
			p.start()
			p.awaitOutput("falling back to the one before")
			if said := p.status().Sources[0].Recovery; len(said) != 1 || !strings.Contains(said[0], "damaged") {
				t.Errorf("the status says %q", said)
			}
			p.send("bob:b", "cy:b")
			wantKeys(t, p.records(""), "ann", "bob", "cy")
		})
	}
}

func TestLostCheckpointsAreRebuiltFromTheInput(t *testing.T) {
	p := crashedPairs(t)
	p.check(os.RemoveAll(checkpointFolder(p.dir)))
	p.start()
	p.kill()
	p.start()
	p.send("ann:b", "bob:b", "cy:b")
	wantGap(t, p.service, "every checkpoint was lost")
	p.wantMatches("ann", "bob", "cy")
}

func TestALostCommitResumesFromTheCheckpoint(t *testing.T) {
	p := crashedPairs(t)
	p.check(p.stream("CEP").Purge(t.Context(), jetstream.WithPurgeSubject("cepd.commit.events")))
	p.start()
	p.send("bob:b", "cy:b")
	wantGap(t, p.service, "the commit was lost")
	p.wantMatches("ann", "ann", "bob", "cy")
	if matches := p.records("kind=match"); matches[0].ID != matches[1].ID {
		t.Error("a repeat has another id")
	}
}

func TestACommitBehindTheCheckpointIsAGap(t *testing.T) {
	t.Parallel()
	p := newPairs(t, "")
	old, err := p.stream("CEP").GetLastMsgForSubject(t.Context(), "cepd.commit.events")
	p.check(err)
	p.send("ann:a")
	p.stop()
	natstest.Publish(t, p.js, old.Subject, string(old.Data))
	p.start()
	p.send("ann:b")
	wantGap(t, p.service, "behind the checkpoint")
	p.wantMatches("ann")
}

func TestACommitLostWhileRunningIsAGap(t *testing.T) {
	t.Parallel()
	p := newPairs(t, "")
	p.send("ann:a")
	p.check(p.stream("CEP").Purge(t.Context()))
	p.send("ann:b")
	wantGap(t, p.service, "NATS has lost the last commit")
	p.wantMatches("ann")
}

func TestInputLostBeforeTheCommitIsAGap(t *testing.T) {
	p := crashedPairs(t)
	p.start()
	p.send()
	natstest.WaitFor(t, "the commit", func() bool {
		commit, err := p.stream("CEP").GetLastMsgForSubject(t.Context(), "cepd.commit.events")
		return err == nil && strings.Contains(string(commit.Data), `"position":8,`)
	})
	p.kill()
	p.check(p.stream("CEPD_IN_events").Purge(t.Context()))
	p.start()
	p.send("bob:b", "cy:b")
	wantGap(t, p.service, "have left the stream")
	p.wantMatches("ann", "bob")
}

func TestInputLostUnreadIsAGap(t *testing.T) {
	t.Parallel()
	p := newPairs(t, "")
	p.send("ann:a")
	p.stop()
	natstest.Publish(t, p.js, "events.x", "{}", "{}")
	p.check(p.stream("CEPD_IN_events").Purge(t.Context()))
	p.start()
	p.send("ann:b")
	wantGap(t, p.service, "before they were read")
	p.wantMatches("ann")
}

func TestAStreamRecreatedWhileDownKeepsTheAttempts(t *testing.T) {
	t.Parallel()
	p := newPairs(t, "")
	p.send("ann:a")
	p.stop()
	p.check(p.js.DeleteStream(t.Context(), "CEPD_IN_events"))
	p.wantOneGapAcrossAKill("created anew")
}

// wantOneGapAcrossAKill starts a service that has lost input since ann's first event. It must report that once, and keep her attempt.
func (p *pairs) wantOneGapAcrossAKill(reason string) {
	p.t.Helper()
	p.start()
	p.send("bob:a")
	p.kill()
	p.start()
	p.send("ann:b", "bob:b")
	wantGap(p.t, p.service, reason)
	p.wantMatches("ann", "bob")
}

func TestSIGTERMTakesACheckpointThatNeedsNoInput(t *testing.T) {
	t.Parallel()
	p := newPairs(t, "")
	p.send("ann:a")
	p.stop()
	p.check(p.stream("CEPD_IN_events").Purge(t.Context()))
	p.start()
	if last := p.status().Checkpoint; last == nil || last.Position != 2 || last.Bytes == 0 || last.AgeSeconds <= 0 {
		t.Errorf("the last checkpoint is %+v", last)
	}
	p.send("ann:b")
	wantKeys(t, p.records(""), "ann")
}

func TestRulesChangedWhileDownApplyAfterTheReplay(t *testing.T) {
	p := crashedPairs(t)
	rules := strings.Replace(pairRule, "2s", "1h", 1) + "---\n" + strings.Replace(everyRule, "it}", `it, where: type == "b"}`, 1)
	p.check(os.WriteFile(filepath.Join(p.dir, "rules.yaml"), []byte(rules), 0o600))
	p.start()
	p.send("cy:b")
	wantKeys(t, p.records("rule=pair"), "ann", "cy")
	wantKeys(t, p.records("rule=every"), "cy")
}

// blockCheckpoints replaces the checkpoints' folder with a file. Unlike permissions, that stops even root from writing.
func (p *pairs) blockCheckpoints() (unblock func()) {
	folder := checkpointFolder(p.dir)
	natstest.WaitFor(p.t, "the folder to be replaced", func() bool {
		return os.RemoveAll(folder) == nil && os.WriteFile(folder, nil, 0o600) == nil
	})
	return func() { p.check(os.Remove(folder)) }
}

func TestAlertsGoOnWhileCheckpointsFail(t *testing.T) {
	t.Parallel()
	p := newPairs(t, "checkpoint: {interval: 50ms, minPause: 10ms}")
	unblock := p.blockCheckpoints()
	p.send("ann:a", "bob:a")
	natstest.WaitFor(t, "the failure", func() bool { return p.status().Sources[0].Checkpoints.Error != "" })
	p.awaitOutput("taking checkpoints failed")
	if code, reply := p.request(http.MethodPost, "/v1/checkpoints", ""); code != http.StatusServiceUnavailable || !p.status().Ready {
		t.Errorf("a checkpoint on request: %d %s", code, reply)
	}
	p.send("ann:b")
	p.wantMatches("ann")
	unblock()
	p.awaitOutput("taking checkpoints works again")
	p.kill()
	p.start()
	p.send("bob:b")
	wantKeys(t, p.records(""), "ann", "bob")
}

func TestFailOnErrorStopsAtAFailedCheckpoint(t *testing.T) {
	t.Parallel()
	p := newPairs(t, "checkpoint: {interval: 50ms, minPause: 10ms, failOnError: true}")
	p.blockCheckpoints()
	p.post("", "{}")
	p.awaitOutput("cepd: source events: a checkpoint failed")
	if p.exitCode() != 1 {
		t.Errorf("exit %d", p.exitCode())
	}
}

func TestASecondProcessOnADataFolderFencesNobody(t *testing.T) {
	t.Parallel()
	p := newPairs(t, "")
	second := launchServe(t, p.dir, "--nats", p.nats.URL)
	second.awaitOutput("another cepd is using it")
	if second.exitCode() != 1 {
		t.Errorf("exit %d", second.exitCode())
	}
	p.send("ann:a", "ann:b")
	p.wantMatches("ann")
}
