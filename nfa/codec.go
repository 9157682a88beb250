package nfa

import (
	"math"
	"slices"

	"github.com/cepd/cepd/internal/core/wire"
	"github.com/cepd/cepd/pattern"
)

// Codec stores, loads and measures states. It holds only scratch memory, and is for one goroutine.
// The zero Codec is ready to use.
//
// A stored state names events by their arrival, and ways by their index in the program. It loads under any program
// with the same steps, links and counts.
type Codec[E Event] struct {
	nodes   []*Attempt[E]       // the state's attempts and their prefixes, each once, parents first
	numbers map[*Attempt[E]]int // a node's index plus 1; empty unless attempts may share prefixes
}

// collect lists the state's attempts and all their prefixes in c.nodes.
func (c *Codec[E]) collect(s *State[E]) {
	clear(c.nodes)
	c.nodes = c.nodes[:0]
	if len(c.numbers) > 64 {
		c.numbers = nil // clear takes time in proportion to the largest size that the map has had
	}
	clear(c.numbers)
	shared := s.attempts > 1 || s.held != nil
	if shared && c.numbers == nil {
		c.numbers = map[*Attempt[E]]int{}
	}
	for i := range s.threads {
		if i == 0 || shared {
			c.collectChain(s.threads[i].attempt, shared)
		}
	}
	for i := range s.Held() {
		c.collectChain((*s.held)[i].match, shared)
	}
}

func (c *Codec[E]) collectChain(a *Attempt[E], shared bool) {
	begin := len(c.nodes)
	for ; a != nil && (!shared || c.numbers[a] == 0); a = a.parent {
		c.nodes = append(c.nodes, a)
	}
	slices.Reverse(c.nodes[begin:])
	for i := begin; shared && i < len(c.nodes); i++ {
		c.numbers[c.nodes[i]] = i + 1
	}
}

// number returns a node's number. A single attempt needs no map, since its nodes are in order: the caller passes the number in.
func (c *Codec[E]) number(a *Attempt[E], ifUnshared int) int {
	if len(c.numbers) == 0 {
		return ifUnshared
	}
	return c.numbers[a]
}

// Events calls visit with each event that the state holds. An event in a prefix that attempts share is visited once.
// An event that they each took after they diverged is visited once for each of them.
func (c *Codec[E]) Events(s *State[E], visit func(E)) {
	c.collect(s)
	for _, node := range c.nodes {
		visit(node.event)
	}
}

// Append appends the state without its events, and calls visit as Events does, so that the caller can store those.
// It only reads the state.
func (c *Codec[E]) Append(dst []byte, s *State[E], visit func(E)) []byte {
	c.Events(s, visit)
	dst = wire.AppendCount(dst, len(c.nodes))
	for i, node := range c.nodes {
		_, arrival := node.event.Order()
		dst = wire.AppendUint(wire.AppendCount(wire.AppendCount(dst, c.number(node.parent, i)), int(node.step)), arrival)
	}
	dst = wire.AppendCount(dst, len(s.threads))
	for i := range s.threads {
		dst = s.threads[i].append(wire.AppendCount(dst, c.number(s.threads[i].attempt, len(c.nodes))-1))
	}
	dst = wire.AppendCount(dst, s.Held())
	for i := range s.Held() {
		h := (*s.held)[i]
		dst = wire.AppendInt(wire.AppendInt(wire.AppendCount(dst, c.numbers[h.match]-1), h.time), h.mark)
	}
	return dst
}

func (t *thread[E]) append(dst []byte) []byte {
	var groups []int32
	if t.groups != nil {
		for groups = t.groups[:]; len(groups) > 0 && groups[len(groups)-1] == 0; {
			groups = groups[:len(groups)-1]
		}
	}
	for _, n := range [...]int{int(t.fan), int(t.open), int(t.flags &^ unordered), int(t.own), len(groups)} {
		dst = wire.AppendCount(dst, n)
	}
	for _, done := range groups {
		dst = wire.AppendCount(dst, int(done))
	}
	return dst
}

// Decode reads what Append wrote. find returns the event with an arrival, or false if there is none.
func (c *Codec[E]) Decode(p *Program, data []byte, find func(arrival uint64) (E, bool)) (State[E], error) {
	r := wire.NewReader(data)
	c.nodes = append(c.nodes[:0], nil)
	for range r.Count() {
		parent, step := c.nodes[r.Below(len(c.nodes))], r.Below(len(p.steps))
		event, found := find(r.Uint())
		if !r.Require(found) {
			break
		}
		c.nodes = append(c.nodes, parent.extend(step, event))
	}
	nodes := c.nodes[1:]
	if !r.Require(len(nodes) > 0) {
		return State[E]{}, r.Err()
	}
	threads := make([]thread[E], r.Count())
	for i := range threads {
		threads[i] = decodeThread(p, r, nodes[r.Below(len(nodes))])
		r.Require(i == 0 || threads[i-1].attempt.start().compare(threads[i].attempt.start()) <= 0)
	}
	var matches []held[E]
	for range r.Count() {
		match := nodes[r.Below(len(nodes))]
		matches = append(matches, held[E]{match: match, start: match.start(), time: r.Int(), mark: r.Int()})
	}
	if !r.Require(len(threads) > 0 && !r.More() && (len(matches) == 0 || p.skip != pattern.NoSkip)) {
		return State[E]{}, r.Err()
	}
	s := State[E]{threads: threads}
	if len(matches) > 0 {
		s.held = new(matches)
	}
	s.Refit(p)
	return s, nil
}

func decodeThread[E Event](p *Program, r *wire.Reader, attempt *Attempt[E]) thread[E] {
	t := thread[E]{attempt: attempt, fan: uint16(r.Below(len(p.fans)))}
	f := &p.fans[t.fan]
	t.open, t.flags, t.own = uint8(r.Below(1<<len(f.ways))), threadFlags(r.Below(int(waited<<1))), int32(r.Below(math.MaxInt32))
	r.Require(f.from == int(attempt.step) && t.open != 0)
	if levels := r.Below(pattern.MaxGroupDepth + 1); levels > 0 {
		t.groups = new(groupCounts)
		for level := range levels {
			t.groups[level] = int32(r.Below(math.MaxInt32))
		}
	}
	return t
}
