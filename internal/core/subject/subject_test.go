package subject_test

import (
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/cepd/cepd/internal/core/subject"
)

func TestAgreesWithNATS(t *testing.T) {
	filters := []string{"a", "a.b", "a.*", "*.b", "*", ">", "a.>", "a.*.c", "a.b.>", "a*", "", "a.", ".a", "a..b", "a b", ">.a"}
	for _, filter := range filters {
		valid := subject.CheckFilter(filter) == nil
		if want := server.IsValidSubject(filter); valid != want {
			t.Errorf("filter %q: valid is %v, want %v", filter, valid, want)
		}
		for _, name := range []string{"a", "b", "ab", "a.b", "a.c", "b.b", "a.b.c", "a.b.c.d"} {
			if got, want := subject.Matches(filter, name), server.SubjectsCollide(filter, name); valid && got != want {
				t.Errorf("Matches(%q, %q) = %v, want %v", filter, name, got, want)
			}
		}
	}
}
