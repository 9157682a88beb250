package rule

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/wire"
)

// KeyOf returns the key that the expressions give, or false if one of them gives nil.
// The key of one expression is its text. The key of several is their texts, each after its length.
func KeyOf(parts []*cond.Expr, env *cond.Env) (key string, ok bool, err error) {
	if len(parts) == 1 {
		return parts[0].Key(env)
	}
	joined := make([]byte, 0, 64)
	for _, part := range parts {
		text, ok, err := part.Key(env)
		if !ok || err != nil {
			return "", false, err
		}
		joined = wire.AppendText(joined, text)
	}
	return string(joined), true, nil
}

// JoinKey returns the key that has a text for each part of the rule's key.
func (r *Compiled) JoinKey(parts []string) (string, error) {
	switch {
	case r.KeyParts == 0 && cmp.Or(parts...) == "":
		return "", nil
	case r.KeyParts == 0:
		return "", fmt.Errorf("rule %s has no key; give none", r.ID)
	case len(parts) != r.KeyParts:
		return "", fmt.Errorf("the key of rule %s is %q; give one text for each of those", r.ID, r.keySources())
	case r.Part != nil:
		parts = slices.Clone(parts)
		for i := range parts {
			if parts[i] == NullName {
				parts[i] = cond.NullKey
			}
		}
	}
	return JoinKey(parts), nil
}

// NullName stands for the NULL in a query's key wherever a key is given or shown as texts.
const NullName = "NULL"

// keySources returns the expressions of the rule's first key.
func (r *Compiled) keySources() []string {
	if r.Part == nil {
		return Keys(r.Rule)[0].Parts
	}
	var sources []string
	for _, part := range r.Part.Key {
		sources = append(sources, part.String())
	}
	return sources
}

// JoinKey returns the key that has these parts.
func JoinKey(parts []string) string {
	if len(parts) == 1 {
		return parts[0]
	}
	var joined []byte
	for _, part := range parts {
		joined = wire.AppendText(joined, part)
	}
	return string(joined)
}

// SplitKey appends the texts of a key that was joined from count parts.
func SplitKey(dst []string, key string, count int) []string {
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

// SetKey makes a key of the rule readable in env.
func (r *Compiled) SetKey(env *cond.Env, key string) {
	env.Key = SplitKey(env.Key[:0], key, r.KeyParts)
	env.KeyIsList = r.KeyParts > 1 || r.KeyIsList
}

// smallEvent is the size up to which a key may keep an event alive, to save a copy of the key.
const smallEvent = 512

// CopyKey returns a key, which may lie in a batch of events, in memory that is safe to keep.
// If the caller also keeps an event that is small and contains the key, the result lies in that.
func CopyKey(key string, kept *event.Event) string {
	if kept != nil && len(kept.Raw()) <= smallEvent {
		if at := strings.Index(kept.Raw(), key); at >= 0 {
			return kept.Raw()[at : at+len(key)]
		}
	}
	return strings.Clone(key)
}
