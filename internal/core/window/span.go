package window

import "github.com/cepd/cepd/internal/core/event"

// span is one aggregate's running result over the panes of a queue from index from up to to.
// Moving it costs only the panes that enter and leave.
type span struct {
	total
	texts  map[string]int  // how many panes hold each value of a distinct or a set
	quoted map[string]bool // the values of a set that the last of those panes has quoted
	// candidates is a monotonic queue for min, max, first and last: the panes whose value no later pane displaces.
	// The first candidate has the result, and the next takes over when it leaves the span.
	candidates deque[int]

	from, to  int
	aggregate int32
	function  Func
	stale     bool // what depends on the order of the panes must be rebuilt
}

// partial returns the aggregate's partial in a pane.
func (s *span) partial(q *queue, at int) *partial {
	return &q.partials.items()[at*len(q.spans)+int(s.aggregate)]
}

// inserted takes account of a new pane.
func (s *span) inserted(q *queue, at int) {
	if at >= s.to {
		return
	}
	s.to++
	s.stale = true
	if at <= s.from {
		s.from++
	} else {
		s.accumulate(s.partial(q, at), 1)
	}
}

func (s *span) move(q *queue, from, to int) {
	if from >= s.to || to <= s.from {
		for s.from < s.to {
			s.leave(q)
		}
		s.from, s.to = from, from
	}
	for ; s.from > from; s.from-- {
		s.accumulate(s.partial(q, s.from-1), 1)
		s.stale = true
	}
	for ; s.to > to; s.to-- {
		s.accumulate(s.partial(q, s.to-1), -1)
		s.stale = true
	}
	for ; s.to < to; s.to++ {
		s.accumulate(s.partial(q, s.to), 1)
		if !s.stale && s.function.picks() {
			s.pushCandidate(q, s.to)
		}
	}
	for s.from < from {
		s.leave(q)
	}
}

// leave takes the first pane out of the span.
func (s *span) leave(q *queue) {
	s.accumulate(s.partial(q, s.from), -1)
	if s.candidates.len() > 0 && s.candidates.items()[0] == q.dropped+s.from {
		s.candidates.remove(0, 1)
	}
	s.from++
}

// accumulate adds a partial, or subtracts it if sign is -1. It leaves out min, max, first and last,
// which cannot be subtracted, and collect, which has no total.
func (s *span) accumulate(p *partial, sign int64) {
	switch {
	case s.function.subtracts():
		s.add(s.function, p, sign)
	case !s.function.Hashes():
	case p.n == 1:
		s.countText(p.text, p.quoted, int(sign))
	default:
		p.eachText(func(text string, quoted bool) { s.countText(text, quoted, int(sign)) })
	}
}

func (s *span) countText(text string, quoted bool, change int) {
	switch {
	case s.texts == nil:
		s.texts = map[string]int{text: change}
	case change < 0 && s.texts[text] == 1:
		delete(s.texts, text)
		s.setQuoted(text, false)
	default:
		s.texts[text] += change
	}
	if change > 0 && s.function == Set {
		s.setQuoted(text, quoted)
	}
}

func (s *span) setQuoted(text string, quoted bool) {
	switch {
	case quoted && s.quoted == nil:
		s.quoted = map[string]bool{text: true}
	case quoted:
		s.quoted[text] = true
	case s.quoted != nil:
		delete(s.quoted, text)
	}
}

func (s *span) eachText(visit func(text string, quoted bool)) {
	for text := range s.texts {
		visit(text, s.quoted[text])
	}
}

// pushCandidate makes the span's last pane a candidate, and removes the candidates that it displaces.
func (s *span) pushCandidate(q *queue, at int) {
	p, kept := s.partial(q, at), s.candidates.len()
	if p.isEmpty() {
		return
	}
	for kept > 0 && p.displaces(s.function, s.partial(q, s.candidates.items()[kept-1]-q.dropped)) {
		kept--
	}
	s.candidates.truncate(kept)
	s.candidates.push(q.dropped + at)
}

// refresh rebuilds the candidates, or the types of a set's values, if panes have not come in order.
func (s *span) refresh(q *queue) {
	if !s.stale {
		return
	}
	s.candidates.truncate(0)
	for at := s.from; at < s.to; at++ {
		if s.function == Set {
			s.partial(q, at).eachText(s.setQuoted)
		} else {
			s.pushCandidate(q, at)
		}
	}
	s.stale = false
}

func (s *span) value(q *queue, a *Aggregate) event.Value {
	switch {
	case a.Func == Distinct:
		return event.IntValue(int64(len(s.texts)))
	case a.Func == Set:
		s.refresh(q)
		return a.setOf(s.eachText)
	case a.Func == Collect:
		list := []byte{'['}
		for at := s.from; at < s.to; at++ {
			list = s.partial(q, at).appendItems(list)
		}
		return a.listOf(list)
	case a.Func.picks():
		s.refresh(q)
		if s.candidates.len() == 0 {
			return event.Value{}
		}
		return s.partial(q, s.candidates.items()[0]-q.dropped).picked()
	default:
		return s.result(a)
	}
}
