package window

import (
	"strings"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/wire"
)

// column is what one aggregate of a feature keeps for one key: rows in order of time, each a partial in a pane.
//
// Unlike a window's queue, it takes no late event and its span only moves forward. So it can keep just the rows that may
// still decide its result, and pack them. BenchmarkFeatureMemory compares the two.
type column interface {
	// add takes a partial that is not empty. A pane that is older than the newest counts as the newest.
	add(f Func, pane int64, p *partial)
	dropOldest(f Func)
	extent() extent
	result(a *Aggregate) event.Value
	// appendRows appends the rows, of which there must be at least one.
	appendRows(dst []byte, f Func) []byte
}

// extent is how much a column holds.
type extent struct {
	oldest, newest int64 // panes, if there are any
	size           int   // accounted bytes
	any            bool
}

const (
	logSize    = 96
	columnSize = 64
	memberSize = 96 // beside its text
)

// appendRow appends a partial, and then by how many panes the next row is later plus one, or 0 if no row follows.
func appendRow(dst []byte, f Func, p *partial, gap int64, more bool) []byte {
	dst = appendPartial(dst, f, p)
	if !more {
		return append(dst, 0)
	}
	return wire.AppendUint(dst, uint64(gap)+1)
}

// readRow reads into p, which must be empty.
func readRow(r *wire.Reader, f Func, p *partial) (gap uint64, more bool) {
	partialDecoder{r}.partial(f, p)
	next := r.Uint()
	return max(next, 1) - 1, next > 0
}

// paneLog is the column of the functions that have a total. Each pane has one row. Once a newer pane has begun, a row
// is read only to be subtracted, so it is kept encoded.
type paneLog struct {
	total
	oldest, newest int64
	open           partial // of the newest pane
	closed         deque[byte]
}

func (c *paneLog) add(f Func, pane int64, p *partial) {
	switch {
	case c.open.isEmpty():
		c.oldest, c.newest = pane, pane
	case pane > c.newest:
		var buf [64]byte
		row := appendRow(buf[:0], f, &c.open, pane-c.newest, true)
		c.close(row)
		c.open, c.newest = partial{}, pane
	}
	c.open.merge(f, p)
	c.total.add(f, p, 1)
}

// close appends a row. The buffer grows by less than a deque's usually does, since most of a feature's memory is here.
func (c *paneLog) close(row []byte) {
	const least = 32
	if d := &c.closed; len(d.buf)+len(row) > cap(d.buf) {
		d.makeRoom(len(row), least+d.len()/4)
	}
	c.closed.buf = append(c.closed.buf, row...)
}

func (c *paneLog) dropOldest(f Func) {
	if c.closed.len() == 0 {
		*c = paneLog{}
		return
	}
	r := wire.NewReader(c.closed.items())
	var p partial
	gap, _ := readRow(r, f, &p)
	c.closed.remove(0, c.closed.len()-r.Len())
	c.total.add(f, &p, -1)
	c.oldest += int64(gap)
}

func (c *paneLog) extent() extent {
	return extent{c.oldest, c.newest, logSize + c.open.size() + c.closed.len(), !c.open.isEmpty()}
}

func (c *paneLog) appendRows(dst []byte, f Func) []byte {
	return appendRow(append(dst, c.closed.items()...), f, &c.open, 0, false)
}

// valueQueue is the column of collect, with a row for each value. For min, max, first and last it is a monotonic queue:
// it keeps the values that no other displaces for as long as they are covered, so the oldest is the result.
type valueQueue struct {
	rows deque[valueRow]
	size int
}

type valueRow struct {
	pane  int64
	value partial
}

func (c *valueQueue) add(f Func, pane int64, p *partial) {
	rows := c.rows.items()
	kept := len(rows)
	if kept > 0 {
		pane = max(pane, rows[kept-1].pane)
	}
	for f.picks() && kept > 0 && p.displaces(f, &rows[kept-1].value) {
		kept--
		c.size -= timeSize + rows[kept].value.size()
	}
	outlasted := f.picks() && kept > 0 && rows[kept-1].pane == pane
	c.rows.truncate(kept)
	if !outlasted {
		row := valueRow{pane: pane}
		row.value.merge(f, p)
		c.rows.push(row)
		c.size += timeSize + row.value.size()
	}
}

func (c *valueQueue) dropOldest(Func) {
	c.size -= timeSize + c.rows.items()[0].value.size()
	c.rows.remove(0, 1)
}

func (c *valueQueue) extent() extent {
	if rows := c.rows.items(); len(rows) > 0 {
		return extent{rows[0].pane, rows[len(rows)-1].pane, columnSize + c.size, true}
	}
	return extent{size: columnSize}
}

func (c *valueQueue) result(a *Aggregate) event.Value {
	rows := c.rows.items()
	switch {
	case len(rows) == 0:
		return event.Value{}
	case a.Func.picks():
		return rows[0].value.picked()
	}
	list := []byte{'['}
	for i := range rows {
		list = rows[i].value.appendItems(list)
	}
	return a.listOf(list)
}

func (c *valueQueue) appendRows(dst []byte, f Func) []byte {
	rows := c.rows.items()
	for i := range rows {
		next := min(i+1, len(rows)-1)
		dst = appendRow(dst, f, &rows[i].value, rows[next].pane-rows[i].pane, next > i)
	}
	return dst
}

// recentSet is the column of distinct and set. Each value has one row, in the pane in which it last came.
type recentSet struct {
	members        map[string]*member
	oldest, newest *member
	size           int
}

// member is in a list of its own, not in a container/list, which would take two allocations and twice the memory.
type member struct {
	text         string
	quoted       bool
	pane         int64
	older, newer *member
}

func (c *recentSet) add(_ Func, pane int64, p *partial) {
	if c.newest == nil {
		c.members = map[string]*member{}
	} else {
		pane = max(pane, c.newest.pane)
	}
	m := c.members[p.text]
	if m == nil {
		m = &member{text: strings.Clone(p.text)}
		c.members[m.text] = m
		c.size += memberSize + len(m.text)
	} else {
		c.unlink(m)
	}
	m.quoted, m.pane, m.older, m.newer = p.quoted, pane, c.newest, nil
	if c.newest == nil {
		c.oldest = m
	} else {
		c.newest.newer = m
	}
	c.newest = m
}

func (c *recentSet) unlink(m *member) {
	if m.older == nil {
		c.oldest = m.newer
	} else {
		m.older.newer = m.newer
	}
	if m.newer == nil {
		c.newest = m.older
	} else {
		m.newer.older = m.older
	}
}

func (c *recentSet) dropOldest(Func) {
	m := c.oldest
	c.unlink(m)
	delete(c.members, m.text)
	c.size -= memberSize + len(m.text)
	if c.oldest == nil {
		c.members = nil
	}
}

func (c *recentSet) extent() extent {
	if c.oldest == nil {
		return extent{size: columnSize}
	}
	return extent{c.oldest.pane, c.newest.pane, columnSize + c.size, true}
}

func (c *recentSet) result(a *Aggregate) event.Value {
	if a.Func == Distinct {
		return event.IntValue(int64(len(c.members)))
	}
	return a.setOf(func(visit func(string, bool)) {
		for m := c.oldest; m != nil; m = m.newer {
			visit(m.text, m.quoted)
		}
	})
}

func (c *recentSet) appendRows(dst []byte, f Func) []byte {
	for m := c.oldest; m != nil; m = m.newer {
		var gap int64
		if m.newer != nil {
			gap = m.newer.pane - m.pane
		}
		dst = appendRow(dst, f, &partial{n: 1, text: m.text, quoted: m.quoted}, gap, m.newer != nil)
	}
	return dst
}
