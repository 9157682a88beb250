// Package output is the stream CEP, which holds all records and commits. [Records] sets it up,
// [Records.KeepTrimmed] keeps it to its size, [Unit] writes to it for a journal, and [Tail], [Records.Follow] and the
// pages of [Records.Oldest] read it. An [Index] searches it.
package output

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/stores"
)

// RecordStream is the name of the stream of records and commits.
const RecordStream = "CEP"

const (
	// RecordPrefix begins the subject of each stored record.
	RecordPrefix = "cep."
	// RecordSubjects matches all stored records.
	RecordSubjects = RecordPrefix + ">"
	// Records are sent to outPrefix and republished under RecordPrefix, so that subscribers see only those that were stored.
	outPrefix    = "cepd.out."
	commitPrefix = "cepd.commit."
	// shadowKind replaces the kind in the subject of a shadow rule's records.
	shadowKind engine.Kind = "shadow"
)

// RecordSubject returns the subject of the records of one kind from a rule or a source.
func RecordSubject(kind engine.Kind, name string) string {
	return RecordPrefix + string(kind) + "." + name
}

// sourceKinds are the kinds of record that are about a source, not about a rule.
var sourceKinds = []engine.Kind{engine.Late, engine.Invalid, engine.Gap, engine.Stalled}

// SourceSubjects returns the subjects of the records that are about a source.
func SourceSubjects(source string) (subjects []string) {
	for _, kind := range sourceKinds {
		subjects = append(subjects, RecordSubject(kind, source))
	}
	return subjects
}

// Records is the CEP stream.
type Records struct {
	conn   *connection.Conn
	limits config.Records
	// replicated streams stage batches in memory, so they gain nothing from unbatched records.
	replicated atomic.Bool
	// transit holds transitBytes.
	transit *semaphore.Weighted
	// size is how large the stream may ever be, or 0 if the account does not say.
	size atomic.Int64
	// batchMessages is how many messages the server takes in a batch.
	batchMessages atomic.Int64
	// refused yields when NATS has had no room for a write.
	refused chan struct{}
}

// OpenRecords creates the CEP stream, or brings its settings up to date.
func OpenRecords(ctx context.Context, c *connection.Conn, limits config.Records) (*Records, error) {
	r := &Records{conn: c, limits: limits, transit: semaphore.NewWeighted(transitBytes), refused: make(chan struct{}, 1)}
	r.size.Store(r.wantedSize())
	if c.IsLimited() { // a full account would refuse the start's first writes
		if err := r.trimAtStart(ctx); err != nil {
			return r, err
		}
	}
	if err := r.setUp(ctx); err != nil {
		return r, err
	}
	if kept := r.keptBytes(); kept < limits.MaxBytes {
		c.Log.Info("the NATS account has room for less than records.maxBytes", "stream", RecordStream, "keptKiB", kept>>10)
	}
	return r, r.askBatchLimit(ctx)
}

func (r *Records) stream(ctx context.Context) (jetstream.Stream, error) {
	return r.conn.Stream(ctx, RecordStream)
}

func isOurs(settings jetstream.StreamConfig) bool {
	return slices.Contains(settings.Subjects, outPrefix+">")
}

func (r *Records) setUp(ctx context.Context) error {
	settings := jetstream.StreamConfig{Name: RecordStream, Description: "Records of cepd"}
	stream, err := r.stream(ctx)
	if err == nil {
		settings = stream.CachedInfo().Config // an operator's replicas and placement stay
		if !isOurs(settings) {
			return fmt.Errorf("the stream %s was not made by cepd; remove it, or give cepd a NATS account of its own", RecordStream)
		}
		if settings.Retention != jetstream.LimitsPolicy {
			return fmt.Errorf("the retention of stream %s is not limits, so NATS would drop the commits; change it back", RecordStream)
		}
	} else if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	settings.Subjects = []string{outPrefix + ">", commitPrefix + ">"}
	settings.SubjectTransform = &jetstream.SubjectTransformConfig{Source: outPrefix + ">", Destination: RecordSubjects}
	settings.RePublish = &jetstream.RePublish{Source: RecordSubjects, Destination: RecordSubjects}
	settings.AllowAtomicPublish, settings.AllowRollup, settings.AllowMsgTTL = true, true, true
	// A direct read may be answered by a replica that lacks the last commit.
	settings.AllowDirect = false
	// Any limit but age would evict commits, and the fence with them. Where a size is required, a full stream refuses what is new.
	settings.MaxAge, settings.MaxMsgs, settings.MaxMsgSize, settings.MaxMsgsPerSubject = r.limits.MaxAge, -1, -1, -1
	if !r.conn.RequiresSizes() {
		settings.MaxBytes = -1
	} else {
		settings.Discard = jetstream.DiscardNew
	}
	settings.Replicas = max(settings.Replicas, r.conn.Replicas)
	settings.Duplicates = 0 // the default, which fits any MaxAge
	save := r.conn.UpdateStream
	if stream == nil {
		save = r.create
	}
	saved, err := save(ctx, settings, connection.RecordShare)
	if stream == nil && errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) { // another process was first
		return r.setUp(ctx)
	}
	if err == nil && saved.CachedInfo().Config.MaxBytes > 0 {
		r.size.Store(saved.CachedInfo().Config.MaxBytes)
	}
	// A server that has promised more storage than it has refuses even an update that changes nothing.
	if connection.LacksStorage(err) && stream != nil {
		settings.Duplicates = stream.CachedInfo().Config.Duplicates
		if reflect.DeepEqual(settings, stream.CachedInfo().Config) {
			r.conn.Log.Warn("NATS is short of storage; going on, since cepd has its streams", "error", err)
			err = nil
		}
	}
	if err != nil {
		return err
	}
	r.replicated.Store(settings.Replicas > 1)
	return nil
}

// OpenSinkStore opens a sink's state, with as many replicas as the records have.
func (r *Records) OpenSinkStore(ctx context.Context, sink string) (*stores.Sink, error) {
	stream, err := r.stream(ctx)
	if err != nil {
		return nil, err
	}
	return stores.OpenSink(ctx, r.conn, sink, stream.CachedInfo().Config.Replicas)
}
