package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/sql"
	"github.com/cepd/cepd/pattern"
)

// partitionedPart is a part of a query, with where the partitions' text is in its events, its key and its rows.
type partitionedPart struct {
	*sql.Part
	inEvents, inRows forms
	inKey            int // or -1
}

// partsOf follows the partitions' text through a query.
func (p partitioned) partsOf(r rule.Rule) []partitionedPart {
	parts, known := p.queries[r.ID]
	query := rule.QueryOf(r)
	if known || query == nil {
		return parts
	}
	p.queries[r.ID] = nil // which ends a cycle
	inEvents := p.formsIn(rule.Rule{From: rule.FromOf(r)})
	for _, part := range query.Parts {
		next := partitionedPart{Part: part, inEvents: inEvents, inKey: slices.IndexFunc(part.Key, inEvents.hasSQL)}
		for _, column := range part.Columns {
			x := part.Inline(column.Expr)
			if column.Name != "" && inEvents.hasSQL(x) {
				next.inRows = append(next.inRows, column.Name)
			} else if c, ok := x.(*sql.Column); ok && c.Variable == "" {
				next.inRows = append(next.inRows, inEvents.within(c.Path, column.Name, part)...)
			}
		}
		parts, inEvents = append(parts, next), next.inRows
	}
	p.queries[r.ID] = parts
	return parts
}

// within returns the forms that lie in the object at a path, as they read once that is a part's column of a name.
func (f forms) within(path []string, name string, part *sql.Part) (moved forms) {
	for _, form := range f {
		rest, inside := strings.CutPrefix(form, strings.Join(append(slices.Clip(path), ""), "."))
		top, _, _ := strings.Cut(rest, ".")
		if inside && rule.IsWord(rest, "_.") && rest != "_subject" && top != "_headers" && (name != "" || part.Column(top) == nil) {
			moved = append(moved, strings.TrimPrefix(name+"."+rest, "."))
		}
	}
	return moved
}

func (f forms) hasSQL(x sql.Expr) bool {
	source := asCondition(x)
	return source != "" && f.has(source)
}

// asCondition returns a column, an element or a change of case in the language of conditions, and else "".
func asCondition(x sql.Expr) string {
	switch x := x.(type) {
	case *sql.Column:
		if x.Variable == "" && rule.IsWord(strings.Join(x.Path, ""), "_") {
			return strings.Join(x.Path, ".")
		}
	case *sql.Call:
		if (x.Name == "LOWER" || x.Name == "UPPER") && len(x.Args) == 1 {
			return strings.ToLower(x.Name) + "(" + asCondition(x.Args[0]) + ")"
		}
	case *sql.Operation:
		if x.Operator != sql.Element {
			break
		}
		if index, ok := x.Args[1].(*sql.Literal); ok && index.Value.Kind == event.Int && index.Value.Int() > 0 {
			return asCondition(x.Args[0]) + "[" + strconv.FormatInt(index.Value.Int()-1, 10) + "]"
		} else if ok && index.Value.Kind == event.String {
			return asCondition(x.Args[0]) + "[" + strconv.Quote(index.Value.Text) + "]"
		}
	}
	return ""
}

// partOf returns the part of a query that has r's id.
func (p partitioned) partOf(r rule.Rule) partitionedPart {
	parts := p.partsOf(r)
	if len(parts) == 0 {
		return partitionedPart{inKey: -1}
	}
	return parts[rule.PartIndex(r.ID, len(parts))]
}

func (p partitioned) checkQuery(r rule.Rule) []pattern.Problem {
	for _, part := range p.partsOf(r) {
		if part.HasState() && part.inKey < 0 {
			return []pattern.Problem{{Path: []string{"sql"}, Offset: part.Offset(), Message: fmt.Sprintf(
				"the source is partitioned by %s, so a GROUP BY or PARTITION BY that leaves that out would see only part of its rows; %s", p.by, partitionAdvice)}}
		}
	}
	return p.checkSuppression(r)
}
