package daemon

import (
	"context"
	"errors"
	"time"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/internal/service/unit"
)

func (s *service) Checkpoint(ctx context.Context) ([]api.Checkpoint, error) {
	var taken []api.Checkpoint
	var failures error
	for _, source := range s.sources {
		for i, u := range source.units {
			info, err := u.Checkpoint(ctx)
			taken, failures = append(taken, source.describeCheckpoint(i, info)), errors.Join(failures, named(u.Name(), err))
		}
	}
	return taken, failures
}

func (s *source) describeCheckpoint(index int, c unit.CheckpointInfo) api.Checkpoint {
	return api.Checkpoint{
		Source: s.Name, Partition: s.partitionLabel(index), ID: c.ID,
		Time: c.Taken.UTC(), Position: c.Position, AgeSeconds: time.Since(c.Taken).Seconds(),
		Bytes: c.Bytes, Whole: c.Whole, DurationSeconds: c.Duration.Seconds(), PauseSeconds: c.Pause.Seconds(),
	}
}

func (s *source) checkpointsStatus(index int, c unit.CheckpointStatus) api.CheckpointsStatus {
	status := api.CheckpointsStatus{Completed: c.Completed, Failed: c.Failed}
	if c.Last != nil {
		status.Last = new(s.describeCheckpoint(index, *c.Last))
	}
	if c.Err != nil {
		status.Error = c.Err.Error()
	}
	return status
}

func oldestCheckpoint(sources []api.SourceStatus) (oldest *api.Checkpoint) {
	for _, s := range sources {
		last := s.Checkpoints.Last
		if last == nil {
			return nil
		}
		if oldest == nil || last.Time.Before(oldest.Time) {
			oldest = last
		}
	}
	return oldest
}
