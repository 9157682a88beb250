package config

import (
	"strings"
	"testing"
)

func TestJetStreamAndInboxesCanBeNamed(t *testing.T) {
	c := mustLoad(t, "nats: {url: a, apiPrefix: JS.shared., inboxPrefix: file}", texts{"CEPD_NATS_INBOX_PREFIX": "_INBOX.cepd"}, nil)
	if c.NATS.APIPrefix != "JS.shared" || c.NATS.InboxPrefix != "_INBOX.cepd" {
		t.Errorf("got %+v", c.NATS)
	}
	for want, flags := range map[string]texts{
		"is no domain":             {"nats": "a", "nats-domain": "a.b"},
		"cannot begin a subject":   {"nats": "a", "nats-api-prefix": "a.>"},
		"without spaces":           {"nats": "a", "nats-inbox-prefix": "a b"},
		"two ways":                 {"nats": "a", "nats-domain": "hub", "nats-api-prefix": "shared"},
		"for a server of your own": {"nats-domain": "hub"},
	} {
		_, err := Load(Inputs{Flags: flags, Serve: true, LookupEnv: func(string) (string, bool) { return "", false }})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", flags, err, want)
		}
	}
}
