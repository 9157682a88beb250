package unit

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/nats/natsio"
	"github.com/cepd/cepd/internal/nats/partition"
)

// redistribute turns a savepoint into one with today's partitions. The old units are recovered from it as at any start,
// and read on to one position, where their state is dealt out. Each step commits its records, so a crash at any point
// is made good by starting from the same savepoint again.
func (a Arrangement) redistribute(ctx context.Context, saved *savedSource) (natsio.Layout, map[string]checkpoint.Checkpoint, error) {
	a.Log.Info("changing the partitions", "source", a.Source.Name,
		"from", partition.Describe(saved.partitions), "to", partition.Describe(a.Source.Partitions))
	// The old units write no checkpoints, and must not touch those of new units that have their names.
	scratch, err := os.MkdirTemp(a.Data, "redistribute-")
	if err != nil {
		return natsio.Layout{}, nil, err
	}
	defer os.RemoveAll(scratch)
	old := make([]*Unit, len(saved.units))
	defer func() {
		for _, u := range old {
			if u != nil {
				u.Close()
			}
		}
	}()
	if err := a.recoverOld(ctx, saved, scratch, old); err != nil {
		return natsio.Layout{}, nil, err
	}
	h, err := a.beginHandover(ctx, saved.seed, old)
	if err != nil {
		return natsio.Layout{}, nil, err
	}
	defer h.close()
	if err := inParallel(ctx, len(old), func(ctx context.Context, i int) error { return old[i].readOn(ctx, h.at) }); err != nil {
		return natsio.Layout{}, nil, err
	}
	layout := natsio.Layout{Partitions: a.Source.Partitions, Start: h.at, Seed: saved.seed, History: h.history}
	starts, records, err := a.deal(old, layout, saved)
	if err == nil {
		err = h.publish(ctx, records)
	}
	return layout, starts, err
}

func inParallel(ctx context.Context, n int, job func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for i := range n {
		group.Go(func() error { return job(ctx, i) })
	}
	return group.Wait()
}

// recoverOld fills old with the savepoint's units, each at its last commit and under today's rules.
func (a Arrangement) recoverOld(ctx context.Context, saved *savedSource, scratch string, old []*Unit) error {
	options := a.Options
	options.ShareCheckpoints = false
	options.Data, options.Source.Partitions, options.Settings.Partition = scratch, saved.partitions, saved.partitions.Part(0)
	// A rule that the old partitions could not run has no state to keep.
	options.Settings.Rules = slices.DeleteFunc(slices.Clone(options.Settings.Rules), func(r engine.Rule) bool {
		return len(options.Settings.Partition.Check(r)) > 0
	})
	for i := range old {
		options.Partition, options.Savepoint = i, &saved.units[i]
		u, err := Open(ctx, options)
		if err != nil {
			return err
		}
		old[i] = u
	}
	earliest := slices.MinFunc(old, func(a, b *Unit) int { return cmp.Compare(a.loaded.Mark.Next(), b.loaded.Mark.Next()) })
	if from := earliest.loaded.Mark.Cursor; from.IsIn(earliest.Input()) {
		if err := a.Conn.OpenMirror(ctx, earliest.Input(), from); err != nil {
			return err
		}
	}
	return inParallel(ctx, len(old), func(ctx context.Context, i int) error {
		_, err := old[i].takeOver(ctx)
		return err
	})
}

// readOn matches the unit's messages up to a place, and returns once their records are stored.
func (u *Unit) readOn(ctx context.Context, to natsio.Cursor) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(u.writing, cancel)()
	err := u.options.Conn.ReadUpTo(ctx, u.Input(), u.reached().Cursor, to.Position, u.log, func(a natsio.Arrival) error {
		if a.Loss != nil {
			return u.reportGap(&a.Loss.Gap, &a.Loss.Next)
		}
		if err := u.writer.WaitForRoom(ctx); err != nil {
			return err
		}
		return u.takeMessages(a.Messages, u.engine.Prepare(a.Messages))
	})
	if err == nil {
		_, err = u.writer.Commit(ctx, 0)
	}
	if u.writing.Err() != nil {
		return context.Cause(u.writing)
	}
	return err
}

// deal moves the state of the old units into savepoints for the new, and returns the records that this causes.
func (a Arrangement) deal(old []*Unit, layout natsio.Layout, saved *savedSource) (map[string]checkpoint.Checkpoint, []engine.Record, error) {
	g, names, mark := old[0].generation, a.names(), natsio.Mark{Cursor: layout.Start}
	var from []*engine.Engine
	for _, u := range old {
		from, mark.Epoch = append(from, u.engine), max(mark.Epoch, u.mark.Epoch)
	}
	settings := make([]engine.Config, len(names))
	for a.Partition = range names {
		settings[a.Partition] = a.engineSettings(g, mark.Cursor)
	}
	engines, records, err := engine.Redistribute(from, settings, func(by string) int { return partition.OfToken(layout.Partitions, by) })
	if err != nil {
		return nil, nil, err
	}
	origin, err := readMeta(saved.units[0].Meta)
	if err != nil {
		return nil, nil, err
	}
	starts := map[string]checkpoint.Checkpoint{}
	for i, e := range engines {
		encoded, err := json.Marshal(meta{
			Version: metaVersion, Taken: origin.Taken, lineage: lineage{History: layout.History}, Mark: mark, Generation: g.hash,
			Filters: old[0].Input().Filters, Partitions: layout.Partitions, Partition: i,
		})
		if err != nil {
			return nil, nil, err
		}
		starts[names[i]] = checkpoint.Checkpoint{Meta: encoded, Images: []engine.Image{e.Snapshot(true).Encode()}, Attachments: g.objects}
	}
	return starts, records, nil
}

// handover is a commit of its own, which fixes where the old units end and counts the records of dealing them out.
type handover struct {
	writer *natsio.Writer
	close  func()
	at     natsio.Cursor
	// history is that of the new units.
	history string
	// sent is how far an earlier try has come. Its one step is counted as a message.
	sent natsio.Mark
}

// beginHandover chooses the stream's end. At any earlier place, a partition that was quiet could have a watermark that
// makes another's backlog late.
func (a Arrangement) beginHandover(ctx context.Context, seed string, old []*Unit) (*handover, error) {
	writer, j, err := a.Records.Claim(ctx, partition.Handover(a.Source.Name), a.Log)
	if err != nil {
		return nil, err
	}
	input, purpose := old[0].Input(), hashOf(seed+partition.Describe(a.Source.Partitions))
	if j.History != purpose || !j.IsIn(input) || slices.ContainsFunc(old, func(u *Unit) bool { return u.reached().Position > j.Position }) {
		j = natsio.Journal{History: purpose}
		if j.Cursor, err = a.Conn.EndCursor(ctx, input); err != nil {
			return nil, err
		}
	}
	h := &handover{writer: writer, at: j.Cursor, sent: j.Mark, history: hashOf(fmt.Sprint(purpose, j.Created.UnixNano(), j.Position))}
	writer.Begin(j)
	running, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		_ = writer.Run(running) // Commit returns its error
	}()
	h.close = func() {
		stop()
		<-stopped
	}
	if _, err := writer.Commit(ctx, 0); err != nil {
		h.close()
		return nil, err
	}
	return h, nil
}

func (h *handover) publish(ctx context.Context, records []engine.Record) error {
	if h.sent.Messages > 0 {
		records = records[max(0, len(records)-h.sent.Left):]
	}
	h.writer.Add(natsio.Step{Records: records, Reached: natsio.Mark{Cursor: h.at, Messages: 1}})
	_, err := h.writer.Commit(ctx, 0)
	return err
}
