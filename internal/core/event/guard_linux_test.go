package event

import (
	"fmt"
	"testing"

	"golang.org/x/sys/unix"
)

// guardedPage returns a page between two that fault if they are touched.
func guardedPage(t *testing.T) []byte {
	size := unix.Getpagesize()
	pages, err := unix.Mmap(-1, 0, 3*size, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(pages) })
	page := pages[size : 2*size : 2*size]
	if err := unix.Mprotect(page, unix.PROT_READ|unix.PROT_WRITE); err != nil {
		t.Fatal(err)
	}
	return page
}

func TestScanStaysWithinItsInputAndItsBuffer(t *testing.T) {
	input, buffer, spare := guardedPage(t), guardedPage(t), guardedPage(t)
	both := newTwins(0, []string{""}, []string{"a"})
	for indent := range 140 {
		for _, end := range []string{`1}`, `true}`, `"v"}`, `"\u}`, `"\}`, `1`, `"`, `t}`, `1,"}`, `"\u00"}`, `1,}`, `}`} {
			text := fmt.Sprintf(`{"":0.5,%*s"a":%s`, indent, "", end)
			size := headerSize + len(both.usual.blank) + len(text) + padding
			for _, at := range []struct{ input, buffer int }{{0, margin}, {len(input) - len(text), len(buffer) - size}} {
				both.usual.use(buffer[at.buffer:][:size])
				both.portable.use(spare[at.buffer:][:size])
				agree(t, append(input[at.input:at.input], text...), both)
			}
		}
	}
}
