// Package budget bounds the memory that all HTTP readers of records hold together, so that those who do not read cannot
// starve those who do. The API joins each request to a [Pool], and the code that loads records finds its [Share] with [Of].
package budget

import (
	"context"
	"sync"
	"time"
)

const (
	// Small is the most that a reader can take without competing with the readers of large records.
	Small = 64 << 10
	// While a reader waits for memory, others are cut off if their client has taken nothing for stallLimit, or has needed
	// more than writeLimit for what they hold.
	stallLimit = time.Second
	writeLimit = 10 * time.Second
)

// Pool is the memory of all readers. Its last quarter is kept for small takes, and its second half for those that are needed.
type Pool struct {
	size int

	mu      sync.Mutex
	used    int
	writing map[*Share]struct{}
	// freed is closed when memory is given back. It is nil while nobody waits.
	freed chan struct{}
}

// NewPool returns a pool of that many bytes.
func NewPool(bytes int) *Pool { return &Pool{size: bytes, writing: map[*Share]struct{}{}} }

// Share is what one reader holds. A nil share has no limit.
type Share struct {
	pool   *Pool
	cutOff func()

	held int
	// began is when the reader began to write what it holds, and progressed when its client last took a piece.
	began, progressed time.Time
}

type shareKey struct{}

// Join returns a context that carries a new share. cutOff must make the reader's writes fail, and must not block.
// It is never called between [Share.Release] and the next [Share.Writing].
func (p *Pool) Join(ctx context.Context, cutOff func()) (context.Context, *Share) {
	s := &Share{pool: p, cutOff: cutOff}
	return context.WithValue(ctx, shareKey{}, s), s
}

// Of returns the share that a context carries, or nil.
func Of(ctx context.Context) *Share {
	s, _ := ctx.Value(shareKey{}).(*Share)
	return s
}

// Without returns a context that carries no share, for work that is done for all readers.
func Without(ctx context.Context) context.Context { return context.WithValue(ctx, shareKey{}, nil) }

// Take waits for memory. The share must hold none, or readers could wait for each other.
func (s *Share) Take(ctx context.Context, bytes int) error {
	if s == nil {
		return nil
	}
	for {
		freed := s.takeOrCutOff(bytes)
		if freed == nil {
			return nil
		}
		select {
		case <-freed:
		case <-time.After(stallLimit / 4):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// takeOrCutOff returns nil if it has taken the memory, and otherwise what to wait for.
func (s *Share) takeOrCutOff(bytes int) <-chan struct{} {
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	limit := p.size
	if bytes > Small {
		limit = max(p.size/4*3, bytes+p.size/4) // a record larger than the pool must get its turn too
	}
	if p.used+bytes <= limit {
		s.add(bytes)
		return nil
	}
	for other := range p.writing {
		if time.Since(other.progressed) > stallLimit || time.Since(other.began) > writeLimit {
			delete(p.writing, other)
			other.cutOff()
		}
	}
	if p.freed == nil {
		p.freed = make(chan struct{})
	}
	return p.freed
}

// TakeSpare takes memory that the reader can do without, if there is plenty.
func (s *Share) TakeSpare(bytes int) bool {
	if s == nil {
		return true
	}
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	plenty := s.pool.used+bytes <= s.pool.size/2
	if plenty {
		s.add(bytes)
	}
	return plenty
}

// Keep gives back all but that many bytes.
func (s *Share) Keep(bytes int) {
	if s == nil {
		return
	}
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.add(min(0, bytes-s.held))
}

// Writing says that the reader is about to hand a piece to its client, which has taken all earlier pieces.
func (s *Share) Writing() {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.progressed = time.Now()
	if s.held > 0 && s.began.IsZero() {
		s.began = s.progressed
		s.pool.writing[s] = struct{}{}
	}
}

// Release gives everything back, once it is written or no longer needed.
func (s *Share) Release() {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	delete(s.pool.writing, s)
	s.began = time.Time{}
	s.add(-s.held)
}

func (s *Share) add(bytes int) {
	p := s.pool
	s.held += bytes
	p.used += bytes
	if bytes < 0 && p.freed != nil {
		close(p.freed)
		p.freed = nil
	}
}
