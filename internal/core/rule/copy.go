package rule

import "unsafe"

// IsCopy reports whether two rules have the same bytes, and so share all that they point to. An edit of one rule leaves
// such copies of all the others, and this finds them far faster than reflect.DeepEqual. Equal rules may fail it.
func IsCopy(a, b *Rule) bool {
	type bytes = [unsafe.Sizeof(Rule{})]byte
	return *(*bytes)(unsafe.Pointer(a)) == *(*bytes)(unsafe.Pointer(b)) //nolint:gosec // The bytes are only compared.
}
