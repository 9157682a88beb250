package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTokens(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(file, []byte("in-file\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	const settings = `http: {listen: ":1", tokens: [{name: a, token: "${A}", can: read}, {name: b, tokenFile: "${B}", can: [edit], rules: [b-*]}]}`
	const named = "[{{a [read] []} x} {{b [edit] [b-*]} in-file}"
	for variable, want := range map[string]string{"": named + "]", "root": named + " {{admin [admin] []} root}]", "x": "[]"} {
		h := mustLoad(t, settings, texts{"A": "x", "B": file, "CEPD_TOKEN": variable}, nil).HTTP
		tokens, err := h.AllTokens()
		if got := fmt.Sprint(tokens); got != want || (err != nil) != (variable == "x") || h.CheckOpen() != nil {
			t.Errorf("with CEPD_TOKEN %q: got %s, %v, %v", variable, got, err, h.CheckOpen())
		}
	}
}

func TestBadTokensAreRefusedWithoutTheirSecrets(t *testing.T) {
	for tokens, want := range map[string]string{
		"":                                                                          "tokens is empty",
		"{token: s3cret, can: read}":                                                "no name",
		"{name: a, can: read}":                                                      "no secret",
		"{name: a, token: s3cret}":                                                  "may do nothing",
		"{name: a, token: ' ', can: read}":                                          "has no value",
		"{name: a, token: s3cret, can: [reed]}":                                     "publish, read",
		"{name: a, tokenFile: s3cret, can: read}":                                   "cannot be read",
		"{name: a, token: s3cret, can: read, rules: a}":                             "narrows only edit and silence",
		"{name: a, token: s3cret, can: edit, rules: []}":                            "rules is empty",
		"{name: a, token: s3cret, can: edit, rules: }":                              "rules",
		"{name: a, token: s3cret, can: edit, rules: 'a.*'}":                         "as in fraud-*",
		"{name: a, token: s3cret-root, can: read}":                                  "http.token has the same secret",
		"{name: admin, token: s3cret, can: read}":                                   "another name",
		"{name: a, token: s3cret, can: read}, {name: a, token: x, can: read}":       "same name",
		"{name: a, token: s3cret, can: read}, {name: b, token: s3cret, can: admin}": "same secret",
	} {
		_, err := load(t, "http: {tokens: ["+tokens+"], token: s3cret-root}", nil, nil)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v, want %q", tokens, err, want)
		}
	}
}
