// Package prefetch asks the processor to load memory into its cache, and does not wait for that. Asking for many things
// before reading the first lets their loads overlap. It changes no result, and does nothing on some processors.
package prefetch

import "unsafe"

// mostBytes is how much of a long value is loaded. The processor goes on by itself when the value is read in order.
const mostBytes = 256

// Value loads what p points to. p may be nil.
func Value[T any](p *T) { load(unsafe.Pointer(p), min(unsafe.Sizeof(*p), mostBytes)) } //nolint:gosec // Nothing is read.

// Slice loads the start of a slice.
func Slice[T any](s []T) {
	load(unsafe.Pointer(unsafe.SliceData(s)), min(uintptr(len(s))*unsafe.Sizeof(s[0]), mostBytes)) //nolint:gosec // Nothing is read.
}

// Text loads the start of a text.
func Text(s string) { load(unsafe.Pointer(unsafe.StringData(s)), min(uintptr(len(s)), mostBytes)) } //nolint:gosec // Nothing is read.
