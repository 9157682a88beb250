package partition

import (
	"reflect"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
)

func TestAFieldIsUnseenOnlyIfNoPartitionWithEventsHasSeenIt(t *testing.T) {
	early, late := time.Unix(1, 0), time.Unix(2, 0)
	got := SumStatus([]engine.Status{
		{Rules: []engine.RuleStatus{{ID: "r", Version: 2}}},
		{Messages: 2, Watermark: late, Rules: []engine.RuleStatus{{ID: "r", Version: 2, Events: 2, UnseenFields: []string{"a", "b"}}}},
		{Messages: 3, Watermark: early, Rules: []engine.RuleStatus{
			{ID: "gone", Version: 1}, {ID: "r", Version: 1, Events: 3, Errors: 1, LastError: "bad", UnseenFields: []string{"b", "c"}},
		}},
	})
	want := engine.Status{Messages: 5, Watermark: early, Rules: []engine.RuleStatus{
		{ID: "gone", Version: 1}, {ID: "r", Version: 1, Events: 5, Errors: 1, LastError: "bad", UnseenFields: []string{"b"}},
	}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
