package cond

import (
	"math"

	"github.com/cepd/cepd/internal/core/event"
)

// suffixes has a fold's summaries of the last events of a run that many attempts share. These attempts differ in where
// they joined the run, and each can add its part at once. It goes back as long as each event gives one number at most.
type suffixes struct {
	summaries []summary // of the last 1, 2, … events
	numbers   []value   // the last first
	ended     bool      // the event before those gives an error, or some other value
}

type summary struct {
	work, count int
	extreme     value
	total       int64
	// magnitude is the sum of the absolute values, or infinite unless all are integers.
	magnitude float64
}

// extend summarises one more event, which comes before the others.
func (s *suffixes) extend(env *Env, f *fold, e *event.Event) {
	var next summary
	if len(s.summaries) > 0 {
		next = s.summaries[len(s.summaries)-1]
	}
	defer env.dropScratch(env.markScratch())
	p := partial{work: next.work}
	values := f.valuesOf(env, &p, e)
	next.work = env.work
	switch {
	case p.err != nil || next.work > workLimit:
		s.ended = true
	case len(values) == 0:
	case f.kind == foldCount:
		next.count++
	case len(values) > 1 || values[0].Text != "" || !values[0].IsNumber() && !isNil(values[0]):
		s.ended = true
	case !isNil(values[0]):
		next.prepend(values[0], f.wanted())
		s.numbers = append(s.numbers, values[0])
	}
	if !s.ended {
		s.summaries = append(s.summaries, next)
	}
}

func (s *summary) prepend(number value, wanted order) {
	if s.count == 0 || compareNumbers(s.extreme, number) != wanted { // of equal numbers, the first wins
		s.extreme = number
	}
	s.count++
	s.total += number.Int()
	s.magnitude += math.Abs(number.Float())
	if number.Kind != event.Int {
		s.magnitude = math.Inf(1)
	}
}

// addTo adds the last count events to a partial fold, or reports that they must be taken one by one.
func (s *suffixes) addTo(env *Env, f *fold, p *partial, count int) bool {
	if count > len(s.summaries) || p.value.Text != "" {
		return false
	}
	part := &s.summaries[count-1]
	p.work += part.work
	switch {
	case part.count == 0:
	case f.kind == foldCount:
		p.count += part.count
	case f.kind == foldMin || f.kind == foldMax:
		f.reach(env, p, part.extreme)
	case p.isExactWith(part):
		f.reach(env, p, event.IntValue(part.total))
		p.count += part.count - 1
	default:
		f.addInOrder(env, p, s.numbers[:part.count])
	}
	return true
}

// isExactWith reports whether no addition rounds or overflows, so that their order does not matter.
func (p *partial) isExactWith(part *summary) bool {
	total := p.value.Float()
	return (p.count == 0 || p.value.IsNumber()) && total == math.Trunc(total) && math.Abs(total)+part.magnitude < 1<<52
}

// addInOrder adds numbers from the last to the first. Floats round at each addition, so there is no shortcut but a tight loop.
func (f *fold) addInOrder(env *Env, p *partial, numbers []value) {
	left := len(numbers)
	for ; left > 0 && p.err == nil && p.value.Kind != event.Float; left-- {
		f.reach(env, p, numbers[left-1])
	}
	if left == 0 || p.err != nil {
		return
	}
	total := p.value.Float()
	for i := left - 1; i >= 0; i-- {
		total += numbers[i].Float()
	}
	p.value = floatValue(total)
	p.count += left
}
