package window

import (
	"testing"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/nanos"
)

// pass passes the deadlines up to a time, as the operator does for an expected key.
func (r *harness) pass(reached, inputEnd int64) {
	for !r.state.Empty() && r.state.Deadline() <= reached {
		r.state.Bound(r.program, reached, inputEnd)
		r.machine.Expire(r.program, &r.state)
	}
}

func TestExpectedKeys(t *testing.T) {
	type step struct {
		what   string
		minute int64
	}
	tumbling, sliding := Spec{Tumbling: 10 * minute, Empty: 10 * minute}, Spec{Sliding: 10 * minute, Every: 5 * minute, Empty: 5 * minute}
	for _, c := range []struct {
		spec  Spec
		steps []step
		want  string
	}{
		{tumbling, []step{{"expect", 0}, {"end", 35}}, "0..10=0 10..20=0 20..30=0 30..40=0 gone@50"},
		{tumbling, []step{{"expect", 1}, {"end", 20}}, "10..20=0 20..30=0 gone@40"},
		{tumbling, []step{{"expect", 1}, {"event", 2}, {"end", 30}}, "0..10=1 10..20=0 20..30=0 30..40=0 gone@50"},
		{tumbling, []step{{"event", 1}, {"expect", 12}, {"end", 20}}, "0..10=1 10..20=0 20..30=0 gone@40"},
		{tumbling, []step{{"expect", 0}, {"event", 5}, {"end", 5}}, "0..10=1 10..20=0 gone@30"},
		{tumbling, []step{{"expect", 0}, {"event", 11}, {"dismiss", 12}, {"end", 50}}, "0..10=0"},
		{tumbling, []step{{"expect", 0}, {"event", 1}, {"dismiss", 2}, {"event", 3}, {"end", 50}}, "0..10=2 10..20=0 gone@30"},
		{sliding, []step{{"expect", 1}, {"event", 21}, {"end", 21}}, "5..15=0 10..20=0 15..25=1 20..30=1 25..35=0 gone@40"},
	} {
		r := newHarness(t, mustCompile(t, c.spec, justCount, true))
		for _, s := range c.steps {
			now := s.minute * int64(minute)
			r.pass(now, nanos.Never)
			switch s.what {
			case "expect":
				r.state.Expect(r.program, now)
			case "dismiss":
				r.state.Dismiss(r.program)
			case "event":
				r.offer(at(now, event.Value{}))
			case "end":
				r.pass(nanos.Never-1, now)
			}
			r.restore()
		}
		if r.transcript() != c.want || !r.state.Empty() {
			t.Errorf("%v: got %s, want %s", c.steps, r.transcript(), c.want)
		}
	}
}

func TestALeapOfTimeTestsAnExpectedKeyOnlySoOften(t *testing.T) {
	r := newHarness(t, mustCompile(t, Spec{Tumbling: minute, Empty: minute}, justCount, false))
	r.state.Expect(r.program, 0)
	const today = 30_000_000 * int64(minute)
	r.pass(today, nanos.Never)
	if len(r.outcomes) != MaxWindows || r.outcomes[MaxWindows-1].End != today || !r.state.Expected() {
		t.Errorf("%d windows were tested, up to %d", len(r.outcomes), r.outcomes[len(r.outcomes)-1].End)
	}
}
