package backtest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	corerule "github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/journal"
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
	// Inputs and Lists replace the live rules and lists of the same names, for the drafts only. Inputs are not reported on.
	Inputs []engine.Rule
	Lists  []*engine.List
	// Since is compared with the time at which the stream stored an event. Zero means the stream's start.
	Since time.Time
	// Progress is called at the start and then a few times a second. Record gets each of the drafts' records, and the
	// late and invalid ones. Either may be nil. If either returns an error, the backtest ends with it.
	Progress func(model.Progress) error
	Record   func(json.RawMessage) error
}

// Backtest runs a job over each of the sources that its drafts read, one after another.
func (r *Runner) Backtest(ctx context.Context, sources []Source, job Job) (model.Backtest, error) {
	turn, err := r.takeTurn(ctx)
	if err != nil {
		return model.Backtest{}, err
	}
	defer turn.end()
	running := &runningJob{Job: job, turn: turn}
	var runs []*sourceRun
	for _, src := range sources {
		drafts := slices.DeleteFunc(slices.Clone(job.Drafts), func(d engine.Rule) bool { return d.Source != src.Settings.Source })
		if len(drafts) == 0 {
			continue
		}
		run, err := newSourceRun(ctx, running, src, drafts)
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
	turn       *turn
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
	// live runs the live versions of the tried rules, and is nil if there are none. They need engines of their own,
	// because the ids are the same and the lists may differ.
	draft, live *engines
	// tried are the drafts and the live rules that read them. Each has a summary, by its id.
	tried      map[string]triedRule
	summaries  map[string]*summary
	firstEvent time.Time
	// caveats are about the entries of lists.
	caveats []string
}

func newSourceRun(ctx context.Context, job *runningJob, src Source, drafts []engine.Rule) (run *sourceRun, err error) {
	proposed := replaceRules(src.Settings.Rules, slices.Concat(job.Inputs, drafts), src.Settings.Source)
	run = &sourceRun{job: job, partitions: src.Partitions, tried: rulesToTry(drafts, proposed), summaries: map[string]*summary{}}
	ids := slices.Sorted(maps.Keys(run.tried))
	budget := summaryBytes / (len(job.Drafts) + len(ids) - len(drafts))
	for _, id := range ids {
		run.summaries[id] = newSummary(budget)
	}
	for _, rule := range src.Settings.Rules {
		if s := run.summaries[rule.ID]; s != nil {
			s.comparison, s.livePaused = newComparison(max(rule.Version, 1), budget), rule.Paused
			s.comparison.readsRecords = len(corerule.FromOf(rule)) > 0
		}
	}
	draft, live := src.settings(rulesToRun(ids, proposed), job.Lists), src.settings(rulesToRun(ids, src.Settings.Rules), nil)
	run.caveats = entryCaveats(draft)
	needsMore := draft
	if journal.Lookback(live, ids) > journal.Lookback(draft, ids) {
		needsMore = live
	}
	run.history, err = job.turn.openHistory(ctx, src, job.Since, needsMore, ids, 0)
	if err == nil {
		run.draft, err = job.turn.newEngines(run.history, src.Partitions, draft, run.addDrafts)
	}
	if err == nil && len(live.Rules) > 0 {
		run.live, err = job.turn.newEngines(run.history, src.Partitions, live, run.addLive)
	}
	return run, err
}

func (run *sourceRun) readAll(ctx context.Context) error {
	err := run.history.read(ctx, func(messages []engine.Message, early bool) error {
		for i := 0; !early && run.firstEvent.IsZero() && i < len(messages); i++ {
			if at, valid := (*engine.Engine)(run.draft.parts[0]).TimeOf(messages[i]); valid {
				run.firstEvent = at
			}
		}
		parts := split(run.partitions, messages)
		if err := run.onBothSides(func(side *engines) error { return side.process(ctx, parts, early) }); err != nil {
			return err
		}
		if run.draft.stopped != nil {
			return io.EOF
		}
		return run.job.advance(len(messages))
	})
	if err != nil {
		return err
	}
	return run.onBothSides(func(side *engines) error { return side.end(ctx) })
}

// onBothSides has the drafts and then the live rules do the same, so that the matches to be paired come close together.
// If the live rules run out of memory, the drafts go on alone: they may be the cure.
func (run *sourceRun) onBothSides(do func(*engines) error) error {
	if err := do(run.draft); err != nil || run.live == nil {
		return err
	}
	if run.draft.stopped == nil {
		if err := do(run.live); err != nil {
			return err
		}
	}
	for _, s := range run.summaries {
		if s.comparison != nil {
			s.comparison.endRound(run.draft.stopped == nil && run.live.stopped == nil)
		}
	}
	return nil
}

// addDrafts sums up records of the drafts, and passes them on to the job.
func (run *sourceRun) addDrafts(records []engine.Record) error {
	for _, r := range records {
		if r.Kind == engine.Match {
			run.job.progress.Matches++
		}
		err := run.add(draftSide, r)
		if err == nil && run.job.Record != nil && run.wouldPublish(r) {
			err = run.job.Record(r.JSON)
		}
		if err != nil {
			return err
		}
	}
	return run.job.advance(0)
}

func (run *sourceRun) wouldPublish(r engine.Record) bool {
	return !run.tried[r.Name].NoReport || !slices.Contains([]engine.Kind{engine.Match, engine.Timeout, engine.Reminder, engine.Resolved}, r.Kind)
}

func (run *sourceRun) addLive(records []engine.Record) error {
	for _, r := range records {
		if err := run.add(liveSide, r); err != nil {
			return err
		}
	}
	return nil
}

func (run *sourceRun) add(side int, r engine.Record) error {
	run.job.turn.pacer.Rest()
	switch s := run.summaries[r.Name]; {
	case s == nil: // a record about the source
	case r.Kind == engine.Match:
		return s.addMatch(side, r.JSON)
	case r.Kind == engine.Overflow:
		return s.losses[side].addOverflow(r.JSON)
	case r.Kind == engine.Timeout && side == draftSide:
		return s.addTimeout(r.JSON)
	case r.Kind == engine.Resolved && side == draftSide:
		s.resolved++
	case r.Kind == engine.Reminder && side == draftSide:
		s.reminders++
	}
	return nil
}

func (run *sourceRun) report(result *model.Backtest) {
	status, before := run.draft.status()
	read := run.history.describe(status, before)
	result.Sources, result.Caveats = append(result.Sources, read), slices.Concat(result.Caveats, run.history.caveats(), run.caveats)
	if stopped := run.draft.stopped; stopped != nil {
		result.Notes = append(result.Notes, fmt.Sprintf("The backtest of the source %s stopped early: %v. %s", run.history.result.Source, stopped, explain.MemoryAdvice))
	}
	result.Notes = slices.Concat(result.Notes, run.history.notes(), explain.SourceNotes(status), lateNotes(read))
	liveNotes := run.liveNotes()
	for _, s := range status.Rules {
		summary, tried := run.summaries[s.ID], run.tried[s.ID]
		if summary == nil {
			result.Notes = append(result.Notes, explain.InputNotes(status, s)...)
			continue
		}
		rule := model.RuleBacktest{
			ID: s.ID, Feature: tried.Feature != nil, Reads: tried.reads, Source: run.history.result.Source, Events: s.Events, Suppressed: s.Suppressed,
			Funnel: append([]engine.StepStatus{}, run.draft.steps(s.ID)...), Notes: append([]string{}, run.draftNotes(status, s)...),
		}
		rule.Notes = append(rule.Notes, liveNotes[s.ID]...)
		summary.report(&rule, run.firstEvent, status.Watermark)
		result.Rules = append(result.Rules, rule)
	}
}

func (run *sourceRun) draftNotes(status engine.Status, s engine.RuleStatus) (notes []string) {
	if run.draft.stopped != nil {
		notes = append(notes, "The backtest stopped at its memory limit, so these figures "+completeUpTo(run.draft.complete))
	}
	losses := &run.summaries[s.ID].losses[draftSide]
	run.draft.addUnreported(s.ID, losses)
	notes = slices.Concat(notes, explain.RuleNotes(status, s), losses.notes())
	// Once stopped, the engines have counted overflows whose records never came, and whose kind is unknown.
	if dropped := s.Dropped - losses.dropped(); dropped > 0 {
		notes = append(notes, explain.DroppedNote(dropped, run.draft.stopped != nil))
	}
	tried := run.tried[s.ID]
	switch {
	case s.Events > 0 || status.Messages == status.Invalid || run.history.result.From.IsZero():
	case len(corerule.FromOf(tried.Rule)) > 0:
		notes = append(notes, "The rules that it reads made no record that passed its filter.")
	default:
		notes = append(notes, "No event passed the rule's filter.")
	}
	if tried.NoReport {
		notes = append(notes, "The rule has report: false, so these records would go only to the rules that read it.")
	}
	return notes
}

// liveNotes says, by rule id, what makes the comparison with the live rule inexact.
func (run *sourceRun) liveNotes() map[string][]string {
	if run.live == nil {
		return nil
	}
	notes := map[string][]string{}
	status, _ := run.live.status()
	for _, s := range status.Rules {
		if run.summaries[s.ID] == nil {
			continue
		}
		losses := &run.summaries[s.ID].losses
		run.live.addUnreported(s.ID, &losses[liveSide])
		if stopped := run.live.stopped; stopped != nil {
			notes[s.ID] = append(notes[s.ID], fmt.Sprintf("The live rules stopped early: %v. So their figures and the comparison %s",
				stopped, completeUpTo(run.live.complete)))
		}
		if s.Dropped > losses[liveSide].timeouts {
			notes[s.ID] = append(notes[s.ID], "A limit dropped some of the live rule's state or matches, so too many alerts may count as gained.")
		}
		if losses[draftSide].truncated+losses[liveSide].truncated > 0 {
			notes[s.ID] = append(notes[s.ID], "An alert that limits.burstBytes truncated for only one of the two rules may count as both gained and lost.")
		}
	}
	return notes
}

func completeUpTo(t time.Time) string {
	if t.IsZero() {
		return "are incomplete."
	}
	return "are complete only up to the event time " + t.UTC().Format(time.RFC3339Nano) + "."
}
