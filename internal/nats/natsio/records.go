package natsio

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
)

// RecordStream is the name of the stream of records and commits.
const RecordStream = "CEP"

const (
	// Records are sent to outPrefix and stored under recordPrefix, so that subscribers see only those that were stored.
	outPrefix      = "cepd.out."
	recordPrefix   = "cep."
	recordSubjects = recordPrefix + ">"
	commitPrefix   = "cepd.commit."
	// shadowKind takes the place of the kind in the subject of a shadow rule's records.
	shadowKind engine.Kind = "shadow"

	trimInterval = time.Second
	maxPageBytes = 8 << 20
)

// RecordSubject returns the subject of the records of one kind from a rule or a source.
func RecordSubject(kind engine.Kind, name string) string {
	return recordPrefix + string(kind) + "." + name
}

// SourceSubjects returns the subjects of the records that are about a source, not about a rule.
func SourceSubjects(source string) (subjects []string) {
	for _, kind := range []engine.Kind{engine.Late, engine.Invalid, engine.Gap, engine.Stalled} {
		subjects = append(subjects, RecordSubject(kind, source))
	}
	return subjects
}

// Records is the CEP stream.
type Records struct {
	conn   *Conn
	limits config.Records
	// replicated streams stage batches in memory, so they gain nothing from loose records.
	replicated atomic.Bool
}

// OpenRecords creates the CEP stream, or brings its settings up to date.
func (c *Conn) OpenRecords(ctx context.Context, limits config.Records) (*Records, error) {
	r := &Records{conn: c, limits: limits}
	return r, r.setUp(ctx)
}

func (r *Records) setUp(ctx context.Context) error {
	settings := jetstream.StreamConfig{Name: RecordStream, Description: "Records of cepd"}
	stream, err := r.conn.stream(ctx, RecordStream)
	if err == nil {
		settings = stream.CachedInfo().Config // an operator's replicas and placement stay
		if !slices.Contains(settings.Subjects, outPrefix+">") {
			return fmt.Errorf("the stream %s was not made by cepd; remove it, or give cepd a NATS account of its own", RecordStream)
		}
	} else if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	settings.Subjects = []string{outPrefix + ">", commitPrefix + ">"}
	settings.SubjectTransform = &jetstream.SubjectTransformConfig{Source: outPrefix + ">", Destination: recordSubjects}
	settings.RePublish = &jetstream.RePublish{Source: recordSubjects, Destination: recordSubjects}
	settings.AllowAtomicPublish, settings.AllowRollup, settings.AllowMsgTTL = true, true, true
	// A direct read may be answered by a replica that lacks the last commit.
	settings.AllowDirect = false
	// Any limit but age would evict commits, and the fence with them.
	settings.MaxAge, settings.MaxBytes, settings.MaxMsgs, settings.MaxMsgSize = r.limits.MaxAge, -1, -1, -1
	settings.Replicas = max(settings.Replicas, r.conn.replicas)
	settings.Duplicates = 0 // the default, which fits any MaxAge
	if _, err := r.conn.js.CreateOrUpdateStream(ctx, settings); err != nil {
		return fmt.Errorf("set up stream %s: %w", RecordStream, err)
	}
	r.replicated.Store(settings.Replicas > 1)
	return nil
}

// KeepTrimmed purges the oldest records whenever the stream outgrows its size, until ctx ends.
func (r *Records) KeepTrimmed(ctx context.Context) {
	fault := NewFault("trimming records", r.conn.log)
	ticker := time.NewTicker(trimInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		if err := r.trim(ctx); err == nil {
			fault.Clear()
		} else if !errors.Is(err, errDisconnected) && fault.Wait(ctx, err) != nil {
			return
		}
	}
}

func (r *Records) trim(ctx context.Context) error {
	limit := uint64(r.limits.MaxBytes)
	for goal, before := limit, uint64(math.MaxUint64); ; goal = limit - limit/10 {
		stream, err := r.conn.stream(ctx, RecordStream)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			return r.setUp(ctx)
		}
		if err != nil {
			return err
		}
		state := stream.CachedInfo().State
		if state.Bytes <= goal || state.Bytes >= before {
			return nil
		}
		before = state.Bytes
		oldest, err := stream.GetMsg(ctx, state.FirstSeq, jetstream.WithGetMsgSubject(recordSubjects))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		// Records differ in size, so each round takes only half of what the average suggests.
		share := float64(state.Bytes-goal) / float64(state.Bytes) / 2
		upTo := oldest.Sequence + 1 + uint64(share*float64(max(state.LastSeq, oldest.Sequence)-oldest.Sequence))
		if err := stream.Purge(ctx, jetstream.WithPurgeSubject(recordSubjects), jetstream.WithPurgeSequence(upTo)); err != nil {
			return err
		}
	}
}
