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
	nodes []*Attempt[E] // the state's attempts and their prefixes, each once, parents first
	// spliced has, while decoding, the nodes that have a splice among their ancestors. Shared events never have one.
	spliced map[*Attempt[E]]bool
	numbers map[*Attempt[E]]int // a node's index plus 1; empty unless attempts may share prefixes
	// room and node hold the full form of a packed state.
	room fullState[E]
	node Attempt[E]
}

// collect lists the state's attempts and all their prefixes in c.nodes.
func (c *Codec[E]) collect(s *fullState[E]) {
	clear(c.nodes)
	c.nodes = c.nodes[:0]
	if len(c.numbers) > 64 {
		c.numbers = nil // clear takes time in proportion to the largest size that the map has had
	}
	clear(c.numbers)
	shared := s.attempts > 1 || s.extra != nil || len(s.threads) > 0 && s.threads[0].attempt.hasSplice()
	if shared && c.numbers == nil {
		c.numbers = map[*Attempt[E]]int{}
	}
	for rest := s.threads; len(rest) > 0; rest = rest[attemptLen(rest):] {
		c.collectChain(rest[0].attempt, shared)
		if led := s.cohortOf(rest); led != nil {
			c.collectChain(led.shared, shared)
			for _, f := range led.followers {
				c.collectChain(f.prefix, shared)
			}
		}
	}
	for _, h := range s.held() {
		c.collectChain(h.match, shared)
	}
}

func (a *Attempt[E]) hasSplice() bool {
	for a != nil && a.run > 0 {
		a = a.parent
	}
	return a != nil
}

func (c *Codec[E]) collectChain(last *Attempt[E], shared bool) {
	for a := last; shared && a != nil && c.numbers[a] == 0; a = a.parent {
		if a.run < 0 {
			c.collectChain(a.jump, shared)
		}
	}
	begin := len(c.nodes)
	for a := last; a != nil && (!shared || c.numbers[a] == 0); a = a.parent {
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
// An event that they each took after they diverged is visited once for each of them, unless they took it as one.
func (c *Codec[E]) Events(s *State[E], visit func(E)) {
	if event, ok := s.only(); ok {
		visit(event)
		return
	}
	c.visit(s.view(&c.room, &c.node), visit)
}

func (c *Codec[E]) visit(s *fullState[E], visit func(E)) {
	c.collect(s)
	for _, node := range c.nodes {
		if node.run > 0 {
			visit(node.event)
		}
	}
}

// Append appends the state without its events, and calls visit as Events does, so that the caller can store those.
// It only reads the state.
func (c *Codec[E]) Append(dst []byte, s *State[E], visit func(E)) []byte {
	return c.append(dst, s.view(&c.room, &c.node), visit)
}

func (c *Codec[E]) append(dst []byte, s *fullState[E], visit func(E)) []byte {
	c.visit(s, visit)
	dst = wire.AppendCount(dst, len(c.nodes))
	for i, node := range c.nodes {
		if node.run < 0 { // a splice is marked by naming itself as its parent
			dst = appendCounts(dst, i+1, c.numbers[node.parent]-1, c.numbers[node.jump]-1, int(-node.run))
			continue
		}
		_, arrival := node.event.Order()
		dst = wire.AppendUint(wire.AppendCount(wire.AppendCount(dst, c.number(node.parent, i)), int(node.step)), arrival)
	}
	dst = wire.AppendCount(dst, len(s.threads))
	for i := range s.threads {
		dst = s.threads[i].append(wire.AppendCount(dst, c.number(s.threads[i].attempt, len(c.nodes))-1))
	}
	dst = wire.AppendCount(dst, len(s.held()))
	for _, h := range s.held() {
		dst = wire.AppendInt(wire.AppendInt(wire.AppendCount(dst, c.numbers[h.match]-1), h.time), h.mark)
	}
	for rest := s.threads; len(rest) > 0; rest = rest[attemptLen(rest):] {
		if led := s.cohortOf(rest); led != nil {
			dst = appendCounts(wire.AppendBool(dst, led.sameLast), c.numbers[led.shared], len(led.followers))
			for _, f := range led.followers {
				dst = appendCounts(dst, c.numbers[f.prefix]-1, int(f.joined))
			}
		}
	}
	return dst
}

func appendCounts(dst []byte, counts ...int) []byte {
	for _, n := range counts {
		dst = wire.AppendCount(dst, n)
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
	dst = appendCounts(dst, int(t.fan), int(t.open), int(t.flags&^unordered), int(t.own), len(groups))
	for _, done := range groups {
		dst = wire.AppendCount(dst, int(done))
	}
	return dst
}

// Decode reads what Append wrote. find returns the event with an arrival, or false if there is none.
func (c *Codec[E]) Decode(p *Program, data []byte, find func(arrival uint64) (E, bool)) (State[E], error) {
	r := wire.NewReader(data)
	c.decodeNodes(p, r, find)
	if !r.Require(len(c.nodes) > 1) {
		return State[E]{}, r.Err()
	}
	s, threads := new(fullState[E]), r.Count()
	s.threads = slices.Grow(s.inline[:0], threads)[:threads]
	for i := range s.threads {
		s.threads[i] = decodeThread(p, r, c.decodeAttempt(r))
		r.Require(i == 0 || s.threads[i-1].attempt.start().compare(s.threads[i].attempt.start()) <= 0)
	}
	for range r.Count() {
		match, x := c.decodeAttempt(r), s.needExtra()
		x.held = append(x.held, held[E]{match: match, start: match.start(), time: r.Int(), mark: r.Int()})
	}
	blockFollowers := 0 // of the attempt before, if it is in a block with the next
	for _, attempt := range attemptsIn(s.threads) {
		flags := attempt[0].flags & (leads | interleaved)
		r.Require(!slices.ContainsFunc(attempt, func(t thread[E]) bool { return t.flags&(leads|interleaved) != flags }))
		followers := 0
		if flags != 0 {
			r.Require(s.extra == nil || s.extra.cohorts[attempt[0].attempt] == nil)
			led := c.decodeCohort(r, attempt[0].attempt.step)
			s.attach(attempt, led)
			followers = len(led.followers)
		}
		r.Require(blockFollowers == 0 || followers == blockFollowers)
		blockFollowers = 0
		if flags&interleaved != 0 {
			blockFollowers = followers
		}
	}
	r.Require(blockFollowers == 0)
	if !r.Require(len(s.threads) > 0 && !r.More() && (len(s.held()) == 0 || p.skip != pattern.NoSkip)) {
		return State[E]{}, r.Err()
	}
	return s.refit(p), nil
}

// decodeNodes fills c.nodes, after a nil that stands for no parent. It stops at the first that is damaged.
func (c *Codec[E]) decodeNodes(p *Program, r *wire.Reader, find func(arrival uint64) (E, bool)) {
	c.nodes, c.spliced = append(c.nodes[:0], nil), nil
	for range r.Count() {
		number := r.Below(len(c.nodes) + 1)
		if number == len(c.nodes) {
			if !r.Require(len(c.nodes) > 1) {
				return
			}
			parent, shared := c.decodeAttempt(r), c.decodeAttempt(r)
			count := r.Below(int(shared.run) + 1)
			if !r.Require(count > 0 && shared.step == parent.step && !c.spliced[shared]) {
				return
			}
			c.nodes = append(c.nodes, &Attempt[E]{parent: parent, jump: shared, step: parent.step, run: int32(-count)})
			continue
		}
		parent, step := c.nodes[number], r.Below(len(p.steps))
		event, found := find(r.Uint())
		if !r.Require(found && (parent == nil || parent.run > 0 || int(parent.step) == step)) {
			return
		}
		node := parent.extend(step, event)
		c.nodes = append(c.nodes, node)
		if parent != nil && (parent.run < 0 || c.spliced[parent]) {
			if c.spliced == nil {
				c.spliced = map[*Attempt[E]]bool{}
			}
			c.spliced[node] = true
		}
	}
}

// decodeAttempt reads the number of a node that is no splice. After a failure it returns the first node.
func (c *Codec[E]) decodeAttempt(r *wire.Reader) *Attempt[E] {
	if a := c.nodes[1+r.Below(len(c.nodes)-1)]; r.Require(a.run > 0) {
		return a
	}
	return c.nodes[1]
}

func (c *Codec[E]) decodeCohort(r *wire.Reader, step int32) *cohort[E] {
	led := &cohort[E]{sameLast: r.Bool(), shared: c.nodes[r.Below(len(c.nodes))]}
	if !r.Require(led.shared == nil || led.shared.run > 0 && led.shared.step == step && !c.spliced[led.shared]) {
		return led
	}
	for range r.Count() {
		f := follower[E]{prefix: c.decodeAttempt(r), joined: int32(r.Below(int(led.length()) + 1))}
		r.Require(f.prefix.step == step)
		led.followers = append(led.followers, f)
	}
	r.Require(len(led.followers) > 0)
	return led
}

func decodeThread[E Event](p *Program, r *wire.Reader, attempt *Attempt[E]) thread[E] {
	t := thread[E]{attempt: attempt, fan: uint16(r.Below(len(p.fans)))}
	f := &p.fans[t.fan]
	t.open, t.flags, t.own = uint8(r.Below(1<<len(f.ways))), threadFlags(r.Below(int(unordered))), int32(r.Below(math.MaxInt32))
	r.Require(f.from == int(attempt.step) && t.open != 0)
	if levels := r.Below(pattern.MaxGroupDepth + 1); levels > 0 {
		t.groups = new(groupCounts)
		for level := range levels {
			t.groups[level] = int32(r.Below(math.MaxInt32))
		}
	}
	return t
}
