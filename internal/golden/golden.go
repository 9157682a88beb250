// Package golden owns the check that a stored JSON format still opens whole. Only tests import it.
package golden

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Opens reads a file of testdata into a T, and fails the test unless that encodes to the same members and values.
func Opens[T any](t *testing.T, name string) (value T) {
	t.Helper()
	stored, err := os.ReadFile(filepath.Join("testdata", name))
	if err == nil {
		err = json.Unmarshal(stored, &value)
	}
	again, encodeErr := json.Marshal(value)
	var want, got any
	if err := errors.Join(err, encodeErr, json.Unmarshal(stored, &want), json.Unmarshal(again, &got)); err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s does not open whole (-stored +read):\n%s", name, diff)
	}
	return value
}

// Covers opens each file of testdata that fits a pattern, and fails the test unless every member that a T can have
// is in one of them. So a field that is added to a format needs a golden file, which keeps it from being dropped or renamed.
func Covers[T any](t *testing.T, pattern string) {
	t.Helper()
	names, err := fs.Glob(os.DirFS("testdata"), pattern)
	if len(names) == 0 {
		t.Fatalf("no file fits %s (%v)", pattern, err)
	}
	stored := map[member]bool{}
	for _, name := range names {
		noteMembers(reflect.ValueOf(Opens[T](t, name)), stored)
	}
	for m, isStored := range stored {
		if !isStored {
			t.Errorf("none of %v has a value for %v.%s", names, m.of, m.field)
		}
	}
}

// member is a field of a struct.
type member struct {
	of    reflect.Type
	field string
}

// noteMembers notes, for each member in v, whether it has had a value that shows its name and those of its own members.
func noteMembers(v reflect.Value, stored map[member]bool) {
	if v.Type().Implements(reflect.TypeFor[json.Marshaler]()) {
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			noteMembers(v.Elem(), stored)
		}
	case reflect.Slice, reflect.Map:
		for _, item := range v.Seq2() {
			noteMembers(item, stored)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			tag := field.Tag.Get("json")
			if tag == "-" || !field.IsExported() && !field.Anonymous {
				continue
			}
			m, isAlwaysWritten := member{v.Type(), field.Name}, !strings.Contains(tag, ",omit") && !holdsStructs(field.Type)
			stored[m] = stored[m] || isAlwaysWritten || !value.IsZero()
			noteMembers(value, stored)
		}
	}
}

func holdsStructs(t reflect.Type) bool {
	kind := t.Kind()
	return (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map) && (t.Elem().Kind() == reflect.Struct || holdsStructs(t.Elem()))
}
