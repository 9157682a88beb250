package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/internal/nats/natstest"
)

const teamsSettings = fourParts + `
http:
  token: s3cret-admin
  tokens:
    - {name: shop, token: s3cret-shop, can: [publish]}
    - {name: fraud-ci, token: s3cret-fraud-ci, can: [read, edit], rules: [fraud-*]}
    - {name: fraud-ann, token: s3cret-fraud-ann, can: [read, edit, silence], rules: [fraud-*]}
    - {name: ops-ci, token: s3cret-ops-ci, can: [edit], rules: [ops-*]}
    - {name: ops-ann, tokenFile: ops-ann.token, can: [read, edit, silence], rules: [ops-*]}`

// as returns the node, for requests with the token of a name.
func (n *node) as(name string) *service {
	s := *n.service
	s.token = "s3cret-" + name
	return &s
}

func (s *service) want(code int, says, method, path, body string) {
	s.t.Helper()
	if got, reply := s.request(method, path, body); got != code || !strings.Contains(reply, says) {
		s.t.Errorf("%s %s: got %d %s, want %d and %q", method, path, got, reply, code, says)
	}
}

// deploy runs cepd apply with the service's token.
func (s *service) deploy(code int, says string, args ...string) {
	s.t.Helper()
	cmd := exec.CommandContext(s.t.Context(), binary, append([]string{"apply", "--server", s.httpURL}, args...)...)
	cmd.Dir, cmd.Env = s.cmd.Dir, append(os.Environ(), "CEPD_TOKEN="+s.token)
	output, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code || !regexp.MustCompile("(?s)"+says).Match(output) {
		s.t.Errorf("apply %v: exit %d with\n%s\nwant %d and %s", args, cmd.ProcessState.ExitCode(), output, code, says)
	}
}

// trail returns every change, oldest first.
func (s *service) trail() (all []api.Change) {
	s.t.Helper()
	for page := (api.AuditPage{Next: "0"}); page.Next != ""; {
		after := page.Next
		page = api.AuditPage{}
		s.call(http.MethodGet, "/v1/audit?limit=10&after="+after, "", &page)
		all = append(all, page.Changes...)
	}
	slices.Reverse(all)
	return all
}

func teamRule(id, within string) string {
	return strings.NewReplacer("id: paid", "id: "+id, "1h", within).Replace(paidRule) + "\n"
}

// churn edits a rule and silences it until a request gets no answer, and counts the rounds that were answered.
func churn(t *testing.T, s *service, id string, rounds *atomic.Int32) {
	for n := 0; ; n++ {
		for _, r := range [][3]string{
			{http.MethodPut, "/v1/rules/" + id, teamRule(id, fmt.Sprint(n+2, "h"))}, {http.MethodPost, "/v1/silences", `{"rule": "` + id + `", "for": "1h"}`},
		} {
			request, _ := http.NewRequestWithContext(t.Context(), r[0], s.httpURL+r[1], strings.NewReader(r[2]))
			request.Header.Set("Authorization", "Bearer "+s.token)
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				return
			}
			reply, _ := io.ReadAll(response.Body)
			response.Body.Close()
			if response.StatusCode > http.StatusCreated {
				t.Errorf("%s: %d %s", r[1], response.StatusCode, reply)
			}
		}
		rounds.Add(1)
	}
}

func TestTwoTeamsShareAClusterThroughAKill(t *testing.T) {
	c := newSmallCluster(t, teamsSettings)
	c.write("ops-ann.token", "s3cret-ops-ann\n")
	teams, other := []string{"fraud", "ops"}, map[string]string{"fraud": "ops", "ops": "fraud"}
	for _, team := range teams {
		c.write(team+".yaml", teamRule(team+"-paid", "1h"))
		c.write(team+"-old.yaml", teamRule(team+"-old", "1h"))
		c.write(team+"-failing.yaml", "{id: "+team+"-bad, key: user, pattern: [{begin: a}], tests: [{events: [{at: 0s, user: u}], expect: []}]}")
	}
	a, b := c.start("a"), c.start("b")
	a.token, b.token = "s3cret-admin", "s3cret-admin"
	awaitShare(t, a, b)
	sideBySide := func(work func(team string)) {
		var group sync.WaitGroup
		for _, team := range teams {
			group.Go(func() { work(team) })
		}
		group.Wait()
	}
	nodeOf := map[string]*node{"fraud": a, "ops": b}

	sideBySide(func(team string) {
		ci := nodeOf[team].as(team + "-ci")
		ci.deploy(1, "FAIL "+team+"-bad.*--skip-tests", team+".yaml", team+"-failing.yaml")
		ci.deploy(0, "2 would change", "--dry-run", "--skip-tests", team+".yaml", team+"-failing.yaml")
		ci.deploy(0, "^rule .*2 changed", "--prune", team+".yaml", team+"-old.yaml")
		nodeOf[other[team]].as(team+"-ann").want(200, `"kept"`, http.MethodPut, "/v1/rules/"+team+"-paid", teamRule(team+"-paid", "2h"))
	})
	sendToAll(a.as("shop"), "order")
	a.as("shop").want(403, "the right read", http.MethodGet, "/v1/records", "")

	// Node a dies while both teams are making changes through it.
	rounds := map[string]*atomic.Int32{"fraud": {}, "ops": {}}
	var churning sync.WaitGroup
	churning.Go(func() { sideBySide(func(team string) { churn(t, a.as(team+"-ann"), team+"-old", rounds[team]) }) })
	natstest.WaitFor(t, "some changes", func() bool { return rounds["fraud"].Load() >= 3 && rounds["ops"].Load() >= 3 })
	a.kill()
	churning.Wait()
	killed := a
	a = c.start("a")
	a.token, nodeOf["fraud"] = b.token, a
	awaitShare(t, a, b)

	b.trail() // which has b catch up
	var inForce struct{ Silences []api.Silence }
	b.call(http.MethodGet, "/v1/silences", "", &inForce)
	silencesOf, oldVersion := map[string][]string{}, map[string]int{}
	for _, s := range slices.Backward(inForce.Silences) {
		team := strings.TrimSuffix(s.Rule, "-old")
		silencesOf[team] = append(silencesOf[team], s.ID)
	}
	for _, team := range teams {
		oldVersion[team] = b.liveRule(team + "-old").Version
		if answered := int(rounds[team].Load()); len(silencesOf[team]) < answered || oldVersion[team] <= answered {
			t.Fatalf("%s: %d rounds left %d silences and version %d", team, answered, len(silencesOf[team]), oldVersion[team])
		}
	}

	sideBySide(func(team string) {
		ci, ann, theirs := nodeOf[team].as(team+"-ci"), nodeOf[team].as(team+"-ann"), other[team]+"-paid"
		for _, r := range [][3]string{
			{http.MethodPut, "/v1/rules/" + theirs, teamRule(theirs, "5h")},
			{http.MethodPut, "/v1/rules", teamRule(team+"-new", "1h") + "---\n" + teamRule(theirs, "5h")},
			{http.MethodDelete, "/v1/rules/" + theirs},
			{http.MethodPost, "/v1/rules/" + theirs + "/pause"},
			{http.MethodPut, "/v1/lists/" + theirs, "[]"},
			{http.MethodPut, "/v1/lists/" + theirs + "/entries/u1"},
			{http.MethodPost, "/v1/backtest", teamRule(theirs, "5h")},
			{http.MethodPost, "/v1/check", teamRule(theirs, "5h")},
			{http.MethodPost, "/v1/silences", `{"key": "u1", "for": "1h"}`},
			{http.MethodDelete, "/v1/silences/" + silencesOf[other[team]][1]}, // their first they end themselves meanwhile
		} {
			ann.want(403, "only for "+team+"-*", r[0], r[1], r[2])
		}
		ci.deploy(1, "only for "+team, "--prune", team+".yaml", other[team]+".yaml")
		ann.want(200, "", http.MethodDelete, "/v1/silences/"+silencesOf[team][0], "")
		difference := `\n-\{id: ` + team + `-paid[^\n]* 2h[^\n]*\n\+[^\n]* 1h[^\n]*\n! this [^\n]*edited by ` + team + "-ann"
		ci.deploy(0, difference+".*1 would change", "--dry-run", "--prune", "--scope", "*-paid", team+".yaml")
		ci.deploy(0, difference+".*"+team+"-old +version \\d+ +deleted.*2 changed", "--prune", team+".yaml")
		ann.want(200, "", http.MethodPut, "/v1/lists/"+team+"-blocked", "[]")
		ann.want(200, "", http.MethodPut, "/v1/lists/"+team+"-blocked/entries/u1?for=24h", "")
	})

	sendToAll(b.as("shop"), "paid")
	trail := b.trail()
	for _, team := range teams {
		if got := b.awaitRecords("kind=match&rule="+team+"-paid", clusterUsers); len(got) != clusterUsers {
			t.Errorf("%s has %d matches", team, len(got))
		}
		want := []string{"ci rule.create old 1", "ci rule.create paid 1", "ann rule.edit paid 2"}
		for version := 2; version <= oldVersion[team]; version++ {
			want = append(want, fmt.Sprint("ann rule.edit old ", version))
			if version-2 < len(silencesOf[team]) {
				want = append(want, "ann silence.add "+silencesOf[team][version-2]+" 0")
			}
		}
		want = append(want, "ann silence.end "+silencesOf[team][0]+" 0", fmt.Sprint("ci rule.delete old ", oldVersion[team]), "ci rule.edit paid 3",
			"ann list.create blocked 0", "ann entry.add blocked 0")
		var got []string
		for _, change := range trail {
			if strings.HasPrefix(change.By, team) {
				got = append(got, strings.ReplaceAll(fmt.Sprint(change.By, " ", change.Action, " ", change.Target, " ", change.Version), team+"-", ""))
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("the trail of %s is\n%q, want\n%q", team, got, want)
		}
	}

	// A reload on one node replaces a token on all, and a bad file replaces none.
	c.write("ops-ann.token", "s3cret-new")
	a.want(200, "", http.MethodPost, "/v1/reload", "")
	b.as("ops-ann").want(401, "", http.MethodGet, "/v1/whoami", "")
	c.write("cepd.yaml", fourParts)
	b.want(400, "no tokens left", http.MethodPost, "/v1/reload", "")
	b.as("new").want(200, `"ops-ann"`, http.MethodGet, "/v1/whoami", "")
	c.write("cepd.yaml", strings.Replace(teamsSettings, "[publish]", "[read]", 1))
	b.signal(syscall.SIGHUP)
	natstest.WaitFor(t, "the new right", func() bool {
		code, _ := a.as("shop").request(http.MethodGet, "/metrics", "")
		return code == http.StatusOK
	})

	_, savepoint := b.request(http.MethodPost, "/v1/savepoints", "")
	c.write("state", savepoint)
	moved := startServe(t, c.dir, "--config", "cepd.yaml", "--data", "moved", "--from-savepoint", "state")
	moved.token = b.token
	want, _ := json.Marshal(trail)
	restored := moved.trail()
	if got, _ := json.Marshal(restored[:len(restored)-1]); string(got) != string(want) {
		t.Errorf("the savepoint has the trail\n%s, want\n%s", got, want)
	}
	_, status := b.request(http.MethodGet, "/v1/status", "")
	if shown := killed.output.String() + a.output.String() + b.output.String() + status + savepoint; strings.Contains(shown, "s3cret") {
		t.Error("a token is in a log, the status or the savepoint")
	}
}
