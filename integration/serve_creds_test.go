package integration

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/cepd/cepd/internal/nats/natstest"
)

// identity is the keys of an operator, an account or a user of NATS.
type identity struct {
	t      *testing.T
	keys   nkeys.KeyPair
	public string
}

func newIdentity(t *testing.T, kind nkeys.PrefixByte) identity {
	t.Helper()
	id := identity{t: t}
	var err error
	id.keys, err = nkeys.CreatePair(kind)
	if err == nil {
		id.public, err = id.keys.PublicKey()
	}
	if err != nil {
		t.Fatal(err)
	}
	return id
}

func (id identity) sign(claims jwt.Claims) string {
	id.t.Helper()
	token, err := claims.Encode(id.keys)
	if err != nil {
		id.t.Fatal(err)
	}
	return token
}

// newUser returns the credentials file of an account's user, who may do only what docs/nats.md lists, after some replacements.
func (id identity) newUser(replacements ...string) string {
	id.t.Helper()
	page, err := os.ReadFile("../docs/nats.md")
	if err != nil {
		id.t.Fatal(err)
	}
	listed := func(key string) []string {
		list := quoted(id.t, string(page), `(?m)^`+key+`: \[([^]]*)\]`)[0]
		return quoted(id.t, strings.NewReplacer(replacements...).Replace(list), `"([^"]+)"`)
	}
	user := newIdentity(id.t, nkeys.PrefixByteUser)
	claims := jwt.NewUserClaims(user.public)
	claims.Pub.Allow.Add(append(listed("publish"), "events.>")...)
	claims.Sub.Allow.Add(listed("subscribe")...)
	var creds []byte
	seed, err := user.keys.Seed()
	if err == nil {
		creds, err = jwt.FormatUserConfig(id.sign(claims), seed)
	}
	if err != nil {
		id.t.Fatal(err)
	}
	return string(creds)
}

func startOperatedNATS(t *testing.T) (*natstest.Server, identity) {
	operated, account := hosted(t, "R1")
	return natstest.Start(t, operated), account
}

// hosted returns the options of a server in operator mode, and its one account with JetStream, which has limited tiers.
func hosted(t *testing.T, tiers ...string) (func(*server.Options), identity) {
	t.Helper()
	operator := newIdentity(t, nkeys.PrefixByteOperator)
	system := newIdentity(t, nkeys.PrefixByteAccount)
	account := newIdentity(t, nkeys.PrefixByteAccount)
	withJetStream := jwt.NewAccountClaims(account.public)
	withJetStream.Limits.Payload = 64 << 10
	withJetStream.Limits.JetStreamTieredLimits = jwt.JetStreamTieredLimits{}
	for _, tier := range tiers {
		withJetStream.Limits.JetStreamTieredLimits[tier] = jwt.JetStreamLimits{
			DiskStorage: 256 << 20, DiskMaxStreamBytes: 64 << 20, MaxBytesRequired: true, Streams: 16, Consumer: 64,
		}
	}
	resolver := &server.MemAccResolver{}
	for _, claims := range []*jwt.AccountClaims{jwt.NewAccountClaims(system.public), withJetStream} {
		if err := resolver.Store(claims.Subject, operator.sign(claims)); err != nil {
			t.Fatal(err)
		}
	}
	trusted, err := jwt.DecodeOperatorClaims(operator.sign(jwt.NewOperatorClaims(operator.public)))
	if err != nil {
		t.Fatal(err)
	}
	return func(o *server.Options) {
		o.TrustedOperators = []*jwt.OperatorClaims{trusted}
		o.AccountResolver = resolver
		o.SystemAccount = system.public
	}, account
}

func TestEverythingWorksWithTheLeastPermissionsOnAHostedCluster(t *testing.T) {
	t.Parallel()
	operated, account := hosted(t, "R1", "R3")
	path := filepath.Join(folderWith(t, map[string]string{"cepd.creds": account.newUser("_INBOX", "_CEPD")}), "cepd.creds")
	url := natstest.StartThreeWith(t, operated, nats.UserCredentials(path), nats.CustomInboxPrefix("_CEPD"))
	wantEverythingToWork(t, url, fmt.Sprintf("creds: %q, inboxPrefix: _CEPD, replicas: 3", path))
}

func TestAnAccountWithOnlyTheTierOfThreeReplicas(t *testing.T) {
	t.Parallel()
	operated, account := hosted(t, "R3")
	dir := folderWith(t, map[string]string{"cepd.creds": account.newUser(), "rules.yaml": everyRule, "cepd.yaml": "nats: {creds: cepd.creds, replicas: 3}"})
	path := filepath.Join(dir, "cepd.creds")
	url := natstest.StartThreeWith(t, operated, nats.UserCredentials(path))
	wantRefusal(t, url, fmt.Sprintf("nats: {creds: %q}", path), "only streams of R3; set nats.replicas")
	wantRefusal(t, url, fmt.Sprintf("nats: {creds: %q, replicas: 3}\n%s", path, eightPartitions), "the tier R1")
	s := startServe(t, dir, append([]string{"--nats", url, "--config", "cepd.yaml"}, promptly...)...)
	s.post("", `{"user":"ann"}`)
	wantKeys(t, s.awaitRecords("", 1), "ann")
}

func TestAMissingPermissionIsNamed(t *testing.T) {
	t.Parallel()
	operated, account := startOperatedNATS(t)
	dir := folderWith(t, map[string]string{
		"rules.yaml": everyRule, "all.creds": account.newUser(), "no-commits.creds": account.newUser("cepd.>", "none"),
		"no-pulls.creds": account.newUser("MSG.NEXT", "NONE"), "cepd.yaml": "nats: {creds: no-pulls.creds}",
	})
	s := startServe(t, dir, append([]string{"--nats", operated.URL, "--config", "cepd.yaml"}, promptly...)...)
	s.post("", `{"user":"ann"}`)
	creds := func(name string) string { return fmt.Sprintf("nats: {creds: %q}\n", filepath.Join(dir, name+".creds")) }
	wantRefusal(t, operated.URL, creds("no-commits"), `Violation for Publish to "cepd.commit.`)
	wantRefusal(t, operated.URL, creds("all")+"sources: [{name: other, subjects: [events.a]}]", "may not list streams, so name the stream")
	natstest.WaitFor(t, "/readyz to name the permission", func() bool {
		code, reply := s.request(http.MethodGet, "/readyz", "")
		return code == http.StatusServiceUnavailable && strings.Contains(reply, "CONSUMER.MSG.NEXT")
	})
}

func TestServeLogsInWithACredentialsFile(t *testing.T) {
	t.Parallel()
	operated, account := startOperatedNATS(t)
	receiver := startWebhook(t)
	creds := account.newUser()
	dir := folderWith(t, map[string]string{
		"rules.yaml": everyRule, "cepd.creds": creds, "stranger.creds": newIdentity(t, nkeys.PrefixByteAccount).newUser(),
		"cepd.yaml":     fmt.Sprintf("nats: {creds: cepd.creds}\nsinks: [{name: hook, url: %q}]", receiver.url),
		"stranger.yaml": "nats: {creds: stranger.creds}", "missing.yaml": "nats: {creds: missing.creds}",
	})
	for name, want := range map[string]string{"stranger": "(?i)authorization violation", "missing": "missing.creds: no such file"} {
		refused := launchServe(t, dir, "--nats", operated.URL, "--config", name+".yaml")
		refused.awaitOutput("cannot connect to NATS .*(" + want + ")")
		if refused.exitCode() != 1 {
			t.Errorf("%s: exit %d", name, refused.exitCode())
		}
	}

	s := startServe(t, dir, append([]string{"--nats", operated.URL, "--config", "cepd.yaml"}, promptly...)...)
	s.post("", `{"user":"ann"}`)
	s.awaitSink(0, 1, 0)
	operated.Stop()
	operated.Resume()
	s.awaitOutput("reconnected to NATS")
	natstest.WaitFor(t, "readiness", func() bool { code, _ := s.request(http.MethodGet, "/readyz", ""); return code == http.StatusOK })
	s.post("", `{"user":"bob"}`)
	wantKeys(t, s.awaitRecords("", 2), "ann", "bob")
	s.awaitSink(0, 2, 0)
	s.stop()
	seed := quoted(t, creds, `(?m)^(SU\w+)$`)[0]
	if log := s.output.String(); strings.Contains(log, seed) || strings.Contains(log, "Permissions Violation") {
		t.Errorf("the log has the seed, or a subject that the manual does not list: %s", log)
	}
}
