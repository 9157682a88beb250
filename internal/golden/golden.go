// Package golden owns the check that a stored JSON format still opens whole. Only tests import it.
package golden

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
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
