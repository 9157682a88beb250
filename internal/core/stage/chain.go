package stage

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/operator"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/prefetch"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/trace"
)

// Chain runs the features and the rules that read other rules. Any key of theirs can depend on any other, so it takes
// one moment at a time, which is an event or a deadline, and finishes all that follows from it before the next.
// It follows the first stage, whose results it reads, and puts its own among them.
type Chain struct {
	// Events are the source's, in order. They are taken by the next run.
	Events []operator.Task
	// Records counts the records that have become events.
	Records uint64

	progress    *record.Progress
	interrupted *atomic.Bool
	plan        *plan.Plan
	stages      []*Stage // all, so that a class's Stage is an index
	timed       []*Stage // those whose deadlines make results, which a feature's do only in its explanation
	router      *plan.Router
	features    *operator.FeatureReader
	encoder     *record.Encoder
	scanner     *event.Scanner
	traced      *Rule // nil unless a rule of the chain is being explained
	tracer      *operator.Tracer

	taken     int              // how many of Events have been
	fromFirst []*record.Result // the first stage's results that are to be read, by instant
	now       int64            // the time of the latest moment
	output    output
	// toRead are the results of this moment that have yet to be read, and made those that a stage has just made.
	toRead, made []*record.Result
	ahead        []operator.Task // for prefetching
}

func (c *Chain) setPlan(p *plan.Plan, stages []*Stage, ruleOf func(id string) *Rule) {
	const anyDepth = 10_000 // a record is deeper than its events
	c.plan, c.stages, c.timed = p, stages, stages[min(plan.ReaderStage, len(stages)):]
	c.features = operator.NewFeatureReader(p, func(id string) operator.Shard { return ruleOf(id).shardOf("") })
	c.router, c.encoder, c.scanner = p.NewRouter(&c.features.Features), record.NewEncoder(p), event.NewScanner(p.Fields, anyDepth)
	for _, s := range stages[plan.FeatureStage:] {
		s.workers[0].SetFeatures(&c.features.Features)
		for _, r := range s.Rules {
			if !r.Rule.Paused {
				operator.SetInputs(r.shardOf(""), func(id string) *record.Alerts { return ruleOf(id).Alerts })
			}
		}
	}
	c.Resume()
}

// Resume tells the chain that all deadlines up to the frontier have been passed, as they have after a restore.
func (c *Chain) Resume() { c.now = c.progress.Frontier }

// run takes the first stage's results, and all moments before that stage's horizon. It returns false if publish has.
func (c *Chain) run(first []*record.Result, horizon record.Horizon, ended bool, publish func([]*record.Result) bool) bool {
	c.output.begin(first, publish)
	c.queueToRead(first)
	c.takeMoments(record.Horizon{Cause: horizon.Cause, Time: horizon.Time})
	if horizon == record.End {
		c.finish(ended)
	}
	return c.output.end()
}

func (c *Chain) queueToRead(first []*record.Result) {
	before := len(c.fromFirst)
	for _, r := range first {
		if c.isRead(r) {
			c.fromFirst = append(c.fromFirst, new(*r))
		}
	}
	if len(c.fromFirst) > before { // the results of one time are published by rule, but each is read after its own event
		slices.SortStableFunc(c.fromFirst, func(a, b *record.Result) int { return a.Compare(b.Instant) })
	}
}

func (c *Chain) isRead(r *record.Result) bool {
	feed, _ := r.Feed()
	return feed.Rule != "" && c.plan.IsRead(feed)
}

// takeMoments takes those before a horizon, up to the frontier.
func (c *Chain) takeMoments(horizon record.Horizon) {
	for !c.interrupted.Load() && !c.output.failed {
		next := c.nextInput()
		if due := c.due(); due <= min(next.Time, c.progress.Frontier) {
			next = c.progress.At(max(due, c.now), record.AtDeadline)
		}
		switch {
		case next.Time == nanos.Never || !next.Horizon().Before(horizon):
			return
		case next.Phase <= record.AtDeadline:
			c.passDeadline(max(next.Time, c.now))
		default:
			c.takeEvent(next)
		}
	}
}

// nextInput returns the instant of the next event or result that is to be read. Its time is Never if there is none.
func (c *Chain) nextInput() record.Instant {
	next := record.Instant{Cause: record.End.Cause, Time: nanos.Never, Phase: record.AtEvent}
	if c.taken < len(c.Events) {
		next = c.Events[c.taken].Instant()
	}
	if len(c.fromFirst) > 0 && c.fromFirst[0].Time != nanos.Never && c.fromFirst[0].Compare(next) < 0 {
		next = c.fromFirst[0].Instant
	}
	return next
}

// due returns a time before which no stage has anything to report.
func (c *Chain) due() int64 {
	due := c.stages[plan.FeatureStage].Reporter.Due()
	for _, s := range c.timed {
		w := s.workers[0]
		if w.HasResults() { // of an edit or an eviction
			return nanos.Dawn
		}
		due = min(due, w.Due(), s.Reporter.Due())
	}
	return due
}

// takeEvent offers the source's event of an instant, if the chain has one, and then the records that it has caused.
func (c *Chain) takeEvent(at record.Instant) {
	c.now = at.Time
	for ; len(c.fromFirst) > 0 && c.fromFirst[0].Instant == at; c.fromFirst = c.fromFirst[1:] {
		c.toRead = append(c.toRead, c.fromFirst[0])
	}
	if c.taken < len(c.Events) && c.Events[c.taken].Instant() == at {
		if c.taken%prefetchedEvents == 0 {
			c.prefetch(c.Events[c.taken:min(len(c.Events), c.taken+prefetchedEvents)])
		}
		t := &c.Events[c.taken]
		c.taken++
		c.features.SetEvent(&t.Event, t.Time)
		routes := c.router.InChain(t.Routed)
		if c.traced != nil && len(c.traced.Rule.From) == 0 && !t.Late {
			c.traceIfFiltered(t, routes)
		}
		c.offer(t, routes)
	}
	c.readAll(at.Time)
}

// passDeadline passes a time in one stage after another. The result of a window that ends then counts as just before
// it, so later stages read that before they pass the time themselves. They read all other results afterwards.
func (c *Chain) passDeadline(time int64) {
	justBefore := max(c.now, max(time, nanos.Dawn+1)-1)
	c.now = time
	for ; len(c.fromFirst) > 0 && c.fromFirst[0].Time <= time && c.fromFirst[0].Phase <= record.AtDeadline; c.fromFirst = c.fromFirst[1:] {
		c.toRead = append(c.toRead, c.fromFirst[0])
	}
	later := c.readWindows(nil, justBefore)
	c.report(c.stages[plan.FeatureStage], time)
	for _, s := range c.timed {
		s.workers[0].PassDeadlines(time)
		c.report(s, time)
		later = c.readWindows(later, justBefore)
	}
	c.toRead = append(c.toRead, later...)
	c.readAll(time)
}

// readWindows reads those of c.toRead that close a window, and moves the others to the end of later.
func (c *Chain) readWindows(later []*record.Result, time int64) []*record.Result {
	c.toRead = slices.DeleteFunc(c.toRead, func(r *record.Result) bool {
		if !r.ClosesWindow() {
			later = append(later, r)
		}
		return !r.ClosesWindow()
	})
	c.readAll(time)
	return later
}

// readAll offers each of c.toRead at a time, and then the results that those cause.
func (c *Chain) readAll(time int64) {
	for i := 0; i < len(c.toRead) && !c.interrupted.Load(); i++ {
		c.read(c.toRead[i], time)
	}
	clear(c.toRead)
	c.toRead = c.toRead[:0]
}

// read offers a result's record as an event.
func (c *Chain) read(r *record.Result, time int64) {
	json, id := c.encoder.Reveal(r)
	scanned, err := c.scanner.Scan(json)
	if err != nil { // it is too deep or too large
		r.Rule.Alerts.Counters.FailAt(err, nil, time)
		return
	}
	c.Records++
	// The ids of its readers' records are made from the position, and so follow from the id of this one.
	scanned.Time, scanned.Arrival, scanned.Position = time, c.plan.ArrivalOfRecord(c.Records), id|event.FirstRecord
	t := &operator.Task{Routed: &plan.Routed{Event: *scanned.Clone()}, Cause: r.Cause, Time: time}
	c.features.SetEvent(&t.Event, time)
	feed, shadow := r.Feed()
	routes := c.router.OfRecord(&t.Event, feed, shadow)
	if c.traced != nil && slices.Contains(c.traced.Rule.Feeds, feed) && (!shadow || c.traced.Rule.Shadow) {
		c.traceIfFiltered(t, routes)
	}
	c.offer(t, routes)
}

// offer offers an event along its routes, and reports the results.
func (c *Chain) offer(t *operator.Task, routes []plan.Route) {
	for i := range routes {
		if class := c.plan.Classes[routes[i].Class]; !t.Late || class.TakesLate {
			c.stages[class.Stage].workers[0].Offer(t, &routes[i])
		}
	}
	for _, s := range c.stages[plan.FeatureStage:] {
		if s.workers[0].HasResults() {
			c.report(s, t.Time)
		}
	}
}

// report has a stage that has come as far as a time decide on its results, and publishes those that are left.
func (c *Chain) report(s *Stage, time int64) {
	if !s.workers[0].HasResults() && s.Reporter.Due() > time {
		return
	}
	s.workers[0].Flush(s.Reporter)
	c.made = s.Reporter.Take(c.made[:0], time)
	for _, r := range c.made {
		c.output.add(r, c.now)
		if c.isRead(r) {
			c.toRead = append(c.toRead, r)
		}
	}
	clear(c.made)
}

func (c *Chain) traceIfFiltered(t *operator.Task, routes []plan.Route) {
	if c.traced.IsRouted(routes) {
		return
	}
	if result, ok := c.tracer.NotOffered(trace.Filtered, t.Cause, t.Time, &t.Event); ok {
		c.output.add(&result, c.now)
	}
}

const prefetchedEvents = 32

// prefetch has each stage read the state that the next events will need into the cache.
func (c *Chain) prefetch(events []operator.Task) {
	for i := range events {
		prefetch.Value(events[i].Routed)
	}
	for i := range events {
		prefetch.Slice(events[i].Routes)
	}
	for index := plan.FeatureStage; index < len(c.stages); index++ {
		c.ahead = c.ahead[:0]
		for _, t := range events {
			for i := range t.Routes {
				if c.plan.Classes[t.Routes[i].Class].Stage == index {
					t.Route = int32(i)
					c.ahead = append(c.ahead, t)
				}
			}
		}
		c.stages[index].workers[0].Prefetch(c.ahead)
	}
	clear(c.ahead)
}

// finish ends a run, once all its moments have been taken.
func (c *Chain) finish(ended bool) {
	c.stages[plan.FeatureStage].workers[0].PassDeadlines(c.progress.Frontier)
	if ended {
		c.endInput()
	}
	for _, s := range c.stages[plan.FeatureStage:] {
		s.workers[0].Flush(s.Reporter) // for its growth
		s.workers[0].EndBatch()
		s.Reporter.Forget()
	}
	count(c.stages, c.router.TakeCounters())
	c.plan.NoteSeen(c.scanner)
	clear(c.Events)
	c.Events, c.taken, c.fromFirst, c.now = c.Events[:0], 0, nil, c.progress.Frontier
}

// endInput ends the state that has no deadline, in one stage after another.
func (c *Chain) endInput() {
	c.output.afterFirst()
	c.readReleased(c.fromFirst)
	for _, s := range c.timed {
		s.workers[0].End()
		c.report(s, c.progress.Frontier)
		c.readReleased(c.toRead)
	}
}

// readReleased reads results that the end of the input has released. That has no time, so each is offered at its own,
// and the deadlines that follow from it are passed.
func (c *Chain) readReleased(released []*record.Result) {
	released, c.toRead, c.fromFirst, c.now = slices.Clone(released), nil, nil, nanos.Dawn
	slices.SortStableFunc(released, func(a, b *record.Result) int { return cmp.Compare(a.OwnTime(), b.OwnTime()) })
	for _, r := range released {
		time := min(r.OwnTime(), c.progress.Frontier)
		c.takeMoments(record.Horizon{Time: time + 1})
		c.now = time
		c.toRead = append(c.toRead, r)
		c.readAll(time)
	}
	c.takeMoments(record.End)
	c.stages[plan.FeatureStage].workers[0].PassDeadlines(c.progress.Frontier)
}
