package event

// Constant is a text that fields are often compared with.
type Constant struct {
	text string
	// end has the text's last bytes at the top of a word, and mask has ones where they are.
	end, mask uint64
}

// NewConstant prepares a text for [Event.Has].
func NewConstant(text string) *Constant {
	c := &Constant{text: text}
	for i := range len(text) {
		c.end, c.mask = c.end>>8|uint64(text[i])<<56, c.mask>>8|0xff<<56
	}
	return c
}

// Has reports whether a field is that text. It tests the length and the end in one branch, since the outcome is hard to guess.
func (e *Event) Has(f *Field, c *Constant) bool {
	at, rawStart := headerSize+f.slot*slotSize, e.rawStart()
	if at >= rawStart || slotTag(e.text[at]) != tagString {
		v := e.Get(f)
		return v.Kind == String && v.Text == c.text
	}
	span := load(e.text, at+1)
	start, end := rawStart+int(uint32(span)), rawStart+int(span>>32)
	// The slots come before the JSON, so every text has eight bytes before its end.
	differences := (load(e.text, end-8)&c.mask ^ c.end) | uint64((end-start)^len(c.text))
	return differences == 0 && (len(c.text) <= 8 || e.text[start:end] == c.text)
}
