package input

import (
	"bytes"
	"io"
)

// lineEnds turns carriage returns into line feeds, in a text whose first line ends in a bare one.
type lineEnds struct {
	text      io.Reader
	untouched bool // the first line ended in a line feed
	bare      bool // it ended in a carriage return alone
	afterCR   bool
}

func (l *lineEnds) Read(p []byte) (int, error) {
	n, err := l.text.Read(p)
	if l.untouched || !l.afterCR && !bytes.ContainsAny(p[:n], "\r\n") {
		return n, err
	}
	kept := 0
	for i, c := range p[:n] {
		switch {
		case c == '\n' && !l.bare:
			l.untouched = true
			if l.afterCR {
				i++
			}
			return kept + copy(p[kept:], p[i:n]), err
		case c == '\r' && !l.bare && l.afterCR:
			continue // CR CR LF is one line end
		case c == '\r':
			p[kept] = '\n'
			kept++
		case c != '\n' || !l.afterCR:
			l.bare = l.bare || l.afterCR
			p[kept] = c
			kept++
		}
		l.afterCR = c == '\r'
	}
	return kept, err
}
