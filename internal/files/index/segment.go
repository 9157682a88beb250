package index

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sort"
)

// A segment's file is a line with its header as JSON, its rows, its postings in order, and a checksum of all that.
// A posting is the upper 48 bits of a term and, in the lower 16, the number of a row that has it.
const (
	formatVersion = 1
	rowBytes      = 24
	postingBytes  = 8
	rowMask       = 1<<16 - 1
	// pageItems is how many rows or postings are read at once.
	pageItems = 256
	// maxLogBytes bounds how much of the log the open segment stands for, since that is read again after a restart.
	maxLogBytes = 32 << 20
)

var order = binary.LittleEndian

type header struct {
	Version int
	// The segment has the rows after the position After, up to End. Their times are from Since to Until.
	After          uint64
	End            Mark
	Since, Until   int64
	Rows, Postings int
}

func (h *header) mayHold(q Query) bool {
	return q.First <= h.End.Position && h.After < q.Last && q.Since <= h.Until && h.Since <= q.Until
}

// openSegment is the segment that rows are added to.
type openSegment struct {
	header
	rows []Row
	// rowsOf has the numbers of the rows that have a term, by the term's upper bits.
	rowsOf   map[uint64][]uint16
	logBytes int
}

func openAfter(at Mark) openSegment {
	return openSegment{header: header{After: at.Position, End: at}}
}

func (o *openSegment) add(at Mark, row Row, bytes int, terms []uint64) {
	if len(o.rows) == 0 {
		o.Version, o.Since, o.Until, o.rowsOf = formatVersion, row.Time, row.Time, map[uint64][]uint16{}
	}
	for _, term := range terms {
		o.rowsOf[term&^rowMask] = append(o.rowsOf[term&^rowMask], uint16(len(o.rows)))
	}
	o.rows, o.logBytes = append(o.rows, row), o.logBytes+bytes
	o.End, o.Since, o.Until = at, min(o.Since, row.Time), max(o.Until, row.Time)
}

func (o *openSegment) full() bool { return len(o.rows) > rowMask || o.logBytes >= maxLogBytes }

func (o *openSegment) find(q Query, positions []uint64) []uint64 {
	count, number := len(o.rows), func(i int) int { return i }
	if rows := o.rowsOf[q.Term&^rowMask]; q.Term != 0 {
		count, number = len(rows), func(i int) int { return int(rows[i]) }
	}
	return collect(q, positions, count, func(i int) Row { return o.rows[number(i)] })
}

// collect adds the positions of those of so many rows that a query picks.
func collect(q Query, positions []uint64, count int, row func(int) Row) []uint64 {
	for i := range ordered(count, q.Newest) {
		if len(positions) == q.Limit {
			break
		}
		if r := row(i); q.admits(r) {
			positions = append(positions, r.Position)
		}
	}
	return positions
}

// seal writes the segment to a file. If that fails, the segment that it returns is in memory.
// The file is not synced, since its checksum shows what a power cut has done to it.
func (o *openSegment) seal(path string) (*segment, error) {
	var postings []uint64
	for term, rows := range o.rowsOf {
		for _, row := range rows {
			postings = append(postings, term|uint64(row))
		}
	}
	slices.Sort(postings)
	o.Rows, o.Postings = len(o.rows), len(postings)
	data, _ := json.Marshal(o.header) // it has only numbers and times
	data = append(data, '\n')
	body := len(data)
	for _, r := range o.rows {
		data = order.AppendUint64(order.AppendUint64(data, r.Position), uint64(r.Time))
		data = order.AppendUint32(order.AppendUint32(data, r.Tags[0]), r.Tags[1])
	}
	for _, posting := range postings {
		data = order.AppendUint64(data, posting)
	}
	data = order.AppendUint32(data, crc32.ChecksumIEEE(data))
	s := newSegment(o.header, path, data, body)
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = os.WriteFile(path, data, 0o600)
	}
	if err != nil {
		s.remove()
		s.unwritten = data
	}
	return s, err
}

// segment is a full segment. Memory has only its header, and where to look for a term.
type segment struct {
	header
	path string
	// rowsAt and postingsAt are offsets in the file.
	rowsAt, postingsAt int
	// pageStarts has the first posting of each page.
	pageStarts []uint64
	// unwritten is the file's content if it could not be written.
	unwritten []byte
}

func newSegment(h header, path string, data []byte, body int) *segment {
	s := &segment{header: h, path: path, rowsAt: body, postingsAt: body + h.Rows*rowBytes}
	for i := 0; i < h.Postings; i += pageItems {
		s.pageStarts = append(s.pageStarts, order.Uint64(data[s.postingsAt+i*postingBytes:]))
	}
	return s
}

func readSegment(path string) (*segment, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var h header
	body, end := bytes.IndexByte(data, '\n')+1, len(data)-crc32.Size
	if end < body || order.Uint32(data[end:]) != crc32.ChecksumIEEE(data[:end]) || json.Unmarshal(data[:body], &h) != nil ||
		h.Version != formatVersion || min(h.Rows, h.Postings) < 0 || body+h.Rows*rowBytes+h.Postings*postingBytes != end {
		return nil, errors.New("it is no segment of this format")
	}
	return newSegment(h, path, data, body), nil
}

func (s *segment) remove() {
	_ = os.Remove(s.path) // one that stays is dropped again after the next start
}

func (s *segment) find(q Query, positions []uint64) ([]uint64, error) {
	rows := table{file: bytes.NewReader(s.unwritten), offset: s.rowsAt, count: s.Rows, itemBytes: rowBytes}
	if s.unwritten == nil {
		file, err := os.Open(s.path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		rows.file = file
	}
	postings := table{file: rows.file, offset: s.postingsAt, count: s.Postings, itemBytes: postingBytes}
	count, number := s.Rows, func(i int) int { return i }
	if q.Term != 0 {
		first := s.countBelow(&postings, q.Term&^rowMask, false)
		count = s.countBelow(&postings, q.Term|rowMask, true) - first
		number = func(i int) int { return int(order.Uint64(postings.item(first+i)) & rowMask) }
	}
	positions = collect(q, positions, count, func(i int) Row {
		item := rows.item(number(i))
		return Row{order.Uint64(item), int64(order.Uint64(item[8:])), [2]uint32{order.Uint32(item[16:]), order.Uint32(item[20:])}}
	})
	return positions, errors.Join(rows.err, postings.err)
}

// countBelow returns how many postings are below a bound, or also equal to it.
func (s *segment) countBelow(postings *table, bound uint64, orEqual bool) int {
	above := func(posting uint64) bool { return posting > bound || posting == bound && !orEqual }
	pages := sort.Search(len(s.pageStarts), func(i int) bool { return above(s.pageStarts[i]) })
	if pages == 0 {
		return 0
	}
	first := (pages - 1) * pageItems
	return first + sort.Search(min(pageItems, s.Postings-first), func(i int) bool { return above(order.Uint64(postings.item(first + i))) })
}

// table reads items of one size from a file, a page at a time. After an error, what it returns means nothing.
type table struct {
	file                     io.ReaderAt
	offset, count, itemBytes int

	page  []byte
	first int // the number of the page's first item
	err   error
}

func (t *table) item(i int) []byte {
	if first := i - i%pageItems; t.page == nil || first != t.first {
		t.page, t.first = slices.Grow(t.page[:0], pageItems*t.itemBytes)[:pageItems*t.itemBytes], first
		held := t.page[:max(0, min(pageItems, t.count-first))*t.itemBytes]
		if _, err := t.file.ReadAt(held, int64(t.offset+first*t.itemBytes)); err != nil {
			t.err = err
		}
	}
	return t.page[(i-t.first)*t.itemBytes:]
}
