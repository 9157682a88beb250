package audit

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/cepd/cepd/internal/service/model"
)

// Page returns the newest changes that a query picks. It decodes only as many segments as that takes.
func (t Trail) Page(q model.AuditQuery) (page model.AuditPage, err error) {
	before, kind := cmp.Or(q.After, math.MaxUint64), cmp.Or(q.Kind, kindOf(q.Action))
	var candidates Trail
	for i, s := range t {
		if kind != "" && s.Kind != kind {
			continue
		}
		if i == 0 || t[i-1].Kind != s.Kind {
			page.Since = latest(page.Since, s.Follows)
		}
		if s.First < before {
			candidates = append(candidates, s)
		}
	}
	slices.SortFunc(candidates, func(a, b *Segment) int { return cmp.Compare(b.Last, a.Last) })
	var found []item // one past the limit tells that there is another page
	for _, s := range candidates {
		if len(found) > q.Limit && s.Last < found[q.Limit].Serial {
			break
		}
		items, err := s.items()
		if err != nil {
			return page, err
		}
		found = append(found, slices.DeleteFunc(items, func(one item) bool { return one.Serial >= before || !picks(q, one.Change) })...)
		slices.SortFunc(found, func(a, b item) int { return cmp.Compare(b.Serial, a.Serial) })
		found = found[:min(len(found), q.Limit+1)]
	}
	if len(found) > q.Limit {
		found = found[:q.Limit]
		page.Next = strconv.FormatUint(found[q.Limit-1].Serial, 10)
	}
	for _, one := range found {
		page.Changes = append(page.Changes, one.Change)
	}
	return page, nil
}

func picks(q model.AuditQuery, c model.Change) bool {
	return (q.Action == "" || q.Action == c.Action) && (q.By == "" || q.By == c.By) &&
		(q.Target == "" || q.Target == c.Target || c.Silence != nil && q.Target == c.Silence.Rule)
}
