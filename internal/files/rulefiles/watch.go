package rulefiles

import (
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"
)

// Watcher notices changes to rule files. It compares surveys of them, and takes the system's events only as a reason
// to survey. So it need not know what a save by rename, or a swap of links, looks like as events.
type Watcher struct {
	paths []string
	log   *slog.Logger
	// first is how the files were before they were first read.
	first *tree

	// A change is offered once the files have been still for brief, and if it is put off, each time that long has passed.
	// poll is for file systems that send no events.
	brief, long, poll time.Duration
}

// Change is files that have changed, and have then been still for a moment.
type Change struct {
	// Settled says that they have been still for long enough that nobody seems to be writing them.
	Settled bool
	paths   []string
	seen    *tree
}

// Holds reports whether the files are still as they were. If so, what was read meanwhile is no mixture of old and new.
func (c Change) Holds() bool { return c.seen.same(survey(c.paths)) }

// NewWatcher notes how the files are now. Make it before they are first read, so that no change is missed.
func NewWatcher(paths []string, log *slog.Logger) *Watcher {
	return &Watcher{paths: paths, log: log, first: survey(paths), brief: 200 * time.Millisecond, long: 2 * time.Second, poll: 5 * time.Second}
}

// Run offers each change to handle until that reports it done, and returns when ctx ends.
func (w *Watcher) Run(ctx context.Context, handle func(Change) (done bool)) {
	alarm := newAlarm(w.log)
	defer alarm.close()
	seen, stillSince, offerAt := w.first, time.Time{}, time.Time{}
	for ctx.Err() == nil {
		now := survey(w.paths)
		alarm.cover(w.paths, now)
		if !now.same(seen) {
			seen, stillSince, offerAt = now, time.Now(), time.Now().Add(w.brief)
		}
		if !offerAt.IsZero() && !time.Now().Before(offerAt) {
			if handle(Change{Settled: time.Since(stillSince) >= w.long, paths: w.paths, seen: seen}) {
				offerAt = time.Time{}
			} else {
				offerAt = time.Now().Add(w.long)
			}
		}
		// The pause keeps a busy neighbour, such as a log, from causing a survey for each write.
		if pause(ctx, w.brief/2, nil); offerAt.IsZero() {
			pause(ctx, w.poll, alarm.rung)
		}
	}
}

func pause(ctx context.Context, d time.Duration, early <-chan struct{}) {
	select {
	case <-time.After(d):
	case <-early:
	case <-ctx.Done():
	}
}

// alarm rings when something happens in a folder that it covers.
type alarm struct {
	events  *fsnotify.Watcher // nil where the system has none to give
	rung    chan struct{}
	covered map[string]bool
}

func newAlarm(log *slog.Logger) *alarm {
	a := &alarm{rung: make(chan struct{}, 1)}
	events, err := fsnotify.NewWatcher()
	if err != nil {
		log.Warn("cannot watch the rule files, so changes are found by polling", "error", err)
		return a
	}
	a.events = events
	go func() {
		for open := true; open; a.ring() {
			select {
			case _, open = <-events.Events:
			case _, open = <-events.Errors: // events were lost
			}
		}
	}()
	return a
}

func (a *alarm) ring() {
	select {
	case a.rung <- struct{}{}:
	default:
	}
}

// cover watches the folders of a tree, and those above its paths, where a path can be replaced or come back.
func (a *alarm) cover(paths []string, t *tree) {
	if a.events == nil {
		return
	}
	folders := slices.Clone(t.folders)
	for _, path := range paths {
		folders = append(folders, filepath.Dir(filepath.Clean(path)))
	}
	covered := map[string]bool{}
	for _, folder := range folders {
		// A watch stays with the folder that a link led to, so links are resolved each time. The poll covers what fails.
		if target, err := filepath.EvalSymlinks(folder); err == nil && a.events.Add(target) == nil {
			if covered[target] = true; !a.covered[target] {
				a.ring() // something may have happened there since the survey
			}
		}
	}
	for folder := range a.covered {
		if !covered[folder] {
			_ = a.events.Remove(folder) // a deleted folder has lost its watch already
		}
	}
	a.covered = covered
}

func (a *alarm) close() {
	if a.events != nil {
		_ = a.events.Close() // nothing was written
	}
}
