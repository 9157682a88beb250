// Package retry is cepd's one policy for jobs that are tried until they work: the pauses double, and a failure that
// lasts is logged once a minute. Start with [Job].
package retry

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// logInterval is how often a job that keeps failing is logged.
const logInterval = time.Minute

// Backoff bounds the pauses between tries.
type Backoff struct {
	First, Longest time.Duration
	// Jitter is the share by which each pause is shortened or lengthened at random, from 0 to 1.
	Jitter float64
}

// Job is the state of something that is tried until it works. It is safe for concurrent use.
type Job struct {
	name string
	log  *slog.Logger

	mu     sync.Mutex
	err    error
	logged time.Time
	pauses backoff.ExponentialBackOff
}

// New returns a job whose pauses suit NATS and the local disk: they double from 1/16 of a second to 2 seconds.
// The name is for the log, and reads like "reading events".
func New(name string, log *slog.Logger) *Job {
	return NewWithBackoff(name, log, Backoff{First: time.Second / 16, Longest: 2 * time.Second})
}

// NewWithBackoff is like [New] with other pauses.
func NewWithBackoff(name string, log *slog.Logger, b Backoff) *Job {
	return &Job{name: name, log: log, pauses: backoff.ExponentialBackOff{
		InitialInterval: b.First, MaxInterval: b.Longest, RandomizationFactor: b.Jitter, Multiplier: 2,
	}}
}

// Failed records a failure, and returns how long to wait before the next try.
func (j *Job) Failed(err error) (pause time.Duration) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.err == nil || time.Since(j.logged) > logInterval {
		j.log.Warn(j.name+" failed; trying again", "error", err)
		j.logged = time.Now()
	}
	j.err = err
	return j.pauses.NextBackOff()
}

// Wait records a failure, and returns when it is time for the next try. If ctx ends, it returns the error of ctx.
// A failure after ctx has ended is not recorded, since the end is its likely cause.
func (j *Job) Wait(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return Sleep(ctx, j.Failed(err))
}

// Succeeded records that the job works, so that the pauses start again from the shortest.
func (j *Job) Succeeded() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.err != nil {
		j.log.Info(j.name + " works again")
	}
	j.err = nil
	j.pauses.Reset()
}

// Err returns the last failure, or nil if the job has worked since.
func (j *Job) Err() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.err
}

// Sleep returns nil after the pause, or the error of ctx if that ends first.
func Sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
