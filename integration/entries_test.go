package integration

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/internal/nats/natstest"
)

const watchedRules = `
{list: watched, values: [own]}
---
id: paid
key: user
within: 1h
pattern:
  - begin: order
    where: type == "order" && user in list("watched")
  - {followedBy: payment, where: type == "paid"}
tests:
  - name: a test sees no entries
    events: [{at: 0s, user: u1, type: order}, {at: 1s, user: u1, type: paid}]
    expect: []
`

func (s *service) editEntry(method, list, value, query string) (entry api.Entry) {
	s.t.Helper()
	s.call(method, "/v1/lists/"+list+"/entries/"+url.PathEscape(value)+query, "", &entry)
	return entry
}

// No checkpoint is taken, so whoever takes a unit over must replay each change between the same two events.
func TestEntriesOutlastATakeoverAndAChangeOfPartitions(t *testing.T) {
	c := newSmallCluster(t, fourParts)
	c.write("rules.yaml", watchedRules)
	first, second := c.start("first", "--rules", "rules.yaml"), c.start("second", "--rules", "rules.yaml")
	awaitShare(t, first, second)
	var users [2][]string
	for i := range clusterUsers {
		users[i%2] = append(users[i%2], fmt.Sprint("u", i))
	}
	for _, user := range users[0] {
		first.editEntry(http.MethodPut, "watched", user, "?for=24h")
	}
	sendToAll(second.service, "order")
	natstest.WaitFor(t, "the orders", func() bool {
		status := first.status()
		return status.Rules[0].Events == clusterUsers && !slices.ContainsFunc(status.Sources, func(s api.SourceStatus) bool { return s.Buffered > 0 })
	})
	const others = 40 // so many of this length are moved out of the commits
	for i := range others {
		second.editEntry(http.MethodPut, "watched", strings.Repeat("x", 200)+fmt.Sprint(i), "")
	}
	for i := range users[0] {
		second.editEntry(http.MethodDelete, "watched", users[0][i], "")
		first.editEntry(http.MethodPut, "watched", users[1][i], "")
	}
	second.kill()
	awaitShare(t, first)
	wantMatches := func(s *service, want ...string) {
		t.Helper()
		s.awaitRecords("kind=match", len(want))
		if got := keysOf(s.records("")); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.Fatalf("got records of %q, want %q", got, want)
		}
	}
	sendToAll(first.service, "paid")
	wantMatches(first.service, users[0]...)

	if o := runToEnd(t, c.dir, "", "savepoint", "create", "state", "--server", first.httpURL); o.code != 0 {
		t.Fatal(o.stderr)
	}
	first.kill()
	c.write("cepd.yaml", strings.Replace(fourParts, "count: 4", "count: 2", 1))
	moved := startServe(t, c.dir, "--config", "cepd.yaml", "--rules", "rules.yaml", "--data", "elsewhere", "--from-savepoint", "state")
	sendToAll(moved, "order")
	sendToAll(moved, "paid")
	wantMatches(moved, users[1]...)
	var trail api.AuditPage
	moved.call(http.MethodGet, "/v1/audit?kind=entry&limit=1000", "", &trail)
	if want := others + 3*len(users[0]); len(trail.Changes) != want {
		t.Errorf("the audit trail has %d changes of entries, want %d", len(trail.Changes), want)
	}
}

func TestTheListCommands(t *testing.T) {
	t.Parallel()
	dir := folderWith(t, map[string]string{
		"rules.yaml": watchedRules + "---\n{list: limits, values: {gold: 5}}", "users.txt": "\ufeffann\r\n\r\n 100% b/c \r\n..\r\n",
	})
	flags := []string{"--rules", "rules.yaml", "--out-of-orderness", "0s"}
	s := startServe(t, dir, flags...)
	run := func(code int, says string, args ...string) {
		t.Helper()
		if o := runToEnd(t, dir, "", append(args, "--server", s.httpURL)...); o.code != code || !regexp.MustCompile(says).MatchString(o.stdout+o.stderr) {
			t.Fatalf("cepd %v: exit %d with %q, want %d with %q", args, o.code, o.stdout+o.stderr, code, says)
		}
	}
	run(0, `^u1 is in watched until 20\S+Z\n$`, "list", "add", "watched", "u1", "--for", "24h")
	run(0, `^added 3 values to watched\n$`, "list", "add", "watched", "--from", "users.txt")
	run(0, `^own is hidden in watched\n\.\. is no longer in watched\n$`, "list", "remove", "watched", "own", "..")
	run(1, `has no value "nobody"`, "list", "remove", "watched", "nobody")
	run(1, `needs data`, "list", "add", "limits", "silver")
	run(0, `^silver is in limits\n$`, "list", "add", "limits", "silver", "--value", `{"daily": 2}`)
	s.editEntry(http.MethodPut, "watched", "brief", "?for=1ms")

	s.post("", userEvent("u1", "order", time.Now()), userEvent("own", "order", time.Now()), userEvent("own", "paid", time.Now()), userEvent("u1", "paid", time.Now()))
	wantKeys(t, s.awaitRecords("", 1), "u1")
	var check api.Check
	s.call(http.MethodPost, "/v1/check?rule=paid", watchedRules, &check)
	if !check.OK {
		t.Errorf("the check gave %+v", check)
	}
	var backtest api.Backtest
	s.call(http.MethodPost, "/v1/backtest?rule=paid", "", &backtest)
	if backtest.Rules[0].Matches != 1 || !strings.Contains(strings.Join(backtest.Caveats, " "), "The list watched has") {
		t.Errorf("the backtest gave %+v", backtest)
	}
	s.editEntry(http.MethodDelete, "watched", "u1", "")
	s.post("", userEvent("u1", "order", time.Now()), userEvent("u1", "paid", time.Now()))
	s.awaitPosition(6)
	wantExplanation := func(exact bool, says string) {
		t.Helper()
		_, reply := s.request(http.MethodPost, "/v1/explain?rule=paid&key=u1", "")
		if !strings.Contains(reply, `"matches":1,`) || !strings.Contains(reply, says) || strings.Contains(reply, "caveats") == exact {
			t.Errorf("want a match and %q in %s", says, reply)
		}
	}
	wantExplanation(true, "the key's entry ends in the list watched")

	natstest.WaitFor(t, "the expiry", func() bool {
		code, _ := s.request(http.MethodGet, "/v1/lists/watched/entries/brief", "")
		return code == http.StatusNotFound
	})
	s.call(http.MethodPost, "/v1/checkpoints", "", &struct{}{})
	s.kill()
	s = startServe(t, dir, flags...)
	wantExplanation(true, "the key's entry ends in the list watched")
	run(0, `BY +DATA\n100% b/c +added +- +anonymous +-\nann +added .*\nown +hidden .*\n$`, "list", "show", "watched")
	run(0, `\nlimits +2 +1 +\S*rules.yaml +-\nwatched +2 +3 +\S*rules.yaml +paid\n$`, "list", "show")
	var flood []string
	for i := range 5000 {
		flood = append(flood, fmt.Sprint(i))
	}
	s.call(http.MethodPost, "/v1/lists/watched/entries", "["+strings.Join(flood, ",")+"]", &struct{}{})
	wantExplanation(false, "The list watched changed after event #6")
	s.stop()
	if o := runToEnd(t, dir, "", "savepoint", "create", "state", "--data", "cepd-data"); o.code != 0 {
		t.Fatal(o.stderr)
	}
	s = startServe(t, dir, append(flags, "--data", "elsewhere", "--from-savepoint", "state")...)
	run(0, `^{"list":"limits","value":"silver","state":"added","own":false,"data":{"daily":2},"by":"anonymous",.*\n$`, "list", "show", "limits", "--entries", "--json")
}
