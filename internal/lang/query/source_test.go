package query

import (
	"strings"
	"testing"

	"github.com/cepd/cepd/rules"
)

func TestSeveralSourcesAskForTheFlag(t *testing.T) {
	_, err := Load("SELECT * FROM events", "", rules.Options{Sources: []string{"a", "b"}})
	if err == nil || !strings.HasSuffix(err.Error(), "--source: a, b") {
		t.Errorf("got %v", err)
	}
}
