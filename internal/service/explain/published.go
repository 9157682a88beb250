package explain

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/redact"
	"github.com/cepd/cepd/internal/core/trace"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/pattern"
)

const (
	// mostPublished bounds the records that a replay is checked against, and publishedBytes the text that is kept of them.
	mostPublished  = 200_000
	publishedBytes = 16 << 20
)

// Published is the records that a live rule has published for one key. A replay's records are checked against them.
type Published struct {
	// Complete says that a record which is made at this point of the replay would be among them.
	Complete bool

	key []string
	// Only those after one event time and up to another are listed.
	after, upTo time.Time
	// replayed has each record's id, and says whether the replay has made it.
	replayed map[string]bool
	// listable are those that are certain to be of the key. The first few may have lost their text.
	listable     []publishedRecord
	bytes, first int
	overfull     bool
}

type publishedRecord struct {
	ID   string
	Kind engine.Kind
	Time time.Time
	text json.RawMessage
}

// NewPublished returns a key's records, with none so far, for a replay that tells what happened between two event times.
func NewPublished(key []string, after, upTo time.Time) *Published {
	return &Published{key: key, after: after, upTo: upTo, replayed: map[string]bool{}}
}

// Add takes one of the rule's records, of any key. If listed is set, the explanation lists it even if the replay lacks it.
func (p *Published) Add(text []byte, listed bool) {
	var r struct {
		publishedRecord
		Rule string
		Key  RecordKey
	}
	if json.Unmarshal(text, &r) != nil || r.Rule == "" { // any client of NATS can write to the stream, and a source may have the rule's name
		return
	}
	if len(p.key) > 0 && !slices.EqualFunc(r.Key, p.key, func(shown, part string) bool { return shown == part || shown == redact.Mask }) {
		return
	}
	if _, repeated := p.replayed[r.ID]; repeated || len(p.replayed) >= mostPublished {
		p.overfull = p.overfull || !repeated
		return
	}
	p.replayed[r.ID] = false
	if !listed || !r.Time.After(p.after) || r.Time.After(p.upTo) || slices.Contains(r.Key, redact.Mask) {
		return
	}
	r.text = text
	p.listable, p.bytes = append(p.listable, r.publishedRecord), p.bytes+len(text)
	for ; p.bytes > publishedBytes; p.first++ {
		p.bytes -= len(p.listable[p.first].text)
		p.listable[p.first].text = nil
	}
}

// RecordKey is a record's key, which is a text or a list of texts.
type RecordKey []string

// UnmarshalJSON takes either.
func (k *RecordKey) UnmarshalJSON(text []byte) error {
	*k = model.KeyParts(text)
	return nil
}

// check returns what to say of a record that the replay has made, which is nothing if it was published.
func (p *Published) check(id string) (verdict trace.What) {
	if _, found := p.replayed[id]; found {
		p.replayed[id] = true
		return ""
	}
	if p.Complete && !p.overfull {
		return Unpublished
	}
	return Unconfirmed
}

// addUnreplayed lists and counts the published records that the replay has not made.
func (x *Explainer) addUnreplayed() {
	upTo := x.options.Until
	if !x.lastTime.IsZero() { // a later moment of the same time may make more
		upTo = x.lastTime.Add(-time.Nanosecond)
	}
	held := cmp.Or(x.rule.Pattern.Skip.Strategy, pattern.NoSkip) != pattern.NoSkip || x.rule.SQL != ""
	if x.Done() && (held || x.rule.Window != nil && x.rule.Window.AllowedLateness > 0) { // a record may come long after its time
		return
	}
	var moments []model.Moment
	for _, r := range x.options.Published.listable {
		if x.options.Published.replayed[r.ID] || !upTo.IsZero() && r.Time.After(upTo) {
			continue
		}
		x.count(r.Kind)
		x.unreplayed++
		if r.text != nil && r.Time.After(x.listing.earlier.To) {
			effect := model.Effect{What: string(Recorded), Count: 1}
			effect.Text = sentence(effect, x.rule)
			moments = append(moments, model.Moment{ID: r.ID, What: effect.What, Time: r.Time, Effects: []model.Effect{effect}, Records: []json.RawMessage{r.text}})
		}
	}
	if over := len(moments) - x.options.Limit; x.options.Limit > 0 && over > 0 {
		moments, x.cutWithin = moments[over:], true
	}
	for _, m := range moments {
		at := len(x.result.Moments)
		for at > 0 && x.result.Moments[at-1].Time.After(m.Time) {
			at--
		}
		x.result.Moments = slices.Insert(x.result.Moments, at, m)
	}
}

// idOf returns the id of a record that the engine has made, which begins with it.
func idOf(record []byte) string {
	const start, length = len(`{"id":"`), 32
	return string(record[start : start+length])
}
