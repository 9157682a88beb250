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
	input, buffer, both := guardedPage(t), guardedPage(t), newTwins(0, testPaths...)
	for indent := range 140 {
		for _, end := range []string{`1}`, `true}`, `"v"}`, `"\u}`, `"\}`, `1`, `"`, `t}`, `1,"}`} {
			text := fmt.Sprintf(`{"":0,%*s"a":%s`, indent, "", end)
			for _, s := range []*Scanner{both.usual, both.portable} {
				size := headerSize + len(s.blank) + len(text) + padding
				s.use(buffer[len(buffer)-size:])
			}
			for _, data := range [][]byte{input[:len(text)], input[len(input)-len(text):]} {
				copy(data, text)
				agree(t, data, both)
			}
		}
	}
}
