package source

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/output"
)

// A partitioned source is read through a mirror of its stream, the origin, which puts the partition's number in front
// of each subject. A mirror keeps sequences and stamps, so cursors name the origin, and the mirror can be made anew at any time.

const (
	mirrorPrefix = "CEPD_PARTS_"
	// mirrorOwner is the key of a mirror's metadata that names its source.
	mirrorOwner = "cepd.source"
)

var errMirrorReplaced = errors.New("the mirror was made anew")

// Part is the partition of an input that is to be read.
type Part struct {
	index  int
	mirror *mirror
}

// mirror is what a process knows of a mirror stream. All the source's units in the process share it.
type mirror struct {
	conn         *Client
	name, source string
	partitions   config.Partitions
	// copied are the origin's subjects that it holds. No two overlap.
	copied []string
	// lock is held while a reader checks or replaces the stream.
	lock     *semaphore.Weighted
	progress mirrorProgress
	// directWarning logs the warning about direct gets only once.
	directWarning sync.Once
}

// Partition returns one partition of a source's input, or all of it if the source has none.
func (c *Client) Partition(in Input, s config.Source, index int) Input {
	if s.Partitions.Count == 0 {
		return in
	}
	copied := in.Filters
	if in.Stream == output.RecordStream && len(copied) == 0 {
		copied = []string{output.RecordSubjects}
	} else if len(copied) == 0 || anyOverlap(copied) {
		copied = []string{">"}
	}
	// NATS cannot change what a mirror copies, so each setting gets its own.
	hash := sha256.Sum256(fmt.Append(nil, in.Stream, in.Created.UnixNano(), slices.Sorted(slices.Values(copied)), s.Partitions.Token))
	name := fmt.Sprintf("%s%s_%d_%x", mirrorPrefix, s.Name, s.Partitions.Count, hash[:4])
	shared, known := c.mirrors.LoadOrStore(name, &mirror{
		conn: c, name: name, source: s.Name, partitions: s.Partitions, copied: copied, lock: semaphore.NewWeighted(1),
	})
	m, _ := shared.(*mirror) // the map holds nothing else
	if !known {
		m.warnOfFilters()
	}
	in.Part = &Part{index: index, mirror: m}
	return in
}

func anyOverlap(filters []string) bool {
	for i, filter := range filters {
		if connection.Overlaps(filters[:i], filter) {
			return true
		}
	}
	return false
}

// filters returns the mirror's subjects for those of the origin.
func (p *Part) filters(original []string) (filters []string) {
	if len(original) == 0 {
		original = []string{">"}
	}
	for _, filter := range original {
		filters = append(filters, strconv.Itoa(p.index)+"."+filter)
	}
	return filters
}

// OpenMirror makes sure that a partitioned input has a mirror that holds what follows the cursor.
func (c *Client) OpenMirror(ctx context.Context, in Input, from journal.Cursor) error {
	if in.Part == nil {
		return nil
	}
	_, err := in.Part.mirror.open(ctx, from)
	return err
}

func (m *mirror) open(ctx context.Context, from journal.Cursor) (jetstream.Stream, error) {
	if err := m.lock.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer m.lock.Release(1)
	// The mirror is asked first, so that it cannot seem to be ahead of its origin.
	stream, missing := m.conn.Stream(ctx, m.name)
	origin, err := m.conn.origin(ctx, from)
	if err != nil {
		return nil, err
	}
	m.warnOfDirectGets(origin.CachedInfo().Config)
	next := from.Next()
	switch {
	case errors.Is(missing, jetstream.ErrStreamNotFound):
		return m.create(ctx, origin.CachedInfo(), next)
	case missing != nil:
		return nil, missing
	}
	flaw, err := mirrorFlaw(ctx, stream, origin, next)
	if err != nil {
		return nil, err
	}
	if flaw == "" {
		return stream, m.update(ctx, stream.CachedInfo().Config, origin.CachedInfo().Config)
	}
	m.conn.Log.Warn("making the mirror anew, since "+flaw, "stream", m.name)
	if err := m.conn.removeMirror(ctx, m.name); err != nil {
		return nil, err
	}
	return m.create(ctx, origin.CachedInfo(), 1) // other partitions may be further back still
}

// mirrorFlaw returns why a mirror cannot be read from next on, or "".
func mirrorFlaw(ctx context.Context, stream, origin jetstream.Stream, next uint64) (string, error) {
	info := stream.CachedInfo()
	if info.Config.Mirror == nil {
		return "", fmt.Errorf("the stream %s is no mirror; remove it", info.Config.Name)
	}
	if info.Config.Mirror.OptStartSeq > max(next, origin.CachedInfo().State.FirstSeq) {
		return "it begins after events that are needed", nil
	}
	if info.State.Msgs == 0 {
		return "", nil
	}
	stamp, err := connection.StampAt(ctx, stream, info.State.LastSeq)
	if err != nil || stamp.IsZero() {
		return "", err
	}
	if lost, err := connection.LostTail(ctx, origin, info.State.LastSeq, stamp); err != nil || !lost {
		return "", err
	}
	return "it holds events that their stream has lost", nil
}

// create gives the mirror the origin's retention. Its subjects are longer, so it needs more bytes for the same events.
func (m *mirror) create(ctx context.Context, origin *jetstream.StreamInfo, first uint64) (jetstream.Stream, error) {
	copying, storing := m.route()
	settings := jetstream.StreamConfig{
		Name: m.name, Description: "Events that cepd reads in partitions", Metadata: map[string]string{mirrorOwner: m.source},
		Mirror:           &jetstream.StreamSource{Name: origin.Config.Name, OptStartSeq: first, SubjectTransforms: copying},
		SubjectTransform: storing, Storage: origin.Config.Storage, MaxAge: origin.Config.MaxAge, MaxMsgs: origin.Config.MaxMsgs,
	}
	if origin.Config.MaxBytes > 0 {
		settings.MaxBytes = origin.Config.MaxBytes + origin.Config.MaxBytes/8
	} else if settings.MaxAge == 0 && settings.MaxMsgs <= 0 {
		settings.MaxAge = inputMaxAge // the origin may be kept small by means that a mirror does not see
	}
	settings.MaxConsumers = m.wantedConsumers()
	m.conn.takeAnyMessage(&settings)
	stream, err := m.conn.createEvents(ctx, settings)
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) { // another process was first; a reader checks where it begins
		return m.conn.Stream(ctx, m.name)
	}
	return stream, err
}

// warnOfDirectGets warns of a trap in NATS: a mirror inherits allow_direct, whatever it asks for, and then answers for its origin.
func (m *mirror) warnOfDirectGets(origin jetstream.StreamConfig) {
	if origin.AllowDirect {
		m.directWarning.Do(func() {
			m.conn.Log.Warn("NATS lets the partitions' mirror answer direct gets of the source's stream, and it has other subjects; "+
				"if anything gets single messages from that stream, turn its allow_direct off", "source", m.source, "stream", origin.Name)
		})
	}
}

// wantedConsumers returns a limit that replaces the server's default, which may be lower than the number of partitions, or 0.
// Each partition may have a consumer, one for a warm-up, and one that a killed process has left.
func (m *mirror) wantedConsumers() int {
	if m.conn.LimitsConsumers() || m.conn.IsBefore215() {
		return 0
	}
	return max(server.JSDefaultMaxConsumersPerStream, 4*m.partitions.Count)
}

// update raises the mirror's age limit to the origin's, and its replicas to the configured number.
// It also gives a mirror of an earlier cepd what that left out.
func (m *mirror) update(ctx context.Context, settings, origin jetstream.StreamConfig) error {
	changed := m.conn.takeAnyMessage(&settings)
	if settings.MaxAge > 0 && origin.MaxAge > settings.MaxAge {
		settings.MaxAge, changed = origin.MaxAge, true
	}
	if wanted := m.wantedConsumers(); settings.MaxConsumers <= 0 && wanted > server.JSDefaultMaxConsumersPerStream {
		settings.MaxConsumers, changed = wanted, true
	}
	if !changed {
		return m.conn.RaiseReplicas(ctx, settings, connection.EventShare)
	}
	_, err := m.conn.updateEvents(ctx, settings)
	return err
}

// RemoveOtherMirrors removes the mirrors that a source has had under other settings.
func (c *Client) RemoveOtherMirrors(ctx context.Context, source string, in Input) error {
	streams, err := c.ListStreams(ctx)
	if errors.Is(err, connection.ErrMayNotList) { // they are left to the operator
		return nil
	}
	for _, info := range streams {
		name := info.Config.Name
		if !strings.HasPrefix(name, mirrorPrefix) || info.Config.Metadata[mirrorOwner] != source || in.Part != nil && name == in.Part.mirror.name {
			continue
		}
		if err := c.removeMirror(ctx, name); err != nil {
			return err
		}
		c.Log.Info("removed a mirror that is no longer read", "stream", name)
	}
	return err
}

func (c *Client) removeMirror(ctx context.Context, name string) error {
	if err := c.JetStream.DeleteStream(ctx, name); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return fmt.Errorf("remove the mirror %s: %w", name, err)
	}
	return nil
}
