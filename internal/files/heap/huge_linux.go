package heap

import "syscall"

// wantHugePages asks for huge pages in a range of the heap, since most systems give them only on request.
func wantHugePages(bytes int) bool {
	return syscall.Madvise(make([]byte, bytes), syscall.MADV_HUGEPAGE) == nil
}
