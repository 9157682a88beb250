package natsio

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const longestRetryPause = 2 * time.Second

// Fault is the state of a job that is tried until it works. It logs sparingly and backs off.
type Fault struct {
	job string
	log *slog.Logger

	mu     sync.Mutex
	err    error
	logged time.Time
	pause  time.Duration
}

// NewFault returns the state of a job that has not failed. The job's name reads like "reading events".
func NewFault(job string, log *slog.Logger) *Fault { return &Fault{job: job, log: log} }

// Wait notes a failure, and returns when it is time for the next try, or with the error of ctx.
func (f *Fault) Wait(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	select {
	case <-time.After(f.Note(err)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Note notes a failure, and returns how long to wait before the next try.
func (f *Fault) Note(err error) (pause time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err == nil || time.Since(f.logged) > time.Minute {
		f.log.Warn(f.job+" failed; trying again", "error", err)
		f.logged = time.Now()
	}
	f.err, f.pause = err, min(max(2*f.pause, retryPause/4), longestRetryPause)
	return f.pause
}

// Clear notes that the job works.
func (f *Fault) Clear() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err != nil {
		f.log.Info(f.job + " works again")
	}
	f.err, f.pause = nil, 0
}

// Err returns the last failure, or nil if the job has worked since.
func (f *Fault) Err() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.err
}
