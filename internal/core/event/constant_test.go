package event

import (
	"encoding/json"
	"testing"
)

func TestHasIsTrueOfTheWholeTextAlone(t *testing.T) {
	texts := []string{
		"", "\x00", "a", "\x00a", `"a`, "b", "aa", "é", "5", "true", "null",
		"1234567", "12345678", "x2345678", "012345678", "x12345678", "a long text that ends alike", "A long text that ends alike",
	}
	schema := NewSchema()
	scanned, unscanned := schema.Field(""), schema.Field("b")
	scanner := NewScanner([]*Field{scanned}, 0)
	values := map[string]*string{"5": nil, "true": nil, "null": nil, `["a"]`: nil, `{}`: nil, `"\u0061"`: new("a")}
	for _, text := range texts {
		literal, _ := json.Marshal(text)
		values[string(literal)] = &text
	}
	for literal, held := range values {
		raw := `{"":` + literal + `,"b":` + literal + `}`
		e, err := scanner.Scan([]byte(raw))
		if err != nil {
			t.Fatal(err)
		}
		for _, text := range texts {
			c, want := NewConstant(text), held != nil && *held == text
			if e.Has(scanned, c) != want || e.Has(unscanned, c) != want || FromRaw(raw).Has(scanned, c) != want {
				t.Errorf("that %s has %q is not %v", raw, text, want)
			}
		}
	}
}
