package access

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"reflect"
	"slices"
	"sync"
)

// Token is a secret, and the caller who holds it.
type Token struct {
	Caller
	Secret string `json:"-"`
}

// Tokens is the tokens that a server accepts. The zero value has none. Its methods can be called from many goroutines.
type Tokens struct {
	mu       sync.RWMutex
	accepted []*acceptedToken
}

type acceptedToken struct {
	// hash is compared in place of the secret, which hides the length too.
	hash   [sha256.Size]byte
	caller Caller
	valid  context.Context
	revoke context.CancelFunc
}

// Replace puts other tokens in force. It revokes those that are gone, or whose rights have changed.
func (t *Tokens) Replace(tokens []Token) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var next []*acceptedToken
	for _, token := range tokens {
		one := &acceptedToken{hash: sha256.Sum256([]byte(token.Secret)), caller: token.Caller}
		same := func(old *acceptedToken) bool {
			return old.hash == one.hash && reflect.DeepEqual(old.caller, one.caller)
		}
		if i := slices.IndexFunc(t.accepted, same); i >= 0 {
			one = t.accepted[i]
		} else {
			one.valid, one.revoke = context.WithCancel(context.Background())
		}
		next = append(next, one)
	}
	for _, old := range t.accepted {
		if !slices.Contains(next, old) {
			old.revoke()
		}
	}
	t.accepted = next
}

// Len returns how many tokens there are.
func (t *Tokens) Len() int {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return len(t.accepted)
}

// Find returns the holder of a secret, and a context that ends when the token is revoked. That is nil for an unknown secret.
// The time that it takes does not depend on how much of the secret is right, or whose it is.
// It is no method, since those are promised.
func Find(t *Tokens, secret string) (caller Caller, valid context.Context) {
	hash := sha256.Sum256([]byte(secret))
	t.mu.RLock()
	defer t.mu.RUnlock()
	found := -1
	for i, one := range t.accepted {
		found = subtle.ConstantTimeSelect(subtle.ConstantTimeCompare(hash[:], one.hash[:]), i, found)
	}
	if found < 0 || secret == "" {
		return Caller{}, nil
	}
	return t.accepted[found].caller, t.accepted[found].valid
}
