package sql

import (
	"slices"
	"strconv"
)

// frames adds a part for each PARTITION BY among a SELECT's calls with OVER. It returns the rows with a hidden column
// for each call, and the items with those in place of the calls.
func (s *splitter) frames(r relation, q *Query) (relation, []Item) {
	var keys []string
	byKey, names := map[string][]*Call{}, map[Expr]string{}
	items := slices.Clone(q.Items)
	for i := 0; i < len(items) && s.spend(items[i].Expr); i++ {
		items[i].Expr = Rewrite(items[i].Expr, func(x Expr) Expr {
			written, ok := x.(*Call)
			if !ok || written.Over == nil {
				return nil
			}
			c := *written
			c.Over = s.overOf(c.Over, q.Windows)
			if !s.spend(&Operation{At: c.At, Args: c.Over.partitionBy}) {
				return x
			}
			key := keyText(c.Over.partitionBy)
			if byKey[key] == nil {
				keys = append(keys, key)
			}
			byKey[key], names[&c] = append(byKey[key], &c), "_over"+strconv.Itoa(len(names)+1)
			return &Column{At: c.At, Path: []string{names[&c]}, quoted: true}
		})
	}
	for _, key := range keys {
		if s.problem == nil {
			r = s.over(r, byKey[key], names)
		}
	}
	return r, items
}

func (s *splitter) overOf(o *Over, windows []NamedOver) *Over {
	if o.name.Text == "" {
		return o
	}
	at := slices.IndexFunc(windows, func(w NamedOver) bool { return w.Name.same(o.name) })
	if at < 0 {
		s.fail(o.name.At, "there is no window %.64q; add WINDOW %[1]s AS (PARTITION BY k ORDER BY ts) after WHERE", o.name.Text)
		return o
	}
	return windows[at].Over
}

// over adds a part for calls that have one PARTITION BY.
func (s *splitter) over(input relation, calls []*Call, names map[Expr]string) relation {
	s.requireNoWindow(input)
	input = s.withOperator(input, calls[0].At)
	p, r, known := s.part(), input, map[string]int{}
	p.Over, p.Key = true, s.resolveAll(input, calls[0].Over.partitionBy, "PARTITION BY")
	r.columns = slices.Clone(r.columns)
	for _, written := range calls {
		s.requireTime(input, written.Over.orderBy)
		c := *written
		if c.Name == "COUNT" && len(c.Args) == 1 && !c.Distinct && isStar(c.Args[0]) {
			c.Args = []Expr{&Column{At: c.At, Star: true}}
		} else {
			c.Args = s.resolveAll(input, c.Args, "a call with OVER")
		}
		c.Filter = s.resolve(input, c.Filter, "FILTER")
		if len(r.columns) > 2*maxListed {
			s.fail(c.At, "the query has over %d calls with OVER; use fewer", maxListed)
		}
		if s.problem == nil {
			r.columns = append(r.columns, column{names[written], p.aggregate(&c, known), true})
		}
	}
	return r
}

func isStar(x Expr) bool { c, ok := x.(*Column); return ok && c.Star }
