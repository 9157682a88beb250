package window

import "slices"

// deque is a list that is cheap to extend at its back and to shorten at its front. Its items are contiguous.
type deque[T any] struct {
	room []T
	head int
}

func (d *deque[T]) items() []T { return d.room[d.head:] }
func (d *deque[T]) len() int   { return len(d.room) - d.head }

// insert makes n zero items at an index, and returns them.
func (d *deque[T]) insert(at, n int) []T {
	if len(d.room)+n > cap(d.room) {
		d.makeRoom(n)
	}
	d.room = d.room[:len(d.room)+n]
	items := d.items()
	if at+n < len(items) {
		copy(items[at+n:], items[at:])
	}
	clear(items[at : at+n])
	return items[at : at+n]
}

func (d *deque[T]) push(item T) { d.insert(d.len(), 1)[0] = item }

// makeRoom moves the items to the front if that frees a good share of the room, and else to a larger one.
func (d *deque[T]) makeRoom(n int) {
	if d.head >= n && d.head >= d.len()/3 {
		d.room, d.head = slices.Delete(d.room, 0, d.head), 0
	} else {
		d.moveTo(d.len() + d.len()/2 + n)
	}
}

func (d *deque[T]) moveTo(capacity int) {
	d.room, d.head = append(make([]T, 0, capacity), d.items()...), 0
}

// remove deletes items[from:to], and gives back the room that a burst has left.
func (d *deque[T]) remove(from, to int) {
	if from == 0 {
		clear(d.items()[:to])
		d.head += to
	} else {
		d.room = slices.Delete(d.room, d.head+from, d.head+to)
	}
	if cap(d.room) > 64+8*d.len() {
		d.moveTo(2 * d.len())
	}
}
