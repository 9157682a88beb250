package journal

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/plan"
)

// The simulation runs a random script twice, undisturbed and under random faults, and wants the same records.
// This file has the script, the processes and the verdict; simulation_faults_test.go has what they run on.
//
// A seed fixes a run. Each call of an interface first sleeps on the fake clock, for a time that depends only on the
// seed and the clock, so goroutines reach anything shared one at a time and always in the same order.

var (
	seeds     = flag.Int("seeds", 300, "how many seeds the simulation runs")
	firstSeed = flag.Uint64("seed", 1, "the simulation's first seed")
)

// seedCount is lower with -short, which the slow run under the race detector has.
func seedCount() uint64 {
	if testing.Short() {
		return max(1, uint64(*seeds)/5)
	}
	return uint64(*seeds)
}

func TestSimulation(t *testing.T) {
	struck := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+seedCount() && !t.Failed(); seed++ {
		calm, s := simulate(t, seed, false), simulate(t, seed, true)
		if err := errors.Join(calm.err, s.err, s.compare(calm.output.texts())); err != nil {
			t.Errorf("%s\n%v\nTo run it again: go test ./internal/journal -run TestSimulation -seed %d -seeds 1", strings.Join(s.log, "\n"), err, seed)
		}
		for what, n := range s.counts {
			struck[what] += n
		}
	}
	t.Log(struck)
}

func TestASeedFixesTheSimulation(t *testing.T) {
	for seed := range uint64(24) {
		if first, second := simulate(t, seed, true), simulate(t, seed, true); !slices.Equal(first.log, second.log) {
			t.Errorf("seed %d gave\n%s\nand then\n%s", seed, strings.Join(first.log, "\n"), strings.Join(second.log, "\n"))
		}
	}
}

const (
	floodRule = "flood"
	// floodProbe is the amount that starts an attempt of floodRule.
	floodProbe = -5
)

// script is what the producers and the operator do.
type script struct {
	stream *memoryStream
	// edits and then silences follow the message at a position. The edit at 0 is the first settings.
	edits    map[uint64]engine.Config
	silences map[uint64][]time.Duration
	// listEntries, unless it is nil, has those that are in force after each position.
	listEntries []cond.Entries
}

// floodSettings has rules on both sides of floodRule, so that a flood's entry holds their records too.
func floodSettings(least int) engine.Config {
	flood := pairRule(floodRule, 1000)
	flood.Pattern.Elements[0].Where = fmt.Sprint("amount == ", floodProbe)
	settings := settingsOf(pairRule("early", least), flood, pairRule("late", least+20))
	settings.Time.Idle, settings.Limits.BurstBytes = time.Second, 1<<30
	return settings
}

// holdingEvents makes each event wait in the buffer for a message, a silence or an edit that releases it.
func holdingEvents(settings engine.Config) engine.Config {
	settings.Time.Mode, settings.Time.Field, settings.Time.OutOfOrderness = engine.EventTime, "ts", time.Second
	return settings
}

func randomSettings(random *rand.Rand) engine.Config {
	settings := holdingEvents(floodSettings(10 * random.IntN(8)))
	settings.Time.OutOfOrderness *= time.Duration(random.IntN(2))
	return settings
}

var padding = strings.Repeat("x", 256<<10)

// publishFlood stores events whose last one completes so many matches of 256 KiB.
func (s *memoryStream) publishFlood(matches int) {
	s.publish("f", 0)
	first := s.messages[len(s.messages)-1]
	add := func(amount int, padding string) {
		data := fmt.Appendf(nil, `{"key":"f","amount":%d,"ts":%d,"padding":%q}`, amount, first.Stamp.UnixMilli(), padding)
		s.add(engine.Message{Data: data, Position: uint64(len(s.messages) + 1), Stamp: first.Stamp})
	}
	for range matches {
		add(floodProbe, "")
	}
	add(1000, padding)
}

func newScript(random *rand.Rand, floods bool) script {
	s := script{
		stream: &memoryStream{created: time.Now().UTC()},
		edits:  map[uint64]engine.Config{0: randomSettings(random)}, silences: map[uint64][]time.Duration{},
	}
	length := 20 + random.IntN(60)
	floodAt := random.IntN(length)
	for i := range length {
		switch {
		case floods && i == floodAt:
			s.stream.publishFlood(35 + random.IntN(55))
		case random.IntN(15) == 0:
			s.stream.publish("junk", 0)
			s.stream.messages[len(s.stream.messages)-1].Data = []byte("{")
		default:
			s.stream.publish(fmt.Sprint(random.IntN(3)), max(0, random.IntN(200)-100))
		}
		position := uint64(len(s.stream.messages))
		// A flood is released by the next message, by an edit or by a silence.
		flooded := floods && i == floodAt
		if random.IntN(12) == 0 || flooded && random.IntN(3) == 0 {
			settings := randomSettings(random)
			settings.Rules[0].Paused = random.IntN(4) == 0
			settings.Rules = settings.Rules[:min(3, 2+random.IntN(4))]
			s.edits[position] = settings
		}
		silent := random.IntN(8) == 0 || flooded && random.IntN(2) == 0
		for total := time.Duration(0); silent; silent = random.IntN(3) > 0 {
			total += time.Duration(2+random.IntN(30)) * time.Second << random.IntN(7)
			s.silences[position] = append(s.silences[position], total)
		}
	}
	end := uint64(len(s.stream.messages))
	s.silences[end] = append(s.silences[end], 1000*time.Hour)
	return s
}

// simulation is one run of a script, and all that outlasts its processes.
type simulation struct {
	script
	seed   uint64
	began  time.Time
	random *rand.Rand
	faults faults

	output  memoryOutput
	disk    disk
	objects memoryObjects
	// checkpoints are the two newest, oldest first. Only newest, the process that loaded them last, can save another.
	checkpoints []savedCheckpoint
	newest      *process
	// floodStopped says that the operator has deleted floodRule, which the script does not.
	floodStopped bool

	// waking lets one goroutine at a time call synctest.Wait.
	waking chan struct{}
	// vacant yields when a process is to be started.
	vacant     chan struct{}
	goroutines sync.WaitGroup
	finished   bool

	log    []string
	counts map[string]int
	err    error
}

type savedCheckpoint struct {
	Snapshot
	images  []engine.Image
	history string
}

// simulate starts processes until one has come to the end of the script.
func simulate(t *testing.T, seed uint64, disturbed bool) (s *simulation) {
	defer func() {
		if p := recover(); p != nil { // synctest reports a deadlock this way
			t.Fatalf("seed %d: %v", seed, p)
		}
	}()
	synctest.Test(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(seed, 0))
		s = &simulation{
			script: newScript(random, seed%10 == 0), seed: seed, began: time.Now(), random: random,
			objects: memoryObjects{}, waking: make(chan struct{}, 1), vacant: make(chan struct{}, 1), counts: map[string]int{},
		}
		if seed%4 == 1 {
			s.addListEntries(rand.New(rand.NewPCG(seed, 1)))
		}
		s.output.limits = Limits{
			BatchRecords: 2 + random.IntN(30), BatchBytes: 8 << 20, CommitBytes: 1 << 20, Unbatched: random.IntN(6), Atomic: random.IntN(5) == 0,
		}
		if disturbed {
			s.faults = newFaults(random)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer s.goroutines.Wait()
		defer cancel()
		for !s.finished && s.err == nil {
			s.launch(ctx)
			select {
			case <-s.vacant:
			case <-ctx.Done():
				s.fail(errors.New("the script was not finished in an hour"))
			}
			s.pause("launch", 50*time.Millisecond<<(seed%6))
		}
		time.Sleep(time.Minute) // for writes that are still on their way
	})
	return s
}

func (s *simulation) logf(format string, args ...any) {
	s.log = append(s.log, fmt.Sprintf("%12s ", time.Since(s.began))+fmt.Sprintf(format, args...))
}

func (s *simulation) fail(err error) { s.err = errors.Join(s.err, err) }

// settingsAt returns the settings that are to be in force after a position.
func (s *simulation) settingsAt(position uint64) engine.Config {
	for s.edits[position].Rules == nil {
		position--
	}
	settings := s.edits[position]
	settings.Rules = slices.DeleteFunc(slices.Clone(settings.Rules), func(r engine.Rule) bool { return s.floodStopped && r.ID == floodRule })
	return settings
}

// compare wants the records of the undisturbed run. If floodRule was deleted its records end early, and only a gap
// excuses any that are missing before that.
func (s *simulation) compare(want []string) error {
	got := s.output.texts()
	remove := func(records *[]string, text string) (removed []string) {
		*records = slices.DeleteFunc(*records, func(r string) bool {
			if strings.Contains(r, text) {
				removed = append(removed, r)
			}
			return strings.Contains(r, text)
		})
		return removed
	}
	remove(&got, otherUnit)
	if s.floodStopped {
		gaps := remove(&got, "the replay was slow")
		s.counts["gaps for a rule left out"] += len(gaps)
		const field = `"rule":"` + floodRule + `"`
		gotFlood, wantFlood := remove(&got, field), remove(&want, field)
		if len(gaps) > 0 {
			wantFlood = slices.DeleteFunc(wantFlood, func(r string) bool { return !slices.Contains(gotFlood, r) })
		}
		got, want = append(got, gotFlood...), append(want, wantFlood[:min(len(gotFlood), len(wantFlood))]...)
	}
	s.counts["records"] += len(got)
	if slices.Equal(got, want) {
		return nil
	}
	same := 0
	for same < min(len(got), len(want)) && got[same] == want[same] {
		same++
	}
	return fmt.Errorf("got %d records, want %d; after %d equal ones got\n%s\nwant\n%s",
		len(got), len(want), same, append(got, "none")[same], append(want, "none")[same])
}

// process is one life of the unit, as package unit would run it.
type process struct {
	*simulation
	id int
	// cancel ends the process's context.
	cancel context.CancelFunc
	// journal is nil until the process has recovered.
	journal *Journal
	history string
	// images lead up to the engine's last snapshot, unless that was not saved.
	images []engine.Image
	// checkpointing is full while a checkpoint is under way.
	checkpointing chan struct{}
	claimed, dead bool
}

func (s *simulation) launch(ctx context.Context) {
	if s.finished {
		return
	}
	s.counts["starts"]++
	ctx, cancel := context.WithCancel(ctx)
	p := &process{simulation: s, id: s.counts["starts"], cancel: cancel, checkpointing: make(chan struct{}, 1)}
	s.newest = p
	s.goroutines.Go(func() {
		err := p.run(ctx)
		cancel()
		p.pause(fmt.Sprint("exit ", p.id), time.Millisecond)
		if p.journal != nil {
			p.journal.Close()
		}
		p.exit(err)
	})
}

func (p *process) exit(err error) {
	p.logf("process %d ends", p.id)
	p.dead = true
	switch {
	case p.journal == nil:
		p.counts["failed starts"]++
	case len(p.journal.Losses()) > 0:
		p.fail(errors.New("the writer reported a loss, but the output has lost nothing"))
	}
	if p.newest != p {
		return
	}
	if err != nil && !slices.ContainsFunc([]error{errNoReply, ErrInterrupted, context.Canceled}, func(e error) bool { return errors.Is(err, e) }) {
		p.fail(err)
	}
	p.finished = err == nil
	p.vacate()
}

// vacate has another process started.
func (p *process) vacate() {
	p.newest = nil
	p.vacant <- struct{}{}
}

func (p *process) run(ctx context.Context) error {
	if err := p.recover(ctx); err != nil {
		return err
	}
	j, end := p.journal, uint64(len(p.stream.messages))
	for {
		p.pause(fmt.Sprint("read ", p.id), 20*time.Millisecond<<(p.seed%7))
		if p.dead {
			return errNoReply
		}
		at := j.Machine().Mark
		next := at.Position + 1
		for most := next + p.random.Uint64N(2<<p.random.IntN(6)); next < min(most, end) && p.edits[next].Rules == nil && p.silences[next] == nil &&
			p.listEntriesAt(next) == p.listEntriesAt(at.Position); {
			next++
		}
		if p.random.IntN(4) == 0 {
			p.checkpointInBackground(ctx)
		}
		if p.listEntries != nil {
			if err := j.SetListEntries(ctx, p.listEntries[at.Position]); err != nil {
				return err
			}
			p.pause(fmt.Sprint("entries ", p.id), time.Millisecond) // or Reconfigure would race with a checkpoint's Forget for their lock
		}
		err := j.Reconfigure(ctx, p.settingsAt(at.Position))
		for _, total := range p.silences[at.Position] {
			if err == nil && total > at.Silence {
				err = j.Apply(ctx, Arrival{Silence: total})
			}
		}
		if err != nil {
			return err
		}
		if at.Position == end {
			return j.Commit(ctx)
		}
		if err := j.Apply(ctx, Arrival{Messages: p.stream.messages[at.Position:next]}); err != nil {
			return err
		}
	}
}

func (p *process) recover(ctx context.Context) error {
	o := Options{
		Name: "unit", Unit: UnitSettings{Source: "events", Workers: 1}, Settings: p.settingsAt(0), FirstCursor: p.stream.Start, Log: quiet,
		Source: faultySource{p.stream, p}, Output: faultyOutput{p}, Objects: faultyObjects{p},
		OnEngine: func(*engine.Engine) { p.claimed = true },
	}
	if len(p.checkpoints) == 2 && p.strikes(damagedCheckpoint) {
		p.checkpoints = p.checkpoints[:1]
	}
	if len(p.checkpoints) > 0 {
		c := p.checkpoints[len(p.checkpoints)-1]
		m, err := RestoreMachine(o.Unit, c.Generation, c.Mark, func(config engine.Config) (*engine.Engine, error) {
			return engine.Restore(plan.WithEntries(config, c.Entries), c.images...)
		})
		if err != nil {
			return err
		}
		o.Checkpoint = &Checkpoint{Machine: m, History: c.history, Source: o.Source}
	}
	p.logf("process %d starts", p.id)
	j, found, err := Recover(ctx, o)
	if err != nil {
		return err
	}
	p.journal, p.history = j, found.History
	if found.Reproducible {
		return nil
	}
	return p.save(ctx, j.Snapshot(true))
}

// checkpointInBackground takes a snapshot and saves it while the process goes on, unless one is being saved.
func (p *process) checkpointInBackground(ctx context.Context) {
	if len(p.checkpointing) > 0 {
		return
	}
	p.checkpointing <- struct{}{}
	s := p.journal.Snapshot(p.images == nil || p.random.IntN(3) == 0)
	p.goroutines.Go(func() {
		_ = p.save(ctx, s) // a unit goes on after a failed checkpoint
		p.pause(fmt.Sprint("saved ", p.id), time.Millisecond)
		<-p.checkpointing
	})
}

func (p *process) save(ctx context.Context, s Snapshot) error {
	images := []engine.Image{s.Image}
	if !s.Image.Whole {
		images = slices.Concat(p.images, images)
	}
	p.images = nil
	p.pause(fmt.Sprint("encode ", p.id), 30*time.Millisecond)
	if err := p.journal.Commit(ctx); err != nil {
		return err
	}
	if err := p.call(ctx, "save a checkpoint"); err != nil || p.newest != p {
		return errNoReply
	}
	p.images = images
	p.checkpoints = append(p.checkpoints[max(0, len(p.checkpoints)-1):], savedCheckpoint{Snapshot: s, images: images, history: p.history})
	p.counts["checkpoints"]++
	return p.journal.Forget(ctx, p.checkpoints[0].Mark)
}
