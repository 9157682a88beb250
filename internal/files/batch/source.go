package batch

import (
	"cmp"
	"container/heap"
	"errors"
	"fmt"
	"io"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/nanos"
	core "github.com/cepd/cepd/internal/core/pipeline"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/files/input"
)

// Several files share mergeBytes for their chunks, down to minChunkBytes each.
const (
	mergeBytes    = 16 << 20
	minChunkBytes = 16 << 10
)

// lane is one file, with the messages that have been read from it but not yet merged.
type lane struct {
	index  int
	name   string
	reader *input.Reader
	chunk  input.Chunk
	next   int
	// time is the time of the next message, or else of the last message that had one.
	time int64
}

func (l *lane) read(chunk *input.Chunk) error {
	err := l.reader.Read(chunk)
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: %w", l.name, err)
	}
	return err
}

// source merges files by time, and by their order where times are equal. That keeps the engine's buffer small,
// and makes the order independent of the sizes of reads.
type source struct {
	plan  *plan.Plan
	years plan.Years
	// begun says that every file has been read from.
	begun bool
	lanes []*lane
	ready laneHeap // the lanes with a next message
	empty []*lane  // the lanes that must be read before merging can go on
	done  bool
}

func newSource(e *engine.Engine, files []*File, options input.Options) *source {
	s := &source{plan: (*core.Pipeline)(e).Plan()}
	options.ChunkBytes = min(max(mergeBytes/len(files), minChunkBytes), input.DefaultChunkBytes)
	for i, f := range files {
		options.Stored, options.Columns = !f.IsPipe(), f.Columns
		s.lanes = append(s.lanes, &lane{index: i, name: f.Name, time: nanos.Dawn, reader: input.NewReader(f, f.Name, options)})
	}
	s.empty = append(s.empty, s.lanes...)
	return s
}

// fill gives the task the next messages, unless an earlier task ended the input.
func (s *source) fill(t *task) bool {
	if s.done {
		return false
	}
	t.ended = t.ended[:0]
	if len(s.lanes) == 1 {
		t.err = s.lanes[0].read(&t.chunk)
	} else {
		t.err = s.merge(t)
	}
	s.done = t.err != nil
	return true
}

// merge reads only while the task is empty, since a read may block.
func (s *source) merge(t *task) error {
	t.chunk.Reset()
	for len(s.empty) > 0 {
		l := s.empty[0]
		s.empty = s.empty[1:]
		switch err := l.read(&l.chunk); {
		case err == nil:
			l.next = 0
			for i := range l.chunk.Messages {
				l.chunk.Messages[i].File = l.index
			}
			if !s.begun {
				s.findFirstStamp(l)
			}
			s.readTime(l)
			heap.Push(&s.ready, l)
		case errors.Is(err, io.EOF) && len(s.empty)+len(s.ready) > 0:
			t.ended = append(t.ended, l.index)
			return nil
		default:
			return err
		}
	}
	if !s.begun { // the engine sees the earliest stamp first, but years count from that of the first file
		s.plan.KeepYears(s.years)
		s.begun = true
	}
	for len(s.empty) == 0 && !t.chunk.Full() {
		l := s.ready[0]
		t.chunk.Append(l.chunk.Messages[l.next])
		l.next++
		if l.next == len(l.chunk.Messages) {
			heap.Pop(&s.ready)
			s.empty = append(s.empty, l)
		} else if len(s.ready) > 1 {
			s.readTime(l)
			heap.Fix(&s.ready, 0)
		}
	}
	return nil
}

// findFirstStamp gives a file's first stamp its year, even if other lines come before it.
func (s *source) findFirstStamp(l *lane) {
	for i := 0; i < len(l.chunk.Messages) && s.plan.Config.Time.Year != 0; i++ {
		if _, ok := s.plan.TimeOf(&l.chunk.Messages[i], &s.years); ok {
			return
		}
	}
}

func (s *source) readTime(l *lane) {
	if t, ok := s.plan.TimeOf(&l.chunk.Messages[l.next], &s.years); ok {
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
	order := cmp.Compare(h[i].time, h[j].time)
	return order < 0 || order == 0 && h[i].index < h[j].index
}

func (h *laneHeap) Push(l any) { *h = append(*h, l.(*lane)) }

func (h *laneHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
