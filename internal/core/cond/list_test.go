package cond

import (
	"strings"
	"testing"

	"github.com/cepd/cepd/internal/core/event"
)

func TestALoopOverANamedListIsChargedForWhatItVisits(t *testing.T) {
	members := make([]event.Value, 2000)
	for i := range members {
		members[i] = event.IntValue(int64(i))
	}
	env := &Env{Lists: NewLists(map[string]*List{"n": NewList(members)})}
	if got := outcome(compiled(t, `all(list("n"), any(list("n"), # == 0))`, Scope{}), env); got != "true" {
		t.Errorf("got %s", got)
	}
	if got := outcome(compiled(t, `all(list("n"), none(list("n"), # < 0))`, Scope{}), env); !strings.Contains(got, "cut off") {
		t.Errorf("got %s", got)
	}
}
