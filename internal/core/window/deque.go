package window

import "slices"

// deque is a list that is cheap to extend at its back and to shorten at its front. Its items are contiguous.
type deque[T any] struct {
	buf  []T
	head int
}

func (d *deque[T]) items() []T { return d.buf[d.head:] }
func (d *deque[T]) len() int   { return len(d.buf) - d.head }

// insert makes n zero items at an index, and returns them.
func (d *deque[T]) insert(at, n int) []T {
	if len(d.buf)+n > cap(d.buf) {
		d.makeRoom(n, d.len()/2)
	}
	d.buf = d.buf[:len(d.buf)+n]
	items := d.items()
	if at+n < len(items) {
		copy(items[at+n:], items[at:])
	}
	clear(items[at : at+n])
	return items[at : at+n]
}

func (d *deque[T]) push(item T) { d.insert(d.len(), 1)[0] = item }

// makeRoom makes space for n more items: by moving the items to the front if that frees enough, and else in a larger
// buffer with some to spare.
func (d *deque[T]) makeRoom(n, spare int) {
	if d.head >= n && d.head >= spare*2/3 {
		d.buf, d.head = slices.Delete(d.buf, 0, d.head), 0
	} else {
		d.moveTo(d.len() + spare + n)
	}
}

func (d *deque[T]) moveTo(capacity int) {
	d.buf, d.head = append(make([]T, 0, capacity), d.items()...), 0
}

// remove deletes items[from:to], and shrinks the buffer if it is mostly unused.
func (d *deque[T]) remove(from, to int) {
	if from == 0 {
		clear(d.items()[:to])
		d.head += to
	} else {
		d.buf = slices.Delete(d.buf, d.head+from, d.head+to)
	}
	if cap(d.buf) > 64+8*d.len() {
		d.moveTo(2 * d.len())
	}
}

// truncate keeps the first n items.
func (d *deque[T]) truncate(n int) {
	clear(d.items()[n:])
	d.buf = d.buf[:d.head+n]
}
