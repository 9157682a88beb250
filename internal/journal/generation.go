package journal

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/rule"
)

// Generation is all that an engine's records depend on, apart from its entries: rules, lists and settings. It is immutable.
type Generation struct {
	Hash     string
	Settings engine.Config
	// Objects are the stored document and the values of each list, by hash.
	Objects map[string]string
	// lists has the hash of each list in Settings.
	lists map[*engine.List]string
	// rules has the part of the document that is each rule in Settings. It is nil in a generation that has been read.
	rules []string
}

// NewGeneration hashes and encodes only the lists and rules that previous, which may be nil, does not have.
func NewGeneration(c engine.Config, previous *Generation) (*Generation, error) {
	g := &Generation{
		Settings: engine.Config{Rules: c.Rules, Lists: c.Lists, Input: c.Input, Time: c.Time, Dedupe: c.Dedupe, Redact: c.Redact, Limits: c.Limits},
		Objects:  map[string]string{}, lists: map[*engine.List]string{},
	}
	previous = cmp.Or(previous, &Generation{})
	doc := documentOf(c)
	for _, list := range c.Lists {
		hash := previous.lists[list]
		if hash == "" {
			hash = Hash(list.JSON())
		}
		g.addList(list, hash)
		doc.Lists = append(doc.Lists, storedList{Name: list.Name(), Hash: hash})
	}
	slices.SortFunc(doc.Lists, func(a, b storedList) int { return strings.Compare(a.Name, b.Name) })
	text, err := g.encode(doc, previous)
	if err != nil {
		return nil, fmt.Errorf("encode the rules: %w", err)
	}
	g.Hash = Hash(text)
	g.Objects[g.Hash] = text
	return g, nil
}

// encode returns the JSON of a document with the generation's rules put in, and sets g.rules.
func (g *Generation) encode(doc document, previous *Generation) (string, error) {
	frame, err := json.Marshal(doc)
	if err != nil || len(g.Settings.Rules) == 0 {
		return string(frame), err
	}
	known := make(map[string]int, len(previous.rules))
	for i := range previous.rules {
		known[previous.Settings.Rules[i].ID] = i
	}
	g.rules = make([]string, len(g.Settings.Rules))
	size := len(frame)
	for i := range g.rules {
		r := &g.Settings.Rules[i]
		if at, found := known[r.ID]; found && rule.IsCopy(r, &previous.Settings.Rules[at]) {
			g.rules[i] = previous.rules[at]
		} else if encoded, err := json.Marshal(storeRule(*r)); err == nil {
			g.rules[i] = string(encoded)
		} else {
			return "", err
		}
		size += len(g.rules[i]) + len(",")
	}
	const opening = `,"rules":[` // no text can hold this, as its quotes would be escaped
	before, after, _ := strings.Cut(string(frame), opening)
	var text strings.Builder
	text.Grow(size)
	text.WriteString(before + opening)
	for i, encoded := range g.rules {
		if i > 0 {
			text.WriteByte(',')
		}
		text.WriteString(encoded)
		g.rules[i] = text.String()[text.Len()-len(encoded):] // or it would keep an earlier document alive
	}
	text.WriteString(after)
	return text.String(), nil
}

// ReadGeneration builds a generation from the objects that get returns. It shares lists with previous, which may be nil.
func ReadGeneration(hash string, get func(hash string) (string, error), previous *Generation) (*Generation, error) {
	text, err := get(hash)
	if err != nil {
		return nil, err
	}
	doc, err := readDocument(text)
	if err != nil {
		return nil, err
	}
	g := &Generation{Hash: hash, Settings: doc.settings(), Objects: map[string]string{hash: text}, lists: map[*engine.List]string{}}
	previous = cmp.Or(previous, &Generation{})
	for _, stored := range doc.Lists {
		list := previous.list(stored)
		if list == nil {
			values, err := get(stored.Hash)
			if err != nil {
				return nil, err
			}
			list, err = engine.NewList(stored.Name, []byte(values))
			if err != nil {
				return nil, err
			}
		}
		g.Settings.Lists = append(g.Settings.Lists, list)
		g.addList(list, stored.Hash)
	}
	return g, nil
}

func (g *Generation) addList(list *engine.List, hash string) {
	g.lists[list] = hash
	g.Objects[hash] = list.JSON()
}

// list returns the generation's list with that name and content, or nil.
func (g *Generation) list(stored storedList) *engine.List {
	for list, hash := range g.lists {
		if hash == stored.Hash && list.Name() == stored.Name {
			return list
		}
	}
	return nil
}

// Hash returns the name that content is stored under.
func Hash(content string) string {
	hash := sha256.Sum256(unsafe.Slice(unsafe.StringData(content), len(content))) //nolint:gosec // It is only read, and may be large.
	return hex.EncodeToString(hash[:16])
}
