package batch

import (
	"container/heap"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/files/input"
)

// Several files share mergeBytes for their chunks, down to minChunkBytes each.
const (
	mergeBytes    = 16 << 20
	minChunkBytes = 16 << 10
)

// lane is a file, and its messages that wait for their turn.
type lane struct {
	index  int
	name   string
	reader *input.Reader
	chunk  input.Chunk
	next   int
	// time is that of the next message, or of the last one that had any.
	time time.Time
}

func (l *lane) read(chunk *input.Chunk) error {
	err := l.reader.Read(chunk)
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: %w", l.name, err)
	}
	return err
}

// source merges files by time, and by their order where times are equal. So the engine's buffer stays small, and what
// it is given does not depend on how reads fall.
type source struct {
	engine *engine.Engine
	lanes  []*lane
	ready  laneHeap // those with a next message
	spent  []*lane  // those that must be read before any message can go
	done   bool
}

func newSource(e *engine.Engine, files []*File, options input.Options) *source {
	s := &source{engine: e}
	options.ChunkBytes = min(max(mergeBytes/len(files), minChunkBytes), input.DefaultChunkBytes)
	for i, f := range files {
		options.Stored = !f.IsPipe()
		s.lanes = append(s.lanes, &lane{index: i, name: f.Name, reader: input.NewReader(f, f.Name, options)})
	}
	s.spent = append(s.spent, s.lanes...)
	return s
}

// fill gives the step the next messages, unless an earlier step ended the input.
func (s *source) fill(st *step) bool {
	if s.done {
		return false
	}
	st.ended = st.ended[:0]
	if len(s.lanes) == 1 {
		st.err = s.lanes[0].read(&st.chunk)
	} else {
		st.err = s.merge(st)
	}
	s.done = st.err != nil
	return true
}

// merge reads only while the step is empty, since a read may block.
func (s *source) merge(st *step) error {
	st.chunk.Reset()
	for len(s.spent) > 0 {
		l := s.spent[0]
		s.spent = s.spent[1:]
		switch err := l.read(&l.chunk); {
		case err == nil:
			l.next = 0
			s.readTime(l)
			heap.Push(&s.ready, l)
		case errors.Is(err, io.EOF) && len(s.spent)+len(s.ready) > 0:
			st.ended = append(st.ended, l.index)
			return nil
		default:
			return err
		}
	}
	for len(s.spent) == 0 && !st.chunk.Full() {
		l := s.ready[0]
		m := l.chunk.Messages[l.next]
		m.File = l.index
		st.chunk.Append(m)
		if l.next++; l.next == len(l.chunk.Messages) {
			heap.Pop(&s.ready)
			s.spent = append(s.spent, l)
		} else if len(s.ready) > 1 {
			s.readTime(l)
			heap.Fix(&s.ready, 0)
		}
	}
	return nil
}

func (s *source) readTime(l *lane) {
	if t, ok := s.engine.TimeOf(l.chunk.Messages[l.next]); ok {
		l.time = t
	}
}

func (s *source) notes() (notes []string) {
	for _, l := range s.lanes {
		for _, note := range l.reader.Notes() {
			notes = append(notes, l.name+": "+note)
		}
	}
	return notes
}

// laneHeap has the lane with the oldest next message on top.
type laneHeap []*lane

func (h laneHeap) Len() int      { return len(h) }
func (h laneHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }

func (h laneHeap) Less(i, j int) bool {
	order := h[i].time.Compare(h[j].time)
	return order < 0 || order == 0 && h[i].index < h[j].index
}

func (h *laneHeap) Push(l any) { *h = append(*h, l.(*lane)) }

func (h *laneHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
