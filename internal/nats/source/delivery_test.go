package source

import (
	"testing"
	"time"
)

func TestParseReplyLeavesOtherFormsToTheLibrary(t *testing.T) {
	usual := delivery{position: 12, count: 3, stamp: time.Unix(1_700_000_000, 5), pending: 40}
	for reply, want := range map[string]delivery{
		"$JS.ACK.EVENTS.c.1.12.3.1700000000000000005.40":             usual,
		"$JS.ACK.hub.ACCOUNT.EVENTS.c.1.12.3.1700000000000000005.40": usual,
		"$JS.ACK._.ACCOUNT.EVENTS.c.1.12.3.1700000000000000005.40.7": {},
		"$JS.ACK.EVENTS.c.1.12.3.-1.40":                              {},
		"$JS.ACK.EVENTS.c.1.12.3.1700000000000000005.":               {},
		"$JS.ACK.EVENTS.c.1.99999999999999999999.3.1.40":             {},
		"_INBOX.a.b.c.1.12.3.1700000000000000005.40":                 {},
		"": {},
	} {
		if got, ok := parseReply(reply); got != want || ok != (want != delivery{}) {
			t.Errorf("%q: got %v, %v", reply, got, ok)
		}
	}
}
