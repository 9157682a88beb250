package input

import (
	"bytes"
	"errors"
)

// maxColumns is a spreadsheet's own limit.
const maxColumns = 16384

var (
	errShort     = errors.New("the row goes on past the text")
	errOpenQuote = errors.New("a quote is never closed")
	errPastQuote = errors.New(`text follows a closing quote; write a quote inside quotes as ""`)
	errWide      = errors.New("the row has too many cells")
)

// rowParser cuts CSV rows into cells. It agrees with encoding/csv on every input that encoding/csv accepts (FuzzRows).
// encoding/csv itself reads without bound after a stray quote, cannot resume at the next line, and refuses spaces after a quote.
type rowParser struct {
	delimiter byte
	// width, if known, stops a row of several lines early, so that stray quotes cannot make reading quadratic.
	width int
	// cells are those of the last row, without their quotes and the spaces around them.
	cells     [][]byte
	unescaped []byte
	multiLine bool // the last row had a line feed inside quotes
}

// parse reads the row at the front of text, and returns its size without the line feed.
func (p *rowParser) parse(text []byte, atEOF bool) (size int, err error) {
	p.cells, p.unescaped, p.multiLine = p.cells[:0], p.unescaped[:0], false
	for i := 0; ; i++ {
		var cell []byte
		i = p.skipBlanks(text, i)
		if i < len(text) && text[i] == '"' {
			cell, i, err = p.quoted(text, i+1, atEOF)
			if err != nil {
				return 0, err
			}
		} else {
			start := i
			for i < len(text) && text[i] != p.delimiter && text[i] != '\n' {
				i++
			}
			cell = text[start:i]
		}
		p.cells = append(p.cells, bytes.TrimSpace(cell))
		switch {
		case i == len(text) && !atEOF:
			return 0, errShort
		case i == len(text) || text[i] == '\n':
			return i, nil
		case text[i] != p.delimiter:
			return 0, errPastQuote
		case len(p.cells) >= maxColumns, p.multiLine && p.width > 0 && len(p.cells) > 2*p.width:
			return 0, errWide
		}
	}
}

func (p *rowParser) skipBlanks(text []byte, i int) int {
	for i < len(text) && isBlank(text[i]) && text[i] != p.delimiter {
		i++
	}
	return i
}

// quoted reads a cell from after its opening quote.
func (p *rowParser) quoted(text []byte, start int, atEOF bool) (cell []byte, next int, err error) {
	end := start
	for {
		n := bytes.IndexByte(text[end:], '"')
		if n < 0 && atEOF {
			return nil, 0, errOpenQuote
		} else if n < 0 {
			return nil, 0, errShort
		}
		end += n
		if end+1 == len(text) || text[end+1] != '"' {
			break
		}
		end += 2
	}
	cell = text[start:end]
	p.multiLine = p.multiLine || bytes.IndexByte(cell, '\n') >= 0
	if bytes.ContainsAny(cell, "\"\r") {
		cell = p.unescape(cell)
	}
	return cell, p.skipBlanks(text, end+1), nil
}

// unescape turns "" into a quote, and CRLF into a line feed.
func (p *rowParser) unescape(cell []byte) []byte {
	start := len(p.unescaped)
	for i := 0; i < len(cell); i++ {
		if cell[i] == '"' || cell[i] == '\r' && i+1 < len(cell) && cell[i+1] == '\n' {
			i++
		}
		p.unescaped = append(p.unescaped, cell[i])
	}
	return p.unescaped[start:]
}

// filled returns how many cells the last row has, up to the last one that is not empty.
func (p *rowParser) filled() int {
	n := len(p.cells)
	for n > 0 && len(p.cells[n-1]) == 0 {
		n--
	}
	return n
}
