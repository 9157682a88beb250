package rulefiles

import (
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/cepd/cepd/internal/queue"
)

// Watcher notices changes to rule files. It compares listings of the files, and takes the system's events only as a reason
// to list them again. So it need not know which events a save by rename, or a swap of links, produces.
type Watcher struct {
	paths []string
	log   *slog.Logger
	// first is how the files were before they were first read.
	first *listing

	// A change is first offered once the files have been unchanged for brief. If it is declined, it is offered again every long.
	// poll is the time between listings, for file systems that send no events.
	brief, long, poll time.Duration
}

// Change says that the files have changed, and have then stayed the same for a moment.
type Change struct {
	// Settled says that the files have stayed the same for so long that nobody seems to be writing them.
	Settled bool
	paths   []string
	seen    *listing
}

// Holds reports whether the files are still as they were. If so, what was read meanwhile is no mixture of old and new.
func (c Change) Holds() bool { return c.seen.same(scan(c.paths)) }

// NewWatcher records how the files are now. Make it before they are first read, so that no change is missed.
func NewWatcher(paths []string, log *slog.Logger) *Watcher {
	return &Watcher{paths: paths, log: log, first: scan(paths), brief: 200 * time.Millisecond, long: 2 * time.Second, poll: 5 * time.Second}
}

// Run offers each change to handle, again and again until handle returns true. It returns when ctx ends.
func (w *Watcher) Run(ctx context.Context, handle func(Change) (done bool)) {
	notifier := newNotifier(w.log)
	defer notifier.close()
	seen := w.first
	var stillSince, offerAt time.Time
	for ctx.Err() == nil {
		now := scan(w.paths)
		notifier.watch(w.paths, now)
		if !now.same(seen) {
			seen = now
			stillSince = time.Now()
			offerAt = stillSince.Add(w.brief)
		}
		if !offerAt.IsZero() && !time.Now().Before(offerAt) {
			if handle(Change{Settled: time.Since(stillSince) >= w.long, paths: w.paths, seen: seen}) {
				offerAt = time.Time{}
			} else {
				offerAt = time.Now().Add(w.long)
			}
		}
		// The pause keeps a busy neighbour, such as a log, from causing a scan for each write.
		pause(ctx, w.brief/2, nil)
		if offerAt.IsZero() {
			pause(ctx, w.poll, notifier.changed)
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

// notifier signals on changed when something happens in a folder that it watches.
type notifier struct {
	events  *fsnotify.Watcher // nil if the system cannot watch files
	changed chan struct{}
	watched map[string]bool
}

func newNotifier(log *slog.Logger) *notifier {
	n := &notifier{changed: make(chan struct{}, 1)}
	events, err := fsnotify.NewWatcher()
	if err != nil {
		log.Warn("cannot watch the rule files, so changes are found by polling", "error", err)
		return n
	}
	n.events = events
	go func() {
		for open := true; open; queue.Signal(n.changed) {
			select {
			case _, open = <-events.Events:
			case _, open = <-events.Errors: // events were lost
			}
		}
	}()
	return n
}

// watch watches the folders of a listing. It also watches the parent of each path, to see the path replaced or created again.
func (n *notifier) watch(paths []string, l *listing) {
	if n.events == nil {
		return
	}
	folders := slices.Clone(l.folders)
	for _, path := range paths {
		folders = append(folders, filepath.Dir(filepath.Clean(path)))
	}
	watched := map[string]bool{}
	for _, folder := range folders {
		// A watch stays with the folder that a link led to, so links are resolved each time. Polling covers any failure.
		if target, err := filepath.EvalSymlinks(folder); err == nil && n.events.Add(target) == nil {
			watched[target] = true
			if !n.watched[target] {
				queue.Signal(n.changed) // something may have happened there since the scan
			}
		}
	}
	for folder := range n.watched {
		if !watched[folder] {
			_ = n.events.Remove(folder) // a deleted folder has lost its watch already
		}
	}
	n.watched = watched
}

func (n *notifier) close() {
	if n.events != nil {
		_ = n.events.Close() // nothing was written
	}
}
