package config

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/access"
	"github.com/cepd/cepd/internal/lang/yamlfile"
)

const (
	// adminName is the name of http.token.
	adminName      = "admin"
	maxSecretBytes = 16 << 10
)

// AllTokens returns Tokens, and Token as an admin. It fails if Token is also a named one, as when CEPD_TOKEN is set for a client.
// Otherwise that secret would become an admin's as soon as the named token was removed.
func (h HTTP) AllTokens() ([]access.Token, error) {
	if h.Token == "" {
		return h.Tokens, nil
	}
	if i := slices.IndexFunc(h.Tokens, func(t access.Token) bool { return t.Secret == h.Token }); i >= 0 {
		return nil, fmt.Errorf("CEPD_TOKEN holds the secret of the token %s, and a service gives that variable every right; "+
			"start cepd without it", h.Tokens[i].Name)
	}
	return append(slices.Clip(h.Tokens), access.Token{Caller: access.Unlimited(adminName), Secret: h.Token}), nil
}

// CheckOpen refuses an address beyond loopback that no token guards.
func (h HTTP) CheckOpen() error {
	if h.Token != "" || len(h.Tokens) > 0 {
		return nil
	}
	if address, err := net.ResolveTCPAddr("tcp", h.Listen); err == nil && address.IP.IsLoopback() {
		return nil
	}
	return fmt.Errorf("the HTTP API on %s would be open to the network; set http.token or CEPD_TOKEN, or http.tokens", h.Listen)
}

// tokens must come after http.token has been read.
func (r fileReader) tokens(v yamlfile.Value) {
	h := &r.config.HTTP
	holders := map[string]string{h.Token: "http.token"}
	h.Tokens = readNamed(v, "token", func(item yamlfile.Value) access.Token {
		t := r.token(item)
		if holder, taken := holders[t.Secret]; taken && t.Secret != "" {
			item.Report("%s has the same secret; give each a secret of its own", holder)
		}
		if t.Name == adminName && h.Token != "" {
			item.Report("the audit trail calls http.token %s; choose another name", adminName)
		}
		holders[t.Secret] = fmt.Sprint("the token on line ", item.Line())
		return t
	}, func(t access.Token) string { return t.Name })
	if len(h.Tokens) == 0 && !v.Faulty() {
		v.Report("tokens is empty; list at least one, or remove the key")
	}
}

func (r fileReader) token(v yamlfile.Value) (t access.Token) {
	var can, rights []string
	for _, right := range access.Rights() {
		rights = append(rights, string(right))
	}
	fields := keys{
		"name":      r.checked(&t.Name, checkName),
		"token":     r.scalar(func(text string) error { return readSecret(&t.Secret, text) }),
		"tokenFile": r.scalar(func(text string) error { return readSecretFile(&t.Secret, r.beside(text)) }),
		"can":       r.list(&can, "right", func(text string) error { return checkChoice(text, rights) }),
		"rules":     r.list(&t.Rules, "pattern", access.CheckPattern),
	}.section(v, "`- {name: on-call, token: \"${TOKEN}\", can: [read, silence]}`")
	for _, right := range can {
		t.Can = append(t.Can, access.Right(right))
	}
	if v.Faulty() {
		return t
	}
	refuseTogether(fields, "token", "tokenFile", "token and tokenFile both give the secret; keep one")
	if !yamlfile.Has(fields, "name") {
		v.Report("the token has no name; add `name: NAME`")
	}
	if !yamlfile.Has(fields, "token") && !yamlfile.Has(fields, "tokenFile") {
		v.Report("the token has no secret; add `token: \"${VARIABLE}\"` or `tokenFile: PATH`")
	}
	if !yamlfile.Has(fields, "can") {
		v.Report("the token may do nothing; add `can` with some of %s", strings.Join(rights, ", "))
	} else if scope, given := yamlfile.Find(fields, "rules"); given && !t.Has(access.Edit) && !t.Has(access.Silence) {
		scope.ReportKey("rules narrows only edit and silence, and the token has neither; remove it")
	}
	return t
}

// readSecret drops the space around a secret, as a header does.
func readSecret(into *string, text string) error {
	text = strings.TrimSpace(text)
	if text == "" || len(text) > maxSecretBytes || strings.ContainsAny(text, "\r\n") {
		return errors.New("a secret is one line of up to 16KiB that is not blank")
	}
	*into = text
	return nil
}

func readSecretFile(into *string, path string) error {
	data, err := yamlfile.Disk().Read(path, maxSecretBytes)
	if err != nil {
		return errors.New("the file cannot be read") // without its path, in case the secret was written in its place
	}
	return readSecret(into, string(data))
}
