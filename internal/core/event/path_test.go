package event

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestFlatKeys(t *testing.T) {
	schema := NewSchema()
	abc, inner := schema.Field("a", "b", "c"), schema.EventField("x", "y")
	for _, c := range []struct {
		field      *Field
		text, want string
		twice      bool
	}{
		{field: abc, text: `{"a.b.c":2,"a.b":{"c":3},"a":{"b.c":4,"b":{"c":1}}}`, want: "1"},
		{field: abc, text: `{"a":{"b.c":4,"b":{"c":null}},"a.b":{"c":3},"a.b.c":2}`, want: "2"},
		{field: abc, text: `{"a":{"b.c":4},"a.b":{"c":3}}`, want: "3"},
		{field: abc, text: `{"a":{"b.c":4},"a.b":{"d":3}}`, want: "4"},
		{field: abc, text: `{"a\u002eb.c":"t"}`, want: "t"},
		{field: abc, text: `{"a":{"b.c":4},"a":{}}`},
		{field: abc, text: `{"a.b.c.d":1,"a.bc":2,"a.b.":3,"b.c":4}`},
		{field: inner, text: `{"event":{"x":{"y":2}},"x":{"y":1}}`, want: "1", twice: true},
		{field: inner, text: `{"event.x.y":2,"x.y":1}`, want: "1", twice: true},
		{field: inner, text: `{"event":{"z":2},"x":{"y":1}}`, want: "1"},
		{field: inner, text: `{"event":{"x.y":2},"x":7}`, want: "2"},
		{field: inner, text: `{"event":"signup"}`},
	} {
		scanner := NewScanner([]*Field{abc, inner}, 0)
		e, err := scanner.Scan([]byte(c.text))
		if err != nil {
			t.Fatal(err)
		}
		if got, searched := e.Get(c.field).Key(), FromRaw(c.text).Get(c.field).Key(); got != c.want || searched != c.want {
			t.Errorf("%s: scanned %q and searched %q, want %q", c.text, got, searched, c.want)
		}
		if scanner.Seen(c.field) != (c.want != "") || scanner.SeenTwice(c.field) != c.twice {
			t.Errorf("%s: seen %v, twice %v", c.text, scanner.Seen(c.field), scanner.SeenTwice(c.field))
		}
	}
}

func TestScanningFindsTheFlatKeysThatSearchingDoes(t *testing.T) {
	random, names := rand.New(rand.NewPCG(1, 2)), []string{"a", "b", "event"}
	path := func() (keys []string) {
		for range 1 + random.IntN(3) {
			keys = append(keys, names[random.IntN(len(names))])
		}
		return keys
	}
	var object func(depth int) string
	object = func(depth int) string {
		var members []string
		for range random.IntN(5) {
			value := []string{"null", "1", "-2.5", `"t"`, `"\n"`, "[3]", "true"}[random.IntN(7)]
			if depth < 3 && random.IntN(2) == 0 {
				value = object(depth + 1)
			}
			members = append(members, `"`+strings.Join(path(), ".")+`": `+value)
		}
		return "{" + strings.Join(members, ",") + "}"
	}
	for range 100 {
		schema := NewSchema()
		fields := []*Field{schema.Field(path()...), schema.Field(path()...), schema.EventField(path()...), schema.Field("a.b")}
		scanner := NewScanner(fields, 0)
		for range 100 {
			text := object(0)
			e, err := scanner.Scan([]byte(text))
			if err != nil {
				t.Fatal(err)
			}
			for _, f := range fields {
				if got, want := e.Get(f), FromRaw(text).Get(f); got != want {
					t.Fatalf("%q of %s: scanned %v, searched %v", f.paths, text, got, want)
				}
			}
		}
	}
}
