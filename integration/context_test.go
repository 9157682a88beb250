package integration

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/internal/nats/natstest"
)

const (
	spendFeature = "id: spend\nkey: user\nfeature: {over: 1d}\naggregate:\n  n: count()\n  mean: avg(amount)\n"
	spikeRule    = "id: spike\nkey: user\nfields:\n  usual: feature(\"spend\").mean\npattern: [{begin: payment, where: amount > 10 * usual}]\nreport: false\n"
	twiceRule    = "id: twice\nfrom: spike\nkey: key\npattern: [{begin: first}, {followedBy: second}]\nwithin: 1h\ntimeouts: false\n"
	spendChain   = spendFeature + "---\n" + spikeRule + "---\n" + twiceRule
)

// pay publishes a payment for each of so many users.
func (s *partitioned) pay(amount, users int) {
	for n := range users {
		natstest.Publish(s.t, s.js, fmt.Sprint("events.shop.u", n), fmt.Sprintf(`{"ts":%d,"user":"u%d","amount":%d}`, time.Now().UnixNano(), n, amount))
	}
}

func (s *partitioned) awaitEvents(id string, events uint64) {
	s.t.Helper()
	natstest.WaitFor(s.t, fmt.Sprint(events, " events of ", id), func() bool { return s.rule(id).Events == events })
}

func TestAChainOutlastsEditsASavepointAndOtherPartitions(t *testing.T) {
	const users = 12
	s := newPartitioned(t, "{id: other, key: user, pattern: [{begin: never, where: amount < 0}]}", "time: {outOfOrderness: 0s}")
	s.start(3)
	s.wantReply("PUT", "/v1/rules/spike", spikeRule, 400, `"line":4`, `there is no feature \"spend\"`)
	s.wantReply("PUT", "/v1/rules", spendChain, 200, `"id":"twice"`)
	s.pay(10, users)
	s.pay(1000, users)
	s.awaitEvents("twice", users)
	for n := range users {
		s.wantReply("GET", fmt.Sprint("/v1/rules/spend/keys/u", n), "", 200, `"n":2`, `"mean":505`)
		s.wantReply("GET", fmt.Sprint("/v1/rules/twice/keys/u", n), "", 200, `"open":1`)
	}

	t.Log("what would break the chain is refused")
	s.wantReply("DELETE", "/v1/rules/spend", "", 409, "read by spike")
	s.wantReply("PUT", "/v1/rules/spend", strings.Replace(spendFeature, "mean:", "usual:", 1), 400, "rule spike reads this one", `no aggregate \"mean\"`)
	s.wantReply("POST", "/v1/check?rule=spend", strings.Replace(spendFeature, "mean:", "usual:", 1), 200, `"ok":false`, "rule spike reads this one")
	s.wantReply("PUT", "/v1/rules/spike", spikeRule+"from: twice", 400, "cycle")
	s.wantReply("PUT", "/v1/rules/spike", strings.Replace(spikeRule, `"spend"`, `"spend", friend`, 1), 400, `"line":4`, "another partition")
	s.wantReply("PUT", "/v1/rules/twice", strings.Replace(twiceRule, "key: key", "key: rule", 1), 400, `"line":3`, "partitioned by user")

	t.Log("an edit in the middle keeps the state at both ends")
	s.wantChange("2 kept", "PUT", "/v1/rules/spike", strings.Replace(spikeRule, "10 *", "5 *", 1))
	s.savepoint("--server", s.httpURL)
	s.kill()
	s.start(5, "--from-savepoint", "state")
	s.pay(3000, users) // over five times the mean, and under ten
	if got := s.awaitRecords("", users); len(got) != users || slices.ContainsFunc(got, func(r storedRecord) bool { return r.Rule != "twice" }) {
		t.Errorf("got %+v", got)
	}
	s.wantReply("GET", "/v1/records", "", 200, `"_fields":{"usual":505}`)

	t.Log("a paused input shows in its reader's health")
	s.wantReply("POST", "/v1/rules/spend/pause", "", 200, "gives nothing to spike")
	if rule := s.liveRule("spike"); !slices.Equal(rule.Health.SilentInputs, []string{"spend"}) || !slices.Equal(rule.Readers, []string{"twice"}) {
		t.Errorf("got %+v with %+v", rule, rule.Health)
	}
	var pruned api.Outcome
	s.call(http.MethodPut, "/v1/rules?prune=true", "{id: only, key: user, pattern: [{begin: a}]}", &pruned)
	if len(pruned.Rules) != 4 {
		t.Errorf("pruning gave %+v", pruned)
	}
}

func TestCheckWarnsOfRedactedKeysOnTheStreamOfRecords(t *testing.T) {
	t.Parallel()
	const rules = `- {id: by-card, source: payments, key: card, pattern: [{begin: a}], emit: {shop: a.shop, pan: a.card}}
- {id: by-shop, source: payments, key: shop, pattern: [{begin: a}]}
- {id: hidden, source: cards, key: key, pattern: [{begin: a}]}
- {id: emitted, source: cards, key: [data.shop, data.pan], pattern: [{begin: a}]}
- {id: of-step, source: shops, key: 'events.a[0].card', pattern: [{begin: a}]}
- {id: shown, source: cards, key: data.shop, pattern: [{begin: a}]}
- {id: open, source: shops, key: key, pattern: [{begin: a}]}
- {id: direct, from: by-card, key: key, pattern: [{begin: a}]}
`
	const settings = `rules: [rules.yaml]
sources:
  - {name: payments, subjects: [payments.>], redact: [card]}
  - {name: cards, stream: CEP, subjects: [cep.match.by-card]}
  - {name: shops, stream: CEP, subjects: [cep.match.by-shop]}
`
	o := runToEnd(t, folderWith(t, map[string]string{"rules.yaml": rules, "cepd.yaml": settings}), "", "check", "--config", "cepd.yaml")
	for _, want := range []string{"rules.yaml:3:", "rules.yaml:4:", "rules.yaml:5:", "`from: by-card`", "`from: by-shop`", "with 3 warnings"} {
		if o.code != 0 || !strings.Contains(o.stderr+o.stdout, want) {
			t.Errorf("exit %d without %q:\n%s%s", o.code, want, o.stderr, o.stdout)
		}
	}
}
