package pipeline

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/stage"
	"github.com/cepd/cepd/internal/core/state"
	"github.com/cepd/cepd/internal/core/wire"
)

// ErrNewerFormat means that an image was made by a later release.
var ErrNewerFormat = errors.New("the state was stored by a newer cepd")

// Restore returns a pipeline in the state of the last image.
func Restore(config plan.Config, images ...Image) (*Pipeline, error) {
	return RestoreInParts(config, images, func(image, part int) ([]byte, error) { return images[image].Parts[part], nil })
}

// RestoreInParts is Restore for images whose Parts are left empty. It calls read for each part when it needs it,
// from several goroutines, so the images are never in memory whole.
func RestoreInParts(config plan.Config, images []Image, read func(image, part int) ([]byte, error)) (*Pipeline, error) {
	if len(images) == 0 || !images[0].Whole {
		return nil, errors.New("restore: the first image must be a whole one")
	}
	var last head
	var chain []state.Image
	for i, image := range images {
		h, err := readHead(image)
		if err != nil {
			return nil, fmt.Errorf("restore: %w", err)
		}
		if image.Whole {
			chain = nil
		}
		last = h
		chain = append(chain, func(part int) ([]byte, error) { return read(i, part) })
	}
	p, err := New(config)
	if err != nil {
		return nil, err
	}
	if err := p.restore(last, chain); err != nil {
		return nil, fmt.Errorf("restore: %w", err)
	}
	return p, nil
}

func readHead(image Image) (head, error) {
	var version struct{ Version int }
	if json.Unmarshal(image.Head, &version) == nil && version.Version > imageVersion {
		return head{}, fmt.Errorf("%w: its format is %d, and this one reads up to %d", ErrNewerFormat, version.Version, imageVersion)
	}
	var h head
	if json.Unmarshal(image.Head, &h) != nil || h.Version < 1 || len(image.Parts) != state.Parts {
		return head{}, wire.ErrDamaged
	}
	return h, nil
}

func (p *Pipeline) restore(h head, images []state.Image) error {
	if !slices.EqualFunc(p.stages.Rules, h.Rules, func(r *stage.Rule, stored ruleHead) bool { return r.Rule.ID == stored.ID }) {
		return errors.New("the rules are not those that the state was stored under")
	}
	p.arrivals, p.stalled, p.budget, p.storeIDs, p.recentIDs.ID = h.Arrivals, h.Stalled, h.Budget, h.Stores, h.RecentIDs
	maps := map[uint64]state.Store{h.RecentIDs: p.recentIDs}
	for i, r := range p.stages.Rules {
		stored := h.Rules[i]
		r.StoreID, r.FormerSecrets = stored.Operator, stored.FormerSecrets
		ids := append([]uint64{stored.Overflows, stored.Suppressed, stored.Firing}, stored.MoreMaps...)
		for at, m := range r.Maps() {
			if at < len(ids) {
				m.ID = ids[at]
			} else {
				m.ID = p.storeIDs.Next() // the image is older than this map
			}
			maps[m.ID] = m
		}
	}
	p.stages.Redact(p.Plan())
	if err := p.watermark.UnmarshalBinary(h.Watermark); err != nil {
		return err
	}
	p.progress.Frontier = p.watermark.Frontier()
	p.Plan().ResumeYears(p.watermark.NewestOf)
	p.stages.Chain.Records = h.Records
	p.stages.Chain.Resume()
	p.restoreCoverage(h)
	shared := state.NewReader(maps, p.Plan().Fields, p.progress.Frontier)
	var group errgroup.Group
	group.Go(func() error { return shared.Read(images, state.SharedPart) })
	for _, s := range p.stages.Stages {
		group.Go(func() error { return s.RestoreShards(images, p.Plan().Fields, p.progress.Frontier) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	p.refill(shared.Buffered)
	p.snapshot = &Snapshot{head: h}
	p.countEntries()
	return nil
}

// refill puts events back in the buffer, in the order in which they arrived.
func (p *Pipeline) refill(events []*event.Event) {
	slices.SortFunc(events, func(a, b *event.Event) int { return cmp.Compare(a.Arrival, b.Arrival) })
	for _, e := range events {
		p.push(e.Time, plan.RefTo(&plan.Routed{Event: *e}))
	}
	p.Plan().Reroute(p.buffered.All())
}
