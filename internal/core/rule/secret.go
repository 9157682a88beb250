package rule

import "github.com/cepd/cepd/internal/core/redact"

// SecretKey says which parts of the rule's keys would show one of its secrets.
func (r *Compiled) SecretKey(secrets redact.Paths) []bool {
	secret := make([]bool, r.KeyParts)
	for _, key := range r.Exprs.Keys {
		for i, part := range key.Parts {
			secret[i] = secret[i] || secrets.ReadBy(part)
		}
	}
	return secret
}

// SecretValues says the same of the values that its matches carry.
func (r *Compiled) SecretValues(secrets redact.Paths) (secret []bool) {
	for _, input := range r.ValueInputs {
		secret = append(secret, input != nil && secrets.ReadBy(input))
	}
	return secret
}
