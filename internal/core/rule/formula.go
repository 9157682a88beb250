package rule

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/window"
)

// adviseOnFormula says how to write an aggregate that is a formula over calls, such as max(_time) - min(_time).
// It returns "" if it finds no call of an aggregate.
func (c *compiler) adviseOnFormula(output Output) string {
	const longest = 256
	if len(output.Expression) > longest {
		return ""
	}
	var calls, entries []string
	formula, rest := "", output.Expression
	for before, function, call := nextCall(rest); call != ""; before, function, call = nextCall(rest) {
		if !slices.Contains(calls, call) {
			calls = append(calls, call)
		}
		name := output.Name + strings.ToUpper(function[:1]) + function[1:]
		if at := slices.Index(calls, call); slices.ContainsFunc(calls[:at], func(earlier string) bool { return strings.HasPrefix(earlier, function) }) {
			name += strconv.Itoa(at + 1)
		}
		if len(entries) < len(calls) {
			entries = append(entries, name+": "+strconv.Quote(call))
		}
		rest = rest[len(before)+len(call):]
		if c.Feature != nil {
			name = fmt.Sprintf("feature(%q).%s", c.ID, name)
		}
		formula += before + name
	}
	if len(calls) == 0 {
		return ""
	}
	where := fmt.Sprintf("in having, or `emit: {%s: %q}`", output.Name, formula+rest)
	if c.Feature != nil {
		where = "in the rule that reads the feature"
	}
	return fmt.Sprintf("an aggregate is one call; write `aggregate: {%s}`, and then `%s` %s", strings.Join(entries, ", "), formula+rest, where)
}

var callStart = regexp.MustCompile(`([\w.]+)\s*\(`)

// nextCall returns the first call of an aggregate in source, with its function and the text before it.
func nextCall(source string) (before, function, call string) {
	for _, at := range callStart.FindAllStringSubmatchIndex(source, -1) {
		function = source[at[2]:at[3]]
		for end := at[1]; end < len(source) && window.IsFunc(function); end++ {
			if source[end] != ')' {
				continue
			}
			if _, _, problem := cond.SplitCall(source[at[0] : end+1]); problem == nil {
				return source[:at[0]], function, source[at[0] : end+1]
			}
		}
	}
	return "", "", ""
}
