package suggest

import (
	"strings"
	"testing"
)

var names = []string{"at", "count", "followedBy", "inCIDR", "len", "lower", "max", "min", "s", "toJSON", "where"}

func TestNearest(t *testing.T) {
	for word, want := range map[string]string{
		"wehre": "where", "cuont": "count", "lowr": "lower", "inCidr": "inCIDR", "followed_by": "followedBy",
		"mix": "max", "stddev": "", "xy": "", "toJSONString": "", "count" + strings.Repeat("_", longestWord): "",
	} {
		if got := Nearest(word, names); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", word, got, want)
		}
	}
}

func TestNearestOrPrefix(t *testing.T) {
	for word, want := range map[string]string{
		"length": "len", "toJSONString": "toJSON", "lowercase": "lower", "lowr": "lower", "attribute": "", "a": "", "mop": "", "sx": "s",
	} {
		if got := NearestOrPrefix(word, names); got != want {
			t.Errorf("NearestOrPrefix(%q) = %q, want %q", word, got, want)
		}
	}
}
