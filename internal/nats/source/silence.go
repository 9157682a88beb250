package source

import (
	"context"
	"fmt"
	"time"

	"github.com/cepd/cepd/internal/nats/connection"
)

const (
	// probeInterval is how often NATS is asked whether a quiet consumer is caught up.
	probeInterval = 100 * time.Millisecond
	// longestProbeGap is the most time between two answers that counts as silence.
	// In a longer gap, NATS or this process stood still.
	longestProbeGap = time.Second
	// outageGrace is how long after an outage nothing counts as silence. Producers hold events until they have
	// reconnected too, which NATS clients try every two seconds.
	outageGrace = 3 * time.Second
	// endInterval is how often a quiet reader asks how far its stream has grown with other sources' messages.
	endInterval = 5 * time.Second
)

// silence is a total of confirmed silence, and how many messages came before it.
type silence struct {
	total time.Duration
	after uint64
	// passed is the cursor's Passed.
	passed uint64
}

// silenceClock adds up the time between confirmations that a reader was caught up.
type silenceClock struct {
	silence
	// confirmed is zero unless the last probe was a confirmation.
	confirmed   time.Time
	interrupted bool
	graceEnds   time.Time
}

// confirm records that, at now, nothing was waiting beyond the received messages. It reports whether the total grew.
func (c *silenceClock) confirm(now time.Time, received uint64) bool {
	previous := c.confirmed
	c.confirmed = now
	if c.interrupted || !previous.IsZero() && now.Sub(previous) > longestProbeGap {
		c.interrupted = false
		c.graceEnds = now.Add(outageGrace)
	}
	if received != c.after {
		c.silence = silence{after: received}
		return false
	}
	if previous.IsZero() || previous.Before(c.graceEnds) {
		return false
	}
	c.total += now.Sub(previous)
	return true
}

// behind records that the reader is not caught up.
func (c *silenceClock) behind() { c.confirmed = time.Time{} }

// interrupt records an outage.
func (c *silenceClock) interrupt() { c.confirmed, c.interrupted = time.Time{}, true }

// AwaitProducers says that the reader starts after downtime, in which NATS or the API may have been away too.
// As after an outage, producers get a moment to send what they hold, unless a new message shows that they are back. Call it before Run.
func (r *Reader) AwaitProducers() { r.restarted = time.Now() }

// watch measures silence until the consumer or the connection fails.
func (s *session) watch(ctx context.Context) error {
	ticker := time.NewTicker(probeInterval)
	defer ticker.Stop()
	for last := s.received.Load(); ; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		}
		if s.requests.Broken() || s.deliveries.Broken() {
			return connection.ErrDisconnected
		}
		if s.taken.Load() < s.received.Load() {
			s.heldUp.Store(true)
		}
		if err := s.checkMerge(ctx, s.received.Load() != last); err != nil {
			return err
		}
		if received := s.received.Load(); received != last {
			last, s.quietSince = received, time.Now()
			s.clock.behind()
		} else if s.conn.RefusesEvents() {
			s.clock.interrupt()
		} else if err := s.probe(ctx, received); err != nil {
			return err
		}
	}
}

func (s *session) probe(ctx context.Context, received uint64) error {
	if s.mergeErr() != nil {
		s.clock.behind()
		return nil
	}
	if s.part != nil {
		return s.probePart(ctx, received)
	}
	asked := time.Now()
	end, err := s.askForEnd(ctx)
	if err != nil {
		return err
	}
	caughtUp, err := s.caughtUp(ctx, received)
	if err != nil {
		return fmt.Errorf("ask for pending messages: %w", err)
	}
	if !caughtUp {
		s.clock.behind()
		return nil
	}
	if err := s.checkTrimmedUpTo(ctx, end); err != nil {
		return err
	}
	if err := s.checkHolesUpTo(ctx, received, end); err != nil {
		return err
	}
	s.confirm(ctx, asked, received, end)
	return nil
}

// confirm records that the reader was caught up at a moment, and has missed nothing up to the sequence end.
func (s *session) confirm(ctx context.Context, asked time.Time, received, end uint64) {
	s.noteWorking()
	s.mu.Lock()
	if end > max(s.cursor.Position, s.cursor.Passed) {
		s.cursor.Passed = end
	}
	passed, producersBack := s.cursor.Passed, s.cursor.Stamp.After(s.restarted)
	s.mu.Unlock()
	if !producersBack && asked.Before(s.restarted.Add(outageGrace)) {
		s.clock.behind()
	} else if s.clock.confirm(asked, received) {
		s.clock.passed = passed
		select {
		case s.silences <- s.clock.silence:
		case <-ctx.Done():
		}
	}
}

// askForEnd returns the stream's last sequence once in each endInterval, and otherwise zero. If the reader is then caught up, it has missed
// nothing up to there, and it is no loss when those messages age out.
func (s *session) askForEnd(ctx context.Context) (uint64, error) {
	if time.Since(s.endAsked) < endInterval {
		return 0, nil
	}
	info, err := s.stream.Info(ctx)
	if err != nil {
		return 0, fmt.Errorf("ask for the stream's end: %w", err)
	}
	s.endAsked = time.Now()
	return info.State.LastSeq, nil
}

// caughtUp reports whether no message is waiting: in the streams that this one copies, in NATS, on the way, or for Next.
func (s *session) caughtUp(ctx context.Context, received uint64) (bool, error) {
	known := s.stream.CachedInfo()
	if !isCopy(known) && known.Config.Replicas <= 1 {
		return s.consumerCaughtUp(ctx, received)
	}
	// A consumer on a replica also has nothing pending while its stream has no leader.
	stream, err := s.conn.Stream(ctx, known.Config.Name)
	if err != nil {
		return false, err
	}
	info := stream.CachedInfo()
	caughtUp, err := s.caughtUpTo(ctx, received, info.State.LastSeq)
	if caughtUp {
		s.cleared.sequence = info.State.LastSeq
	}
	return caughtUp && copyIsCurrent(info), err
}

// caughtUpTo asks the stream's leader too, since the consumer may be on a replica that lags and has nothing pending.
func (s *session) caughtUpTo(ctx context.Context, received, end uint64) (bool, error) {
	caughtUp, err := s.consumerCaughtUp(ctx, received)
	if !caughtUp || s.stream.CachedInfo().Config.Replicas <= 1 {
		return caughtUp, err
	}
	s.mu.Lock()
	next := max(s.cursor.Next(), s.cleared.sequence+1)
	s.mu.Unlock()
	filters := s.filters
	if len(filters) == 0 {
		filters = []string{">"}
	}
	waiting, err := connection.HoldsAny(ctx, s.stream, filters, next, end)
	// A message that has come meanwhile has moved the cursor past itself.
	return !waiting && err == nil && s.received.Load() == received, err
}

func (s *session) consumerCaughtUp(ctx context.Context, received uint64) (bool, error) {
	info, err := s.consumer.Info(ctx)
	if err != nil {
		return false, err
	}
	known := s.before + info.Delivered.Consumer + info.NumPending
	s.known.Store(known)
	return known == received && s.taken.Load() == received, nil
}
