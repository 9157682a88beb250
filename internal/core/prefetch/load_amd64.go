package prefetch

import "unsafe"

//go:noescape
func load(start unsafe.Pointer, bytes uintptr)
