package journal

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/golden"
	"github.com/cepd/cepd/pattern"
)

func TestCommitsAndLabelsOfEachFormatOpen(t *testing.T) {
	stamp := time.Unix(1772359201, 0)
	for _, c := range []struct {
		file, label string
		position    uint64
		open        bool
		stored      Tally
	}{
		{"commit-v1.json", "events 7 36 41 1772359201000000000 3", 41, true, nil},
		{"commit-v1.json", "events 7 36 41 1772359201000000000 0", 41, false, nil},
		{"commit-v2.json", "events 7 35 40 1772359201000000000 1 match.pair 9", 40, true, Tally{"match.pair": 9, "timeout.pair": 1200}},
		{"commit-v2.json", "events 7 36 41 1772359201000000000 1 late.events 1", 41, true, Tally{"late.events": 1}},
		{"commit-v2.json", "events 7 36 41 1772359201000000000 0", 41, false, nil},
		{"commit-v2.json", "events-2 7 36 41 1772359201000000000 0", 40, true, Tally{"match.pair": 8, "timeout.pair": 1200}},
	} {
		p, reader := golden.Opens[commit](t, c.file).Progress, committer{unit: "events"}
		reader.readLabel(c.label, &p)
		if p.Position != c.position || p.isOpen() != c.open || !maps.Equal(p.Stored, c.stored) || p.Stamp.Equal(stamp) != (c.position == 41) {
			t.Errorf("%s and %q gave %+v and %v", c.file, c.label, p.Mark, p.Stored)
		}
	}
}

// The hash of this JSON names the generation in commits and checkpoints, so the file must never change.
func TestTheFormatOfAGeneration(t *testing.T) {
	repeating := pairRule("repeating", 5)
	repeating.Pattern.Elements[0].Times = &pattern.Count{Min: 1, Max: 3}
	repeating.Emit = []engine.Output{{Name: "n", Expression: "len(probe)"}}
	settings := settingsOf(repeating, engine.Rule{ID: "window", Window: &engine.Window{Tumbling: time.Minute}})
	list, err := engine.NewList("trusted", []byte(`["a"]`))
	check(t, err)
	settings.Lists = []*engine.List{list}
	bursts, chained := settings, settings
	settings.Limits.BurstBytes, bursts.Limits.BurstBytes, chained.Limits.BurstBytes = 0, 16<<20, 0
	chained.Rules = chainedRules()
	query := settings
	query.Rules = []engine.Rule{{ID: "q", SQL: "SELECT n FROM events WHERE n = 1", TTL: time.Hour}}
	lines, documents := settingsOf(), settingsOf()
	lines.Input, lines.Time.Year, lines.Limits.BurstBytes = engine.Input{Format: "text", Parse: "syslog"}, 2026, 0
	documents.Input.EventsAt, documents.Limits.BurstBytes = "Records", 0
	for file, settings := range map[string]engine.Config{
		"generation-v2-lines.json": lines, "generation-v2-documents.json": documents,
		"generation.json": settings, "generation-v2.json": bursts, "generation-v2-chain.json": chained, "generation-v2-query.json": query,
	} {
		g, err := NewGeneration(settings, nil)
		check(t, err)
		stored, err := os.ReadFile("testdata/" + file)
		check(t, err)
		if string(stored) != g.Objects[g.Hash] {
			t.Fatalf("%s is now %s", file, g.Objects[g.Hash])
		}
		if again, err := NewGeneration(readBack(t, g).Settings, nil); err != nil || again.Hash != g.Hash {
			t.Errorf("%s changed on its way through the store: %v", file, err)
		}
	}
	if _, err := readDocument(`{"version":3,"rules":"other"}`); !errors.Is(err, engine.ErrNewerFormat) {
		t.Errorf("a newer one gave %v", err)
	}
}

// chainedRules each use one thing that version 1 lacks.
func chainedRules() []engine.Rule {
	count := []engine.Output{{Name: "n", Expression: "count()"}}
	step := []pattern.Element{{Link: "begin", Name: "a"}}
	keyed := []pattern.Element{{Link: "begin", Group: []pattern.Element{{Link: "begin", Name: "a", Key: []string{"to"}}}}}
	return []engine.Rule{
		{ID: "feature", Feature: &engine.Span{Over: time.Hour, Every: time.Minute}, Aggregates: count},
		{ID: "spans", Window: &engine.Window{Sliding: time.Hour}, Aggregates: count, Spans: map[string]engine.Span{"n": {Over: time.Minute}}},
		{ID: "keys", Key: []string{"host"}, Window: &engine.Window{Tumbling: time.Minute, Empty: time.Hour}, Aggregates: count, ExpectedKeys: "trusted"},
		{ID: "fields", Fields: []engine.Output{{Name: "user", Expression: "lower(user)"}}, Pattern: pattern.Pattern{Elements: step}},
		{ID: "quiet", NoReport: true, Pattern: pattern.Pattern{Elements: step}},
		{ID: "from", From: []string{"quiet"}, Pattern: pattern.Pattern{Elements: step}},
		{ID: "step-key", Pattern: pattern.Pattern{Elements: keyed}},
	}
}

func TestARuleThatAnOlderCepdWouldMisreadRaisesTheVersion(t *testing.T) {
	for _, r := range chainedRules() {
		if got := documentOf(engine.Config{Rules: []engine.Rule{pairRule("plain", 5), r}}).Version; got != 2 {
			t.Errorf("%s is stored as version %d", r.ID, got)
		}
	}
}

func readBack(t *testing.T, g *Generation) *Generation {
	read, err := ReadGeneration(g.Hash, func(hash string) (string, error) { return g.Objects[hash], nil }, nil)
	check(t, err)
	return read
}

// If this fails after a field was added to a rule, a pattern or a setting, add it to generation_format.go.
func TestAGenerationStoresEveryExportedField(t *testing.T) {
	for _, items := range []int{0, 2} {
		var settings engine.Config
		f := filler{t: t, items: items}
		for _, part := range []any{&settings.Time, &settings.Dedupe, &settings.Redact, &settings.Limits} {
			f.fill(reflect.ValueOf(part).Elem(), 0)
		}
		settings.Rules = make([]engine.Rule, 1)
		f.fill(reflect.ValueOf(&settings.Rules[0]).Elem(), 0)
		g, err := NewGeneration(settings, nil)
		check(t, err)
		if got := readBack(t, g).Settings; !reflect.DeepEqual(got, settings) {
			t.Errorf("stored\n%+v\nand read\n%+v", settings, got)
		}
	}
}

// filler gives every exported field a value that is not zero, and each number and text a value of its own.
type filler struct {
	t *testing.T
	// items is the length of each slice.
	items int
	next  int64
}

func (f *filler) fill(v reflect.Value, depth int) {
	f.next++
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(f.next)
	case reflect.String:
		v.SetString(fmt.Sprint("text ", f.next))
	case reflect.Map:
		value := reflect.New(v.Type().Elem()).Elem()
		f.fill(value, depth)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("name"), value)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		f.fill(v.Elem(), depth)
	case reflect.Slice:
		if depth < 3 { // groups nest without end
			v.Set(reflect.MakeSlice(v.Type(), f.items, f.items))
		}
		for i := range v.Len() {
			f.fill(v.Index(i), depth+1)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).IsExported() {
				f.fill(v.Field(i), depth)
			}
		}
	default:
		f.t.Fatalf("cannot fill a %v", v.Type())
	}
}
