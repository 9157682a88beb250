package backtest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/service/explain"
)

const (
	progressInterval = 200 * time.Millisecond
	// tallyBytes bounds each of a run's key counts, samples and unpaired matches. Its rules share that equally.
	tallyBytes = 32 << 20
)

// Job is a backtest.
type Job struct {
	// Drafts each name their source.
	Drafts []engine.Rule
	// Lists stand in for the live ones of their names, for the drafts alone.
	Lists []*engine.List
	// Since is a time of storing. The zero time means the stream's start.
	Since time.Time
	// Progress is called at the start and then a few times a second. Record gets each of the drafts' records, and the
	// late and invalid ones. Either may be nil. An error of theirs ends the run.
	Progress func(api.Progress) error
	Record   func(json.RawMessage) error
}

// Backtest runs a job over each of the sources that its drafts read, one after another.
func (r *Runner) Backtest(ctx context.Context, sources []Source, job Job) (api.Backtest, error) {
	if err := r.enter(ctx); err != nil {
		return api.Backtest{}, err
	}
	defer r.leave()
	all := &run{Job: job}
	var trials []*trial
	for _, source := range sources {
		t, err := newTrial(all, source)
		if t == nil && err == nil {
			continue
		}
		if err == nil {
			t.past, err = r.open(ctx, source, job.Since)
		}
		if err != nil {
			return api.Backtest{}, err
		}
		trials, all.progress.Total = append(trials, t), all.progress.Total+t.past.Total
	}
	if err := all.advance(0); err != nil {
		return api.Backtest{}, err
	}
	result := api.Backtest{Notes: []string{}}
	for i, t := range trials {
		if err := t.run(ctx); err != nil {
			return api.Backtest{}, err
		}
		t.report(&result)
		trials[i] = nil // its engines can go before the next are filled
	}
	return result, nil
}

// run is a job under way.
type run struct {
	Job
	progress api.Progress
	told     time.Time
}

func (r *run) advance(messages int) error {
	if r.progress.Read += uint64(messages); r.Progress == nil || time.Since(r.told) < progressInterval {
		return nil
	}
	r.told = time.Now()
	return r.Progress(r.progress)
}

// trial is the part of a run that reads one source.
type trial struct {
	all  *run
	past *history
	// live runs the drafts' namesakes, if there are any. It is a second engine because they share ids, and may not share lists.
	draft, live *engines
	tallies     map[string]*tally
	// first is the time of the first event.
	first time.Time
}

// newTrial returns nil if no draft reads the source.
func newTrial(all *run, source Source) (t *trial, err error) {
	t = &trial{all: all, tallies: map[string]*tally{}}
	budget := tallyBytes / max(len(all.Drafts), 1)
	var drafts, live []engine.Rule
	for _, rule := range all.Drafts {
		if rule.Source == source.Settings.Source {
			drafts, t.tallies[rule.ID] = append(drafts, rule), newTally(budget)
		}
	}
	if len(drafts) == 0 {
		return nil, nil
	}
	for _, rule := range source.Settings.Rules {
		if tally := t.tallies[rule.ID]; tally != nil {
			tally.comparison, tally.livePaused = newComparison(max(rule.Version, 1), budget), rule.Paused
			rule.Paused = false
			live = append(live, rule)
		}
	}
	if t.draft, err = newEngines(source.Partitions, source.settings(drafts, all.Lists)); err == nil && len(live) > 0 {
		t.live, err = newEngines(source.Partitions, source.settings(live, nil))
	}
	return t, err
}

func (t *trial) run(ctx context.Context) error {
	err := t.past.read(ctx, func(messages []engine.Message) error {
		for i := 0; t.first.IsZero() && i < len(messages); i++ {
			if at, valid := t.draft.timeOf(messages[i]); valid {
				t.first = at
			}
		}
		if err := t.step(func(e *engines) ([]engine.Record, error) { return e.process(messages) }); err != nil {
			return err
		}
		return t.all.advance(len(messages))
	})
	if err != nil {
		return err
	}
	return t.step(func(e *engines) ([]engine.Record, error) { return e.end(), nil })
}

// step does the same to both engines, so that the matches to be paired come close together.
func (t *trial) step(do func(*engines) ([]engine.Record, error)) error {
	records, err := do(t.draft)
	for i := 0; err == nil && i < len(records); i++ {
		err = t.takeDraft(records[i])
	}
	if err != nil || t.live == nil {
		return err
	}
	records, err = do(t.live)
	for i := 0; err == nil && i < len(records); i++ {
		if r := records[i]; r.Kind == engine.Match {
			err = t.tallies[r.Name].addLive(r.JSON)
		}
	}
	return err
}

func (t *trial) takeDraft(r engine.Record) (err error) {
	switch r.Kind {
	case engine.Match:
		t.all.progress.Matches++
		err = t.tallies[r.Name].addMatch(r.JSON)
	case engine.Timeout:
		err = t.tallies[r.Name].addTimeout(r.JSON)
	default:
	}
	if t.all.Record == nil {
		return err
	}
	return errors.Join(err, t.all.Record(r.JSON))
}

func (t *trial) report(result *api.Backtest) {
	status := t.draft.status()
	result.Sources = append(result.Sources, t.past.summary(status))
	result.Notes = slices.Concat(result.Notes, t.past.notes(), explain.SourceNotes(status))
	if status.Late > 0 {
		result.Notes = append(result.Notes, fmt.Sprintf("Of %d events, %d came late; the source's outOfOrderness decides that.", status.Messages, status.Late))
	}
	liveDropped := map[string]bool{}
	if t.live != nil {
		for _, s := range t.live.status().Rules {
			liveDropped[s.ID] = s.Dropped > 0
		}
	}
	for _, s := range status.Rules {
		rule := api.RuleBacktest{
			ID: s.ID, Source: t.past.told.Source,
			Events: s.Events, Matches: s.Matches, Timeouts: s.Timeouts, Suppressed: s.Suppressed, Resolved: s.Resolved,
			Funnel: append([]engine.StepStatus{}, t.draft.steps(s.ID)...), Notes: append([]string{}, explain.RuleNotes(status, s)...),
		}
		if s.Events == 0 && status.Messages > status.Invalid {
			rule.Notes = append(rule.Notes, "No event passed the rule's filter.")
		}
		if liveDropped[s.ID] {
			rule.Notes = append(rule.Notes, "A limit on state dropped some of the live rule's, so too many alerts may count as gained.")
		}
		t.tallies[s.ID].report(&rule, t.first, status.Watermark)
		result.Rules = append(result.Rules, rule)
	}
}
