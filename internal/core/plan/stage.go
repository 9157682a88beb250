package plan

import (
	"cmp"
	"slices"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/rule"
)

// The indexes of Plan.Stages.
const (
	// FirstStage has the rules that read no others. It runs on all workers. The others are the chain.
	FirstStage = iota
	// FeatureStage has the features.
	FeatureStage
	// ReaderStage has the rules that read features and the source. One with from is a stage after the last of those
	// that it names, or after this one.
	ReaderStage
)

// Stage is a set of rules of which none takes another's records.
type Stage struct {
	// Rules is sorted by id. Paused rules are among them, but in no class.
	Rules   []*rule.Compiled
	Classes []*Class
}

// placeRules sorts rules, which are in order of id, into stages and classes.
func (p *Plan) placeRules(rules []*rule.Compiled, compiler *cond.Compiler) {
	p.Stages = []*Stage{{}}
	byName, depths := map[string]*Class{}, depths{plan: p, records: map[string]int{}, features: map[string]int{}}
	for _, r := range rules {
		index, depth := FirstStage, 0
		if r.Feature != nil {
			index, depth = FeatureStage, depths.ofFeature(r)
		} else if r.ReadsRules() {
			index = ReaderStage + depths.ofRecords(r)
		}
		for len(p.Stages) <= index {
			p.Stages = append(p.Stages, &Stage{})
		}
		s := p.Stages[index]
		s.Rules = append(s.Rules, r)
		if r.Paused {
			continue
		}
		name := className(r, index, depth)
		if byName[name] == nil {
			byName[name] = &Class{Name: name, Stage: index, depth: depth}
			s.Classes, p.Classes = append(s.Classes, byName[name]), append(p.Classes, byName[name])
		}
		byName[name].Rules = append(byName[name].Rules, r)
	}
	// A feature takes an event after all that read it have seen the event.
	slices.SortStableFunc(p.Classes, func(a, b *Class) int { return cmp.Or(cmp.Compare(a.turn(), b.turn()), cmp.Compare(b.depth, a.depth)) })
	for i, c := range p.Classes {
		c.Index = int32(i)
		c.compile(p.Config.FixedRules, compiler)
	}
	p.indexClasses()
}

func (c *Class) turn() int {
	if c.Stage == FeatureStage {
		return 1 << 30
	}
	return c.Stage
}

// depths remembers, by id, how many rules come before a rule in a row of from, or of features that read features.
type depths struct {
	plan              *Plan
	records, features map[string]int
}

func (d depths) ofRecords(r *rule.Compiled) int {
	depth, known := d.records[r.ID]
	for i := 0; !known && i < len(r.Feeds); i++ {
		depth = max(depth, 1+d.ofRecords(d.plan.rules[r.Feeds[i].Rule]))
	}
	d.records[r.ID] = depth
	return depth
}

func (d depths) ofFeature(r *rule.Compiled) int {
	depth, known := d.features[r.ID]
	for i := 0; !known && i < len(r.Features); i++ {
		depth = max(depth, 1+d.ofFeature(d.plan.rules[r.Features[i].Name]))
	}
	d.features[r.ID] = depth
	return depth
}

// SilentInputs returns the inputs that give a rule nothing: those that are paused, and shadows unless it is one too.
func (p *Plan) SilentInputs(r *rule.Compiled) []string {
	if r.Paused || !r.ReadsRules() {
		return nil
	}
	return slices.DeleteFunc(r.Inputs(), func(id string) bool { return !p.rules[id].Paused && (r.Shadow || !p.rules[id].Shadow) })
}
