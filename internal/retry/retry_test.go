package retry

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

var (
	errDown = errors.New("down")
	quiet   = slog.New(slog.DiscardHandler)
)

func TestPausesDoubleUpToTheLongestAndStartAgainAfterASuccess(t *testing.T) {
	job := New("reading", quiet)
	want := []time.Duration{time.Second / 16, time.Second / 8, time.Second / 4, time.Second / 2, time.Second, 2 * time.Second, 2 * time.Second}
	for range 2 {
		var got []time.Duration
		for range want {
			got = append(got, job.Failed(errDown))
		}
		if !slices.Equal(got, want) || !errors.Is(job.Err(), errDown) {
			t.Errorf("pauses %v and error %v, want %v", got, job.Err(), want)
		}
		job.Succeeded()
		if job.Err() != nil {
			t.Errorf("after a success: %v", job.Err())
		}
	}
}

func TestJitterStaysWithinItsShare(t *testing.T) {
	job := NewWithBackoff("sending", quiet, Backoff{First: time.Second, Longest: time.Second, Jitter: 0.5})
	var pauses []time.Duration
	for range 100 {
		pauses = append(pauses, job.Failed(errDown))
	}
	if least, most := slices.Min(pauses), slices.Max(pauses); least < time.Second/2 || most > 3*time.Second/2 || least == most {
		t.Errorf("pauses from %v to %v", least, most)
	}
}

func TestALastingFailureIsLoggedOnceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		job := New("reading", slog.New(slog.NewTextHandler(&log, nil)))
		for start := time.Now(); time.Since(start) < 150*time.Second; {
			if err := job.Wait(t.Context(), errDown); err != nil {
				t.Fatal(err)
			}
		}
		job.Succeeded()
		job.Succeeded()
		if strings.Count(log.String(), "reading failed; trying again") != 3 || strings.Count(log.String(), "reading works again") != 1 {
			t.Errorf("logged:\n%s", &log)
		}
	})
}

func TestAFailureAfterTheContextEndedIsNotRecorded(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	job := New("reading", quiet)
	if err := job.Wait(ctx, errDown); !errors.Is(err, context.Canceled) || job.Err() != nil {
		t.Errorf("Wait returned %v, and the job has %v", err, job.Err())
	}
}
