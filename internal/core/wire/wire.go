// Package wire is the binary encoding of stored state: varints, and texts with their length in front.
// Write with the Append functions, and read in the same order with a [Reader].
package wire

import (
	"encoding/binary"
	"errors"
)

// ErrDamaged means that bytes are not what was written.
var ErrDamaged = errors.New("the stored state is damaged")

// AppendUint appends a number in as few bytes as it needs.
func AppendUint(dst []byte, n uint64) []byte { return binary.AppendUvarint(dst, n) }

// AppendInt appends a number that may be negative.
func AppendInt(dst []byte, n int64) []byte { return binary.AppendVarint(dst, n) }

// AppendCount appends a length or an index.
func AppendCount(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)) }

// AppendBool appends a byte.
func AppendBool(dst []byte, b bool) []byte {
	if b {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// AppendText appends a text after its length.
func AppendText[T string | []byte](dst []byte, text T) []byte {
	return append(AppendCount(dst, len(text)), text...)
}

// Reader reads what the Append functions wrote. After a failure it returns zero values, so Err needs checking only at the end.
type Reader struct {
	rest   []byte
	failed bool
}

// NewReader returns a reader of data.
func NewReader(data []byte) *Reader { return &Reader{rest: data} }

// Err returns ErrDamaged if a read or a Require has failed.
func (r *Reader) Err() error {
	if r.failed {
		return ErrDamaged
	}
	return nil
}

// Require makes the reader fail unless ok. It returns false if the reader has failed, at this call or earlier.
func (r *Reader) Require(ok bool) bool {
	if !ok {
		r.rest, r.failed = nil, true
	}
	return !r.failed
}

// More reports whether bytes are left.
func (r *Reader) More() bool { return len(r.rest) > 0 }

// Len returns how many bytes are left.
func (r *Reader) Len() int { return len(r.rest) }

// Uint reads what AppendUint wrote.
func (r *Reader) Uint() uint64 {
	n, width := binary.Uvarint(r.rest)
	if !r.Require(width > 0) {
		return 0
	}
	r.rest = r.rest[width:]
	return n
}

// Int reads what AppendInt wrote.
func (r *Reader) Int() int64 {
	n, width := binary.Varint(r.rest)
	if !r.Require(width > 0) {
		return 0
	}
	r.rest = r.rest[width:]
	return n
}

// Below reads an index, which must be less than limit.
func (r *Reader) Below(limit int) int {
	n := r.Uint()
	if !r.Require(limit > 0 && n < uint64(limit)) {
		return 0
	}
	return int(n)
}

// Count reads the length of a list whose items take at least a byte each, so it is safe to allocate that many.
func (r *Reader) Count() int {
	n := r.Uint()
	if !r.Require(n <= uint64(len(r.rest))) {
		return 0
	}
	return int(n)
}

// Bool reads what AppendBool wrote.
func (r *Reader) Bool() bool { return r.Below(2) == 1 }

// Bytes reads what AppendText wrote. The result aliases the reader's data.
func (r *Reader) Bytes() []byte {
	n := r.Count()
	data := r.rest[:n:n]
	r.rest = r.rest[n:]
	return data
}

// Text reads a copy of what AppendText wrote.
func (r *Reader) Text() string { return string(r.Bytes()) }
