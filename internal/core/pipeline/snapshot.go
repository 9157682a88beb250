package pipeline

import (
	"cmp"
	"encoding/json"
	"slices"
	"sync"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/keyed"
	"github.com/cepd/cepd/internal/core/state"
)

// Image is an engine's state, or what has changed in it since the image before, as bytes to store.
type Image struct {
	// Whole says that the image needs no earlier one.
	Whole bool
	// Head is small, and says which version of the format the image has.
	Head []byte
	// Parts has a blob for each key group, and one for the rest. A blob is empty where nothing has changed.
	Parts [][]byte
}

// imageVersion 2 has cohorts of attempts, ruleHead.MoreMaps, events that were given up, a longer watermark,
// coverage, features, and the fields that rules attach to events.
// An image of version 1 is a valid one of version 2.
const imageVersion = 2

// head is an Image's Head, as JSON.
type head struct {
	Version   int        `json:"version"`
	Arrivals  uint64     `json:"arrivals"`
	Watermark []byte     `json:"watermark"`
	Stalled   bool       `json:"stalled"`
	Budget    budget     `json:"budget"`
	Stores    state.IDs  `json:"stores"`
	RecentIDs uint64     `json:"recentIDs"`
	Rules     []ruleHead `json:"rules"`
	// Records counts those that rules have read.
	Records  uint64 `json:"records,omitzero"`
	Earliest *int64 `json:"earliest,omitzero"`
}

// ruleHead has the ids of a rule's stores. Whatever earlier images hold under other ids has been dropped since.
type ruleHead struct {
	ID         string `json:"id"`
	Operator   uint64 `json:"runs"`
	Overflows  uint64 `json:"overflows"`
	Suppressed uint64 `json:"suppressed"`
	Firing     uint64 `json:"firing"`
	// MoreMaps has the ids of the further maps of record.Alerts.
	MoreMaps      []uint64 `json:"moreMaps"`
	CoveredSince  *int64   `json:"coveredSince,omitzero"`
	FormerSecrets []string `json:"formerSecrets,omitzero"`
}

// Snapshot is an engine's state at one moment, not yet encoded.
type Snapshot struct {
	head     head
	writer   *state.Writer
	buffered []*event.Event
	// after is the last arrival that an earlier image has, or 0 if this one is whole.
	after uint64

	once  sync.Once
	image Image
}

// Snapshot marks the present state.
func (p *Pipeline) Snapshot(whole bool) *Snapshot {
	s := &Snapshot{head: p.head(), image: Image{Whole: whole || p.snapshot == nil}}
	if p.snapshot != nil {
		p.snapshot.once.Do(p.snapshot.encode)
	}
	if !s.image.Whole {
		s.after = p.snapshot.head.Arrivals
	}
	s.writer = state.NewWriter(s.image.Whole, *cmp.Or(p.cutBuffer.Swap(nil), new(keyed.CutBuffer)))
	if !s.image.Whole {
		s.writer.GiveUp(p.givenUp)
	}
	p.givenUp = nil
	s.buffered = make([]*event.Event, 0, p.buffered.Len())
	for ref := range p.buffered.All() {
		s.buffered = append(s.buffered, &ref.Event)
	}
	p.recentIDs.Snapshot(s.writer)
	for _, r := range p.stages.Rules {
		r.Snapshot(s.writer)
	}
	p.snapshot = s
	return s
}

func (p *Pipeline) head() head {
	p.collectGrowth()
	watermark, _ := p.watermark.MarshalBinary() // it never fails
	h := head{
		Version: imageVersion, Arrivals: p.arrivals, Watermark: watermark, Stalled: p.stalled, Budget: p.budget,
		Stores: p.storeIDs, RecentIDs: p.recentIDs.ID, Records: p.stages.Chain.Records, Earliest: known(p.earliest),
	}
	for _, r := range p.stages.Rules {
		var ids []uint64
		for _, m := range r.Maps() {
			ids = append(ids, m.ID)
		}
		h.Rules = append(h.Rules, ruleHead{
			ID: r.Rule.ID, Operator: r.StoreID, Overflows: ids[0], Suppressed: ids[1], Firing: ids[2], MoreMaps: ids[3:], CoveredSince: known(r.CoveredSince),
			FormerSecrets: r.FormerSecrets,
		})
	}
	return h
}

// Encode returns the snapshot's image, once. It can run on any goroutine while the engine goes on.
// If it has not finished when the next snapshot is taken, that one waits for it.
func (s *Snapshot) Encode() Image {
	s.once.Do(s.encode)
	image := s.image
	s.image = Image{} // the engine keeps its last snapshot, and should not keep the bytes with it
	return image
}

func (s *Snapshot) encode() {
	s.finish(func(unsaved []*event.Event) { s.image.Parts = s.writer.Finish(unsaved) })
}

// finish has write encode the parts, and encodes the head.
func (s *Snapshot) finish(write func(unsaved []*event.Event)) {
	if s.writer == nil { // it stands for a restored image
		return
	}
	write(slices.DeleteFunc(s.buffered, func(e *event.Event) bool { return !s.image.Whole && e.Arrival <= s.after }))
	s.image.Head, _ = json.Marshal(s.head) //nolint:errchkjson // numbers and texts always encode
	s.writer, s.buffered = nil, nil
}

// IsWhole reports whether a snapshot's image needs no earlier one. Call it before the snapshot is encoded.
func IsWhole(s *Snapshot) bool { return s.image.Whole }

// EncodeInParts is [Snapshot.Encode] for an image that is too large to hold. It hands each part to put, in order, and
// returns the head. That is nil if the snapshot has been encoded before. These two are no methods, since those are promised.
func EncodeInParts(s *Snapshot, put func(index int, part []byte)) (head []byte) {
	s.once.Do(func() {
		s.finish(func(unsaved []*event.Event) { s.writer.FinishInParts(unsaved, put) })
		head = s.image.Head
	})
	return head
}

// Reserve allocates what the next snapshot needs if it is whole. Any goroutine may call it.
func (p *Pipeline) Reserve() {
	entries := int(p.entries.Load())
	p.cutBuffer.Store(new(keyed.NewCutBuffer(entries + entries/8 + messagesPerCheck)))
}

// countEntries tells Reserve how many entries there are.
func (p *Pipeline) countEntries() {
	entries := p.recentIDs.Len()
	for _, r := range p.stages.Rules {
		entries += r.Entries()
	}
	p.entries.Store(int64(entries))
	p.countedAt = p.arrivals
}
