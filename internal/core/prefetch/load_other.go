//go:build !amd64

package prefetch

import "unsafe"

func load(unsafe.Pointer, uintptr) {}
