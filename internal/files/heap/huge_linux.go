package heap

import "syscall"

// wantHugePages asks for huge pages in a range of the heap, which most systems give only to those who ask.
func wantHugePages(bytes int) bool {
	return syscall.Madvise(make([]byte, bytes), syscall.MADV_HUGEPAGE) == nil
}
