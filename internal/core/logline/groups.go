package logline

import (
	"errors"
	"regexp"
	"slices"

	"github.com/cepd/cepd/internal/text/charset"
)

var errNoMatch = errors.New("the line does not fit the regular expression of parse (--parse)")

// groups makes a field of each named group of a regular expression.
type groups struct {
	expression *regexp.Regexp
	fields     []groupField
}

// groupField is a name, which each of several alternatives may have.
type groupField struct {
	key    string // as JSON, with the colon
	groups []int
}

func compileGroups(text string) (Parser, error) {
	expression, err := regexp.Compile(text)
	if err != nil {
		return nil, err
	}
	g := groups{expression: expression}
	for group, name := range expression.SubexpNames() {
		if name == "" {
			continue
		}
		key := `"` + name + `":`
		at := slices.IndexFunc(g.fields, func(f groupField) bool { return f.key == key })
		if at < 0 {
			at, g.fields = len(g.fields), append(g.fields, groupField{key: key})
		}
		g.fields[at].groups = append(g.fields[at].groups, group)
	}
	if len(g.fields) == 0 {
		return nil, errors.New(`write syslog, access, or a regular expression with named groups, as in ^(?P<ts>\S+) (?P<message>.*)`)
	}
	return g.append, nil
}

func (g groups) append(dst, line []byte) ([]byte, error) {
	line = charset.Repair(line)
	bounds := g.expression.FindSubmatchIndex(line)
	if bounds == nil {
		return dst, errNoMatch
	}
	separator := byte('{')
	for _, field := range g.fields {
		var text []byte
		for _, group := range field.groups {
			if start := bounds[2*group]; start >= 0 && len(text) == 0 {
				text = line[start:bounds[2*group+1]]
			}
		}
		dst = AppendCell(append(append(dst, separator), field.key...), text)
		separator = ','
	}
	return append(dst, '}'), nil
}
