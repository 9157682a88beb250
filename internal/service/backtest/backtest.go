package backtest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/service/explain"
	"github.com/cepd/cepd/internal/service/model"
)

const (
	progressInterval = 200 * time.Millisecond
	// summaryBytes is the memory for a backtest's key counts, and again for its samples and for its unpaired matches.
	// The drafts share it equally.
	summaryBytes = 32 << 20
)

// Job describes a backtest.
type Job struct {
	// Drafts are the rules to try. Each must name its source.
	Drafts []engine.Rule
	// Lists replace the live lists of the same names, for the drafts only.
	Lists []*engine.List
	// Since is compared with the time at which the stream stored an event. Zero means the stream's start.
	Since time.Time
	// Progress is called at the start and then a few times a second. Record gets each of the drafts' records, and the
	// late and invalid ones. Either may be nil. If either returns an error, the backtest ends with it.
	Progress func(model.Progress) error
	Record   func(json.RawMessage) error
}

// Backtest runs a job over each of the sources that its drafts read, one after another.
func (r *Runner) Backtest(ctx context.Context, sources []Source, job Job) (model.Backtest, error) {
	if err := r.acquire(ctx); err != nil {
		return model.Backtest{}, err
	}
	defer r.release()
	running := &runningJob{Job: job}
	var runs []*sourceRun
	for _, src := range sources {
		drafts := slices.DeleteFunc(slices.Clone(job.Drafts), func(d engine.Rule) bool { return d.Source != src.Settings.Source })
		if len(drafts) == 0 {
			continue
		}
		run, err := newSourceRun(running, src, drafts)
		if err != nil {
			return model.Backtest{}, err
		}
		run.history, err = r.openHistory(ctx, src, job.Since)
		if err != nil {
			return model.Backtest{}, err
		}
		runs = append(runs, run)
		running.progress.Total += run.history.Total
	}
	if err := running.advance(0); err != nil {
		return model.Backtest{}, err
	}
	result := model.Backtest{Notes: []string{}}
	for i, run := range runs {
		if err := run.readAll(ctx); err != nil {
			return model.Backtest{}, err
		}
		run.report(&result)
		runs[i] = nil // frees its engines before the next source's fill up
	}
	return result, nil
}

// runningJob is a job and how far it has got, over all of its sources.
type runningJob struct {
	Job
	progress   model.Progress
	reportedAt time.Time
}

func (j *runningJob) advance(messages int) error {
	j.progress.Read += uint64(messages)
	if j.Progress == nil || time.Since(j.reportedAt) < progressInterval {
		return nil
	}
	j.reportedAt = time.Now()
	return j.Progress(j.progress)
}

// sourceRun is the part of a backtest that reads one source.
type sourceRun struct {
	job        *runningJob
	history    *history
	partitions config.Partitions
	// live runs the live rules that have the drafts' ids, and is empty if there are none. They need engines of their own,
	// because the ids are the same and the lists may differ.
	draft, live engines
	summaries   map[string]*summary // by rule id
	firstEvent  time.Time
}

func newSourceRun(job *runningJob, src Source, drafts []engine.Rule) (run *sourceRun, err error) {
	run = &sourceRun{job: job, partitions: src.Partitions, summaries: map[string]*summary{}}
	budget := summaryBytes / len(job.Drafts)
	for _, rule := range drafts {
		run.summaries[rule.ID] = newSummary(budget)
	}
	var live []engine.Rule
	for _, rule := range src.Settings.Rules {
		if s := run.summaries[rule.ID]; s != nil {
			s.comparison = newComparison(max(rule.Version, 1), budget)
			s.livePaused = rule.Paused
			rule.Paused = false
			live = append(live, rule)
		}
	}
	run.draft, err = newEngines(src.Partitions, src.settings(drafts, job.Lists))
	if err == nil && len(live) > 0 {
		run.live, err = newEngines(src.Partitions, src.settings(live, nil))
	}
	return run, err
}

// readAll gives each batch to the drafts and then to the live rules, so that the matches to be paired come close together.
func (run *sourceRun) readAll(ctx context.Context) error {
	err := run.history.read(ctx, func(messages []engine.Message) error {
		for i := 0; run.firstEvent.IsZero() && i < len(messages); i++ {
			if at, valid := run.draft[0].TimeOf(messages[i]); valid {
				run.firstEvent = at
			}
		}
		parts := split(run.partitions, messages)
		drafts, draftErr := run.draft.process(parts)
		live, liveErr := run.live.process(parts)
		if err := cmp.Or(draftErr, liveErr); err != nil {
			return err
		}
		if err := run.add(drafts, live); err != nil {
			return err
		}
		return run.job.advance(len(messages))
	})
	if err != nil {
		return err
	}
	return run.add(run.draft.end(), run.live.end())
}

// add sums up the records of the drafts and of the live rules, and passes those of the drafts on to the job.
func (run *sourceRun) add(drafts, live []engine.Record) error {
	for _, r := range drafts {
		var err error
		switch r.Kind {
		case engine.Match:
			run.job.progress.Matches++
			err = run.summaries[r.Name].addMatch(draftSide, r.JSON)
		case engine.Timeout:
			err = run.summaries[r.Name].addTimeout(r.JSON)
		}
		if err == nil && run.job.Record != nil {
			err = run.job.Record(r.JSON)
		}
		if err != nil {
			return err
		}
	}
	for _, r := range live {
		if r.Kind != engine.Match {
			continue
		}
		if err := run.summaries[r.Name].addMatch(liveSide, r.JSON); err != nil {
			return err
		}
	}
	return nil
}

func (run *sourceRun) report(result *model.Backtest) {
	status := run.draft.status()
	result.Sources = append(result.Sources, run.history.describe(status))
	result.Notes = slices.Concat(result.Notes, run.history.notes(), explain.SourceNotes(status))
	if status.Late > 0 {
		result.Notes = append(result.Notes, fmt.Sprintf("Of %d events, %d came late; the source's outOfOrderness decides that.", status.Messages, status.Late))
	}
	liveDropped := map[string]bool{}
	if len(run.live) > 0 {
		for _, s := range run.live.status().Rules {
			liveDropped[s.ID] = s.Dropped > 0
		}
	}
	for _, s := range status.Rules {
		rule := model.RuleBacktest{
			ID: s.ID, Source: run.history.result.Source,
			Events: s.Events, Matches: s.Matches, Timeouts: s.Timeouts, Suppressed: s.Suppressed, Resolved: s.Resolved,
			Funnel: append([]engine.StepStatus{}, run.draft.steps(s.ID)...), Notes: append([]string{}, explain.RuleNotes(status, s)...),
		}
		if s.Events == 0 && status.Messages > status.Invalid {
			rule.Notes = append(rule.Notes, "No event passed the rule's filter.")
		}
		if liveDropped[s.ID] {
			rule.Notes = append(rule.Notes, "A limit on state dropped some of the live rule's, so too many alerts may count as gained.")
		}
		run.summaries[s.ID].report(&rule, run.firstEvent, status.Watermark)
		result.Rules = append(result.Rules, rule)
	}
}
