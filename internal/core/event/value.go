package event

import (
	"iter"
	"math"
	"time"
)

// Kind is the type of a Value.
type Kind uint8

// The kinds. Time and Duration never come from JSON; conditions make them.
const (
	Nil Kind = iota // missing or null
	Bool
	Int
	Uint // only above math.MaxInt64
	Float
	String
	Array
	Object
	Time     // nanoseconds since the epoch
	Duration // nanoseconds
)

// Value is a field's value. It is small enough to be passed in registers.
type Value struct {
	Kind Kind
	// Bits is 0 or 1, an int64, a uint64 or math.Float64bits. For an Array it is
	// Time or Duration if its texts stand for values of that kind, plus AsSet.
	// For an Object see [Value.Remember].
	Bits uint64
	// Text is a decoded String, or the raw JSON of an Array or Object. For a
	// Float written as an integer beyond 64 bits it is that literal, so that
	// long ids stay distinct.
	Text string
}

// AsSet is in the Bits of an Array whose elements compare by key text.
const AsSet = 1 << 8

// IsSet reports whether v is an Array with AsSet.
func (v Value) IsSet() bool { return v.Kind == Array && v.Bits&AsSet != 0 }

// An Object's Bits have two bits for each of its first 32 members, which say what its JSON stands for.
const (
	plainMember = iota
	timeMember
	durationMember
	setMember
)

// Remember has an Object give its member of an index back as the time, duration or set that it was made from.
func (v *Value) Remember(index int, member Value) {
	switch {
	case member.Kind == Time:
		v.Bits |= timeMember << (2 * index)
	case member.Kind == Duration:
		v.Bits |= durationMember << (2 * index)
	case member.IsSet():
		v.Bits |= setMember << (2 * index)
	}
}

func (v Value) member(index int, literal string) Value {
	member := parseValue(literal)
	switch v.Bits >> (2 * index) & 3 {
	case plainMember:
	case timeMember:
		return member.as(Time)
	case durationMember:
		return member.as(Duration)
	case setMember:
		member.Bits |= AsSet
	}
	return member
}

// BoolValue returns b as a Bool.
func BoolValue(b bool) Value {
	if b {
		return Value{Kind: Bool, Bits: 1}
	}
	return Value{Kind: Bool}
}

// IntValue returns n as an Int.
func IntValue(n int64) Value { return Value{Kind: Int, Bits: uint64(n)} }

// UintValue returns n as an Int when it fits, and else as a Uint.
func UintValue(n uint64) Value {
	if n > math.MaxInt64 {
		return Value{Kind: Uint, Bits: n}
	}
	return Value{Kind: Int, Bits: n}
}

// FloatValue returns f as a Float.
func FloatValue(f float64) Value { return Value{Kind: Float, Bits: math.Float64bits(f)} }

// StringValue returns s as a String.
func StringValue(s string) Value { return Value{Kind: String, Text: s} }

// Bool reports whether v is the Bool true.
func (v Value) Bool() bool { return v.Kind == Bool && v.Bits != 0 }

// Int returns an Int, or the nanoseconds of a Time or Duration.
func (v Value) Int() int64 { return int64(v.Bits) }

// Float returns a number of any kind as the nearest float64.
func (v Value) Float() float64 {
	if v.Kind == Float {
		return math.Float64frombits(v.Bits)
	}
	if v.Kind == Uint {
		return float64(v.Bits)
	}
	return float64(int64(v.Bits))
}

// IsNumber reports whether v is an Int, a Uint or a Float.
func (v Value) IsNumber() bool { return v.Kind >= Int && v.Kind <= Float }

// Member searches an Object for a key; if the key is repeated, the last wins. It returns
// Nil if there is none, or if v is no Object.
func (v Value) Member(name string) Value {
	if v.Kind != Object {
		return Value{}
	}
	found, at := "", 0
	w := walk(v.Text)
	for i, key := 0, w.next(); key != ""; i, key = i+1, w.next() {
		if literal := w.next(); unquote(key) == name {
			found, at = literal, i
		}
	}
	if found == "" {
		return Value{}
	}
	return v.member(at, found)
}

// Elements yields the elements of an Array, and nothing for other kinds.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.Kind != Array {
			return
		}
		w := walk(v.Text)
		for literal := w.next(); literal != ""; literal = w.next() {
			if !yield(parseValue(literal).as(Kind(v.Bits))) {
				return
			}
		}
	}
}

// as returns the Time or Duration that a String spells, if kind is one of those. Otherwise it returns v.
func (v Value) as(kind Kind) Value {
	switch {
	case v.Kind == String && kind == Time:
		if t, err := time.Parse(time.RFC3339Nano, v.Text); err == nil {
			return Value{Kind: Time, Bits: uint64(t.UnixNano())}
		}
	case v.Kind == String && kind == Duration:
		if d, err := time.ParseDuration(v.Text); err == nil {
			return Value{Kind: Duration, Bits: uint64(d)}
		}
	}
	return v
}

// Literals is [Value.Members] with each value as its JSON.
func (v Value) Literals() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		if v.Kind != Object {
			return
		}
		w := walk(v.Text)
		for key := w.next(); key != ""; key = w.next() {
			if !yield(unquote(key), w.next()) {
				return
			}
		}
	}
}

// Members yields the members of an Object as written, and nothing for other
// kinds. A repeated key is yielded each time, so in a map the last one wins.
func (v Value) Members() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		if v.Kind != Object {
			return
		}
		w := walk(v.Text)
		for i, key := 0, w.next(); key != ""; i, key = i+1, w.next() {
			if !yield(unquote(key), v.member(i, w.next())) {
				return
			}
		}
	}
}
