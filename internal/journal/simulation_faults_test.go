package journal

import (
	"context"
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"testing/synctest"
	"time"

	"github.com/cepd/cepd/engine"
)

// The faults of the simulation, by the names that it logs and counts.
const (
	failedCall        = "failed calls"
	lostReply         = "lost replies"
	lateWrite         = "late writes"
	lateReply         = "late replies"
	kill              = "kills"
	interrupt         = "interrupts"
	takeover          = "takeovers"
	fullDisk          = "full disks"
	fullAccount       = "full accounts"
	damagedCheckpoint = "damaged checkpoints"
	otherUnit         = "records of another unit"
	stoppedFlood      = "floods whose rule is deleted"
)

// faults says how likely each fault is at each chance. Each seed has its own mix, since a fault that strikes all the
// time keeps a run from the states in which others do harm.
type faults struct {
	odds map[string]float64
	// left counts down, so that every run ends.
	left int
}

func newFaults(random *rand.Rand) faults {
	f := faults{odds: map[string]float64{}, left: 5 + random.IntN(40)}
	for _, name := range []string{failedCall, lostReply, lateWrite, lateReply, kill, interrupt, takeover, fullDisk, fullAccount, otherUnit} {
		f.odds[name] = []float64{0, 0.003, 0.01, 0.04}[random.IntN(4)]
	}
	f.odds[fullDisk] *= 8 // these have fewer chances
	f.odds[fullAccount] *= 8
	f.odds[damagedCheckpoint], f.odds[stoppedFlood] = 0.1, 0.8*float64(random.IntN(2))
	return f
}

func (s *simulation) strikes(fault string) bool {
	if s.faults.left == 0 || s.random.Float64() >= s.faults.odds[fault] {
		return false
	}
	s.faults.left--
	s.counts[fault]++
	s.logf("  fault: %s", fault)
	return true
}

// pause sleeps for up to most. It may run beside other goroutines, so it cannot draw from the simulation's generator.
func (s *simulation) pause(what string, most time.Duration) {
	hash := fnv.New64a()
	fmt.Fprint(hash, what, time.Since(s.began))
	s.sleep(1 + time.Duration(rand.New(rand.NewPCG(s.seed, hash.Sum64())).Int64N(int64(most))))
}

// sleep returns once all other goroutines have come to rest, in a way that the race detector knows of.
func (s *simulation) sleep(d time.Duration) {
	time.Sleep(d)
	s.waking <- struct{}{}
	synctest.Wait()
	<-s.waking
}

// after has f happen later, whatever becomes of the process that caused it.
func (s *simulation) after(most time.Duration, f func()) {
	delay := time.Duration(s.random.Int64N(int64(most >> s.random.IntN(8))))
	s.goroutines.Go(func() {
		s.sleep(1 + delay)
		f()
	})
}

// call is the way to NATS or to a disk.
func (p *process) call(ctx context.Context, what string) error {
	p.pause(fmt.Sprint(what, p.id), 5*time.Millisecond)
	if p.dead || ctx.Err() != nil {
		return errNoReply
	}
	p.logf("process %d: %s", p.id, what)
	if p.newest == p && p.claimed && p.strikes(takeover) {
		p.vacate()
	}
	if p.ends() || p.strikes(failedCall) {
		return errNoReply
	}
	return nil
}

// ends may kill or interrupt the process.
func (p *process) ends() bool {
	switch {
	case p.strikes(kill):
		p.dead = true
	case !p.strikes(interrupt):
		return false
	}
	if p.journal == nil {
		p.cancel()
	} else {
		p.journal.Interrupt()
	}
	return true
}

// disk is the room of a single NATS server, in messages.
type disk struct {
	limited bool
	room    int
	// rest stores what is left of a batch that was cut short at the sequence cut.
	rest func()
	cut  uint64
}

// store is a write as NATS does it: a batch is checked whole, and stored message by message.
func (s *simulation) store(fence uint64, records []Labelled, commit []byte) (uint64, error) {
	if fence != s.output.fence {
		return 0, ErrFenceMoved
	}
	messages := len(records) + min(1, len(commit))
	if !s.disk.limited || messages <= s.disk.room {
		s.disk.room -= messages
		return s.output.write(context.Background(), fence, records, commit)
	}
	if fit := s.disk.room; fit > 0 && !s.output.limits.Atomic {
		s.disk.cut, _ = s.store(fence, records[:fit], nil)                    // they fit, and the fence is right
		s.disk.rest = func() { _, _ = s.store(fence, records[fit:], commit) } // nobody waits for a reply
		s.counts["batches stored in part"]++
		s.logf("  %d of %d records are stored", fit, len(records))
	}
	return 0, errNoReply
}

// fill leaves room for some messages. If the server restarts, it tries once to finish a batch that ends its stream.
func (s *simulation) fill(room int, restarts bool) {
	s.disk.limited, s.disk.room = true, room
	s.after(10*time.Second, func() {
		if s.random.IntN(3) == 0 { // too little is freed
			s.fill(s.random.IntN(4), restarts)
		} else {
			s.disk.limited = false
		}
		rest := s.disk.rest
		s.disk.rest = nil
		if restarts && rest != nil && s.disk.cut == s.output.sequence {
			rest()
		}
	})
}

// faultyOutput is a process's way to the simulation's output.
type faultyOutput struct{ *process }

func (o faultyOutput) String() string { return "simulation" }

// Limits also keeps the writer from its queue until the goroutine that fills that has come to rest.
func (o faultyOutput) Limits() Limits {
	o.pause(fmt.Sprint("limits", o.id), time.Millisecond)
	return o.output.limits
}

func (o faultyOutput) LastCommit(ctx context.Context) ([]byte, uint64, error) {
	if err := o.call(ctx, "read the commit"); err != nil {
		return nil, 0, err
	}
	return o.output.LastCommit(ctx)
}

func (o faultyOutput) Labels(ctx context.Context, first, end uint64, visit func(string)) error {
	if err := o.call(ctx, "read labels"); err != nil {
		_ = o.output.Labels(ctx, first, (first+end)/2, visit) // it fails half way
		return err
	}
	return o.output.Labels(ctx, first, end, visit)
}

func (o faultyOutput) WriteRecord(ctx context.Context, fence uint64, record Labelled) (uint64, error) {
	return o.WriteBatch(ctx, fence, []Labelled{record}, nil)
}

func (o faultyOutput) WriteBatch(ctx context.Context, fence uint64, records []Labelled, commit []byte) (uint64, error) {
	records, large := abridged(records)
	if large && o.floodStopped && o.journal == nil { // so that the replay may give up on the rule
		o.pause(fmt.Sprint("crawl", o.id), 4*callPatience)
	}
	if err := o.call(ctx, fmt.Sprintf("write %d records at fence %d, commit: %t", len(records), fence, commit != nil)); err != nil {
		return 0, err
	}
	if o.strikes(otherUnit) {
		_, _ = o.store(o.output.fence, []Labelled{{engine.Record{JSON: []byte(otherUnit)}, "unit-2 0 1000 1000 0 0"}}, nil) // it may not fit
	}
	for _, fault := range []string{fullDisk, fullAccount} {
		if !o.disk.limited && len(records) > 0 && o.strikes(fault) {
			o.fill(o.random.IntN(len(records)+3), fault == fullDisk)
		}
	}
	if o.strikes(lateWrite) {
		o.after(5*time.Second, func() { _, _ = o.store(fence, records, commit) }) // nobody waits for its reply
		o.ends()
		return 0, errNoReply
	}
	sequence, err := o.store(fence, records, commit)
	if large && o.journal != nil && o.newest == o.process && !o.floodStopped && o.strikes(stoppedFlood) {
		o.floodStopped = true
		o.journal.Interrupt()
		return 0, errNoReply
	}
	if o.ends() || o.strikes(lostReply) {
		return 0, errNoReply
	}
	if o.strikes(lateReply) {
		o.pause(fmt.Sprint("reply", o.id), 3*time.Second)
	}
	return sequence, err
}

// abridged copies records, with a checksum in place of most of each large one.
func abridged(records []Labelled) (copied []Labelled, large bool) {
	const most = 1000
	copied = slices.Clone(records)
	for i, r := range copied {
		if len(r.JSON) > most {
			copied[i].JSON, large = fmt.Appendf(nil, "%s… %x", r.JSON[:most], crc32.ChecksumIEEE(r.JSON)), true
		}
	}
	return copied, large
}

// faultySource rereads a few messages at a time, so that a replay has other batches than the first run had.
type faultySource struct {
	*memoryStream
	process *process
}

func (s faultySource) Reread(ctx context.Context, from, to Cursor, visit func([]engine.Message) error) error {
	for messages := range slices.Chunk(s.messages[from.Position:to.Position], 3+s.process.id%5*10) {
		if err := s.process.call(ctx, "reread"); err != nil {
			return err
		}
		if err := visit(messages); err != nil {
			return err
		}
	}
	return nil
}

// faultyObjects is a process's way to the simulation's object store.
type faultyObjects struct{ *process }

func (o faultyObjects) Put(ctx context.Context, objects map[string]string) error {
	if err := o.call(ctx, "put objects"); err != nil {
		return err
	}
	return o.objects.Put(ctx, objects)
}

func (o faultyObjects) Get(ctx context.Context, hash string) (string, error) {
	if err := o.call(ctx, "get an object"); err != nil {
		return "", err
	}
	return o.objects.Get(ctx, hash)
}

func (o faultyObjects) Hashes(ctx context.Context) ([]string, error) {
	if err := o.call(ctx, "list objects"); err != nil {
		return nil, err
	}
	return o.objects.Hashes(ctx)
}

func (o faultyObjects) Remove(ctx context.Context, hash string) error {
	if err := o.call(ctx, "remove an object"); err != nil {
		return err
	}
	return o.objects.Remove(ctx, hash)
}
