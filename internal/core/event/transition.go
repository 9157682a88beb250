package event

import "github.com/cepd/cepd/internal/text/charset"

// AsUTF8 is [charset.Repair].
//
//go:fix inline
func AsUTF8(text []byte) []byte { return charset.Repair(text) }
