package unit

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/cepd/cepd/engine"
)

const generationVersion = 1

// generation is all that an engine's records depend on, apart from its steps. It is immutable.
type generation struct {
	hash     string
	settings engine.Config
	// lists has the hash of each of the settings' lists.
	lists map[*engine.List]string
	// objects are the document and the lists' values, by hash.
	objects map[string]string
}

// document is a generation as it is stored, in JSON. The names of the engine's fields are part of this format.
type document struct {
	Version int           `json:"version"`
	Time    engine.Time   `json:"time"`
	Dedupe  engine.Dedupe `json:"dedupe"`
	Redact  []string      `json:"redact"`
	Limits  engine.Limits `json:"limits"`
	Lists   []listEntry   `json:"lists"`
	Rules   []engine.Rule `json:"rules"`
}

// listEntry names the object with a list's values, which is stored once for all the generations that have it.
type listEntry struct {
	Name string `json:"name"`
	Hash string `json:"hash"`
}

// newGeneration hashes only the lists that previous, which may be nil, does not have.
func newGeneration(settings engine.Config, previous *generation) (*generation, error) {
	doc := document{
		Version: generationVersion, Time: settings.Time, Dedupe: settings.Dedupe, Redact: settings.Redact, Limits: settings.Limits,
		Rules: settings.Rules,
	}
	g := &generation{settings: doc.settings(), lists: map[*engine.List]string{}, objects: map[string]string{}}
	g.settings.Lists = settings.Lists
	for _, list := range settings.Lists {
		var hash string
		if previous != nil {
			hash = previous.lists[list]
		}
		if hash == "" {
			hash = hashOf(list.JSON())
		}
		g.lists[list], g.objects[hash] = hash, list.JSON()
		doc.Lists = append(doc.Lists, listEntry{Name: list.Name(), Hash: hash})
	}
	slices.SortFunc(doc.Lists, func(a, b listEntry) int { return strings.Compare(a.Name, b.Name) })
	encoded, err := json.Marshal(doc)
	if err != nil {
		return nil, fmt.Errorf("encode the rules: %w", err)
	}
	text := string(encoded)
	g.hash = hashOf(text)
	g.objects[g.hash] = text
	return g, nil
}

func (d document) settings() engine.Config {
	return engine.Config{Rules: d.Rules, Time: d.Time, Dedupe: d.Dedupe, Redact: d.Redact, Limits: d.Limits}
}

// readGeneration builds one of the objects that get returns. It shares the lists that previous, which may be nil, has too.
func readGeneration(hash string, get func(hash string) (string, error), previous *generation) (*generation, error) {
	text, err := get(hash)
	if err != nil {
		return nil, err
	}
	doc, err := readDocument(text)
	if err != nil {
		return nil, err
	}
	g := &generation{hash: hash, settings: doc.settings(), lists: map[*engine.List]string{}, objects: map[string]string{hash: text}}
	for _, entry := range doc.Lists {
		list := previous.list(entry)
		if list == nil {
			values, err := get(entry.Hash)
			if err != nil {
				return nil, err
			}
			if list, err = engine.NewList(entry.Name, []byte(values)); err != nil {
				return nil, err
			}
		}
		g.settings.Lists, g.lists[list], g.objects[entry.Hash] = append(g.settings.Lists, list), entry.Hash, list.JSON()
	}
	return g, nil
}

func (g *generation) list(entry listEntry) *engine.List {
	if g == nil {
		return nil
	}
	for list, hash := range g.lists {
		if hash == entry.Hash && list.Name() == entry.Name {
			return list
		}
	}
	return nil
}

func readDocument(text string) (doc document, err error) {
	err = json.Unmarshal([]byte(text), &doc)
	if doc.Version > generationVersion {
		return doc, newerFormat("its rules have", doc.Version, generationVersion)
	}
	if err != nil {
		return doc, fmt.Errorf("read the stored rules: %w", err)
	}
	return doc, nil
}

func newerFormat(what string, found, known int) error {
	return fmt.Errorf("%w: %s format %d, and this one reads up to %d", engine.ErrNewerFormat, what, found, known)
}

func hashOf(content string) string {
	hash := sha256.New()
	_, _ = io.WriteString(hash, content) // a hash has no errors
	return hex.EncodeToString(hash.Sum(nil)[:16])
}
