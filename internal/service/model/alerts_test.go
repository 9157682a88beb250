package model

import (
	"slices"
	"testing"
)

func TestKeyParts(t *testing.T) {
	for key, want := range map[string][]string{
		`"a"`: {"a"}, `["a","b"]`: {"a", "b"}, `null`: {"NULL"}, `[null,"b"]`: {"NULL", "b"}, `[]`: nil, `7`: nil, `[7]`: nil, ``: nil,
	} {
		if got := KeyParts([]byte(key)); !slices.Equal(got, want) {
			t.Errorf("%s gives %q, not %q", key, got, want)
		}
	}
}
