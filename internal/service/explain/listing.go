package explain

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cepd/cepd/internal/core/trace"
	"github.com/cepd/cepd/internal/service/model"
)

const (
	// bytesPerMoment, times the limit, bounds the size of an explanation whose events or records are large.
	bytesPerMoment = 8 << 10
	leastBytes     = 4 << 20
	// listedAlike is how many like moments of a quiet run are listed before the others are folded.
	listedAlike = 5
	// foldEffects is how many different effects a fold names.
	foldEffects = 10
)

// listing chooses the moments that an explanation lists. It folds runs of events that change nothing, and then keeps
// the latest up to the limit, and those that Options.Keep names.
type listing struct {
	Options
	// kept are the moments from the first that must be kept on, with the others between them folded. latest follow them.
	kept, latest []entry
	bytes        int // of latest
	// omitted counts the moments before all those, and earlier is the last of them.
	omitted int
	earlier model.Fold
	// alike counts the moments of the present quiet run, by what happened in them.
	alike map[string]int
}

type entry struct {
	model.Moment
	size int
	// foldable says that the next moment may be folded into this one.
	foldable bool
}

func (l *listing) add(m model.Moment, size int) {
	if l.Each != nil {
		l.Each(m)
		return
	}
	e := entry{Moment: m, size: size, foldable: l.repeats(m)}
	if last := len(l.latest) - 1; e.foldable && last >= 0 && l.latest[last].foldable {
		foldInto(&l.latest[last].Moment, m)
		return
	}
	l.latest, l.bytes = append(l.latest, e), l.bytes+size
	for l.Limit > 0 && len(l.latest) > 1 && (len(l.latest) > l.Limit || l.bytes > leastBytes && l.bytes/bytesPerMoment > l.Limit) {
		l.dropOldest()
	}
}

// repeats reports whether a moment changes nothing, and enough like it have been listed since the last that did.
// So an event that fails for a new reason is listed, however long the run is.
func (l *listing) repeats(m model.Moment) bool {
	if l.Limit == 0 || l.Unfolded || l.keeps(m) || !isQuiet(m) {
		l.alike = nil
		return false
	}
	var kind string
	for _, e := range m.Effects {
		kind += kindOf(e)
	}
	if l.alike == nil {
		l.alike = map[string]int{}
	}
	if len(l.alike) >= l.Limit && l.alike[kind] == 0 {
		return true
	}
	l.alike[kind]++
	return l.alike[kind] > listedAlike
}

func (l *listing) keeps(m model.Moment) bool { return m.Event != nil && l.Keep[m.Position] }

func (l *listing) dropOldest() {
	oldest := l.latest[0]
	l.latest[0] = entry{}
	l.latest, l.bytes = l.latest[1:], l.bytes-oldest.size
	oldest.foldable = !l.keeps(oldest.Moment)
	switch last := len(l.kept) - 1; {
	case oldest.foldable && last < 0:
		l.earlier = spanOf(oldest.Moment)
		l.omitted += l.earlier.Count
	case oldest.foldable && l.kept[last].foldable:
		foldInto(&l.kept[last].Moment, oldest.Moment)
	default:
		l.kept = append(l.kept, oldest)
	}
}

func (l *listing) moments() []model.Moment {
	moments := make([]model.Moment, 0, len(l.kept)+len(l.latest))
	for _, e := range slices.Concat(l.kept, l.latest) {
		for i, effect := range e.Effects {
			if e.Fold != nil && effect.Count > 1 {
				e.Effects[i].Text = fmt.Sprintf("%d like this: %s", effect.Count, effect.Text)
			}
		}
		moments = append(moments, e.Moment)
	}
	return moments
}

// isQuiet reports whether a moment is an event that no attempt has gained or lost by.
func isQuiet(m model.Moment) bool {
	return m.Event != nil && len(m.Records) == 0 && !m.Truncated && !slices.ContainsFunc(m.Effects, func(e model.Effect) bool {
		return !slices.Contains(quietEffects, trace.What(e.What))
	})
}

var quietEffects = []trace.What{trace.Filtered, trace.Passed, trace.Late, trace.Duplicate, trace.Waiting, Paused, Absent, Warming}

// kindOf is the same for effects that differ only in their attempts, and in the values that their condition read.
func kindOf(e model.Effect) string {
	condition, _, _ := strings.Cut(e.Why, ": ")
	if e.What == string(trace.Late) || e.What == string(trace.Suppressed) || e.What == string(trace.Pending) { // these name a time
		condition = ""
	}
	return e.What + " " + e.Step + " " + condition + "\n"
}

// spanOf returns what a moment stands for.
func spanOf(m model.Moment) model.Fold {
	if m.Fold != nil {
		return *m.Fold
	}
	return model.Fold{Count: 1, Records: len(m.Records), Last: m.ID, To: m.Time}
}

// foldInto makes one moment stand for another too. Its effects then count moments, and each tells of the first.
func foldInto(fold *model.Moment, m model.Moment) {
	if fold.Fold == nil {
		first := *fold
		*fold = model.Moment{
			ID: first.ID, What: string(Folded), Time: first.Time, Effects: []model.Effect{}, Records: []json.RawMessage{}, Fold: &model.Fold{},
		}
		foldInto(fold, first)
	}
	span := spanOf(m)
	*fold.Fold = model.Fold{Count: fold.Fold.Count + span.Count, Records: fold.Fold.Records + span.Records, Last: span.Last, To: span.To}
	var counted []string
	for _, e := range m.Effects {
		kind := kindOf(e)
		if slices.Contains(counted, kind) {
			continue
		}
		counted = append(counted, kind)
		if m.Fold == nil {
			e.Count = 1
		}
		if at := slices.IndexFunc(fold.Effects, func(old model.Effect) bool { return kindOf(old) == kind }); at >= 0 {
			fold.Effects[at].Count += e.Count
		} else if len(fold.Effects) < foldEffects {
			fold.Effects = append(fold.Effects, e)
		}
	}
}

// momentIDs names moments so that another run over the same events gives the same names, wherever it begins.
type momentIDs struct {
	last    string
	repeats int
}

func (ids *momentIDs) next(at time.Time, position uint64) string {
	id := fmt.Sprintf("%d-%d", position, max(at.UnixNano(), 0))
	if id != ids.last {
		ids.last, ids.repeats = id, 0
		return id
	}
	ids.repeats++
	return fmt.Sprintf("%s-%d", id, ids.repeats)
}
