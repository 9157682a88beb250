package engine

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/wire"
)

// keyGroups is how many groups keys fall into. Workers own whole groups.
const keyGroups = 128

func groupOf(key string) int { return int(xxhash.Sum64String(key) % keyGroups) }

// keyOf returns the key that the expressions give, or false if one of them gives nil.
// The key of one expression is its text. The key of several is their texts, each after its length.
func keyOf(parts []*cond.Expr, env *cond.Env) (key string, ok bool, err error) {
	if len(parts) == 1 {
		return parts[0].Key(env)
	}
	var room [64]byte
	joined := room[:0]
	for _, part := range parts {
		text, ok, err := part.Key(env)
		if !ok || err != nil {
			return "", false, err
		}
		joined = wire.AppendText(joined, text)
	}
	return string(joined), true, nil
}

// appendKeyParts appends the texts that a key of the rule was made of.
func (r *compiledRule) appendKeyParts(dst []string, key string) []string {
	return appendKeyParts(dst, key, len(r.key))
}

func appendKeyParts(dst []string, key string, count int) []string {
	if count <= 1 {
		return append(dst, key)
	}
	for key != "" {
		length, width := binary.Uvarint([]byte(key[:min(len(key), binary.MaxVarintLen32)]))
		if width <= 0 || length > uint64(len(key)-width) {
			return append(dst, key)
		}
		end := width + int(length)
		dst, key = append(dst, key[width:end]), key[end:]
	}
	return dst
}

func (r *compiledRule) keyIsList() bool { return len(r.key) > 1 || r.KeyIsList }

// smallEvent is the size up to which an event may outlive its attempts for the sake of the key that lies in it.
const smallEvent = 512

// ownKey returns the key in memory that keeps no event alive but kept, which may be nil.
func ownKey(key string, kept *event.Event) string {
	if kept != nil && len(kept.Raw()) <= smallEvent {
		if at := strings.Index(kept.Raw(), key); at >= 0 {
			return kept.Raw()[at : at+len(key)]
		}
	}
	return strings.Clone(key)
}

func (r *compiledRule) joinKey(parts []string) (string, error) {
	switch {
	case len(r.key) == 0 && cmp.Or(parts...) == "":
		return "", nil
	case len(r.key) == 0:
		return "", fmt.Errorf("rule %s has no key; give none", r.ID)
	case len(parts) != len(r.key):
		return "", fmt.Errorf("the key of rule %s is %q; give one text for each of those", r.ID, r.Key)
	case len(parts) == 1:
		return parts[0], nil
	}
	var joined []byte
	for _, part := range parts {
		joined = wire.AppendText(joined, part)
	}
	return string(joined), nil
}
