package input

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"

	"github.com/cepd/cepd/internal/text/numeral"
)

// markFor returns the decimal mark to read a cell with, or 0 if it is text. A cell that could be two numbers is an
// error in a column that rules read, and text in any other. The cell's row is at the front of text.
func (s *csvSplitter) markFor(c *column, cell, text []byte) (numeral.Marks, error) {
	possible := s.readings(cell)
	switch {
	case possible == 0:
		return 0, nil
	case possible == numeral.Either && !hasMark(cell):
		return numeral.Point, nil
	case s.decimal != 0:
		return possible & s.decimal, nil
	}
	if possible != numeral.Point && c.shown|c.assumed == 0 {
		s.lookAhead(text)
	}
	mark := possible
	if possible == numeral.Either {
		mark = s.likelyMark(c, cell)
		if c.read && c.assumed == 0 && c.shown == 0 && mark != 0 {
			s.warnOfGuess(c, mark)
		}
		c.assumed |= mark
	} else {
		s.learn(c, possible)
	}
	// In a comma-separated file that also has decimal points, "1,2" is as likely a list as a number.
	listLike := mark == numeral.Comma && s.row.delimiter == ',' && s.shown == numeral.Either
	contradicts := c.assumed&^mark != 0
	switch {
	case mark != 0 && !listLike && (!contradicts || !c.read):
		return mark, nil
	case !c.read:
		return 0, nil
	}
	return 0, fmt.Errorf("%q in column %q is ambiguous: say which decimal mark the file has with --decimal point or --decimal comma, "+
		"or keep the column as text with --text-columns", cell, c.name)
}

func hasMark(cell []byte) bool {
	return bytes.IndexByte(cell, '.') >= 0 || bytes.IndexByte(cell, ',') >= 0
}

// readings returns the decimal marks under which a cell of this file is a number.
// In a comma-separated file, 1.234.567 is more likely a version or an id.
func (s *csvSplitter) readings(cell []byte) numeral.Marks {
	possible := numeral.Readings(cell)
	if possible == numeral.Comma && s.row.delimiter == ',' && (s.decimal|s.shown)&numeral.Comma == 0 && bytes.IndexByte(cell, ',') < 0 {
		return 0
	}
	return possible
}

// likelyMark decides a cell such as 1.234 by the other cells of its column, or else of the file. It returns 0 if they do not decide.
func (s *csvSplitter) likelyMark(c *column, cell []byte) numeral.Marks {
	shown := c.shown
	if shown == 0 {
		shown = s.shown
		// Where points are usual, commas in another column only make the cell ambiguous: that column may hold lists.
		if s.usualMark() == numeral.Point && bytes.IndexByte(cell, '.') >= 0 {
			shown |= numeral.Point
		}
		// A column that no rule reads may hold lists or versions, so it cannot overrule what the delimiter suggests.
		if s.row.delimiter == ',' && shown == numeral.Comma || s.usualMark() == numeral.Comma && shown == numeral.Point {
			shown &= s.shownInRead
		}
	}
	if shown == numeral.Either {
		return 0
	}
	return shown
}

// usualMark returns the mark that files like this one mostly have.
func (s *csvSplitter) usualMark() numeral.Marks {
	if s.row.delimiter == ';' || s.row.delimiter != ',' && s.dottedDates {
		return numeral.Comma
	}
	return numeral.Point
}

// warnOfGuess adds a note about a mark that a column's own cells do not prove. A point in a comma-separated file needs none.
func (s *csvSplitter) warnOfGuess(c *column, mark numeral.Marks) {
	if mark == numeral.Point && s.row.delimiter == ',' {
		return
	}
	name := "comma"
	if mark == numeral.Point {
		name = "point"
	}
	s.notes.add(fmt.Sprintf("column %q has cells that could be two numbers, and was read with a decimal %s; --decimal settles it", c.name, name))
}

func (s *csvSplitter) learn(c *column, mark numeral.Marks) {
	c.shown |= mark
	s.shown |= mark
	if c.read {
		s.shownInRead |= mark
	}
}

// lookAhead learns decimal marks from the rows that have been read but not yet split.
func (s *csvSplitter) lookAhead(text []byte) {
	if s.lookedAhead > 0 {
		return
	}
	s.lookedAhead = len(text)
	row := rowParser{delimiter: s.row.delimiter, width: s.row.width}
	for len(text) > 0 {
		size, err := row.parse(text, false)
		if err != nil {
			size = bytes.IndexByte(text, '\n')
			if size < 0 || errors.Is(err, errShort) {
				return
			}
		} else if s.fits(&row) {
			s.learnRow(row.cells)
		}
		text = text[size+1:]
	}
}

var dottedDate = regexp.MustCompile(`^\d\d?\.\d\d?\.\d{4}\b`)

func (s *csvSplitter) learnRow(cells [][]byte) {
	for i := range s.columns {
		s.dottedDates = s.dottedDates || s.row.delimiter != ',' && dottedDate.Match(cells[i])
		if possible := s.readings(cells[i]); possible != numeral.Either && !s.columns[i].keepText {
			s.learn(&s.columns[i], possible)
		}
	}
}
