package host

import (
	"strings"
	"testing"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/rules"
)

func TestSourcesMayReadRecordsButNotInACycle(t *testing.T) {
	set := rules.Set{Rules: []rules.Definition{{Rule: engine.Rule{ID: "x", Source: "a"}}, {Rule: engine.Rule{ID: "y", Source: "b"}}}}
	for subject, want := range map[string]string{"events.>": "", "cep.timeout.y": "a -> b -> a", "cep.late.*": "a -> a"} {
		c := config.Config{Sources: []config.Source{{Name: "a", Subjects: []string{subject}}, {Name: "b", Subjects: []string{"cep.match.x"}}}}
		if err := checkSources(c, set); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", subject, err, want)
		}
	}
}
