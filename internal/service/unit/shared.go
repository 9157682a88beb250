package unit

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cepd/cepd/checkpoint"
	"github.com/cepd/cepd/internal/journal"
	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/stores"
	"github.com/cepd/cepd/internal/retry"
)

const indexVersion = 1

// shared keeps a cluster's copy of a unit's checkpoint folder. The files never change, so each is sent once, and a delta
// costs its own size. Opening the unit rewrites the index, so that the process before can no longer change the copy.
type shared struct {
	store   *stores.Checkpoints
	folder  string
	log     *slog.Logger
	sending *retry.Job
	// index is what is stored at revision, under this process's name.
	index    index
	revision uint64
	// unused are stored files to remove. Once listed is set, they include what earlier processes left.
	unused []string
	listed bool
	// behind says that the folder has more than the copy.
	behind bool
}

// index says which files make up the copy.
type index struct {
	Version int                   `json:"version"`
	Writer  string                `json:"writer"`
	Files   map[string]sharedFile `json:"files"`
	// Newest is the Meta of the newest checkpoint.
	Newest json.RawMessage `json:"newest,omitempty"`
}

type sharedFile struct {
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256"`
}

// openShared makes the folder hold the copy's checkpoints, unless its own are newer.
func openShared(ctx context.Context, o Options, log *slog.Logger) (*shared, error) {
	s := &shared{folder: checkpointFolder(o.Data, o.Name()), log: log, sending: retry.New("storing a checkpoint in NATS", log)}
	claiming, cancel := context.WithTimeout(ctx, natsTimeout)
	defer cancel()
	var err error
	s.store, err = stores.OpenCheckpoints(claiming, o.Conn.Conn, o.Name())
	if err != nil {
		return nil, err
	}
	for err = stores.ErrMoved; errors.Is(err, stores.ErrMoved); {
		err = s.claim(claiming)
	}
	if err != nil {
		return nil, err
	}
	s.behind = s.folderIsNewer()
	if s.behind {
		return s, nil
	}
	return s, s.fetch(ctx)
}

func (s *shared) claim(ctx context.Context) error {
	stored, err := s.readIndex(ctx)
	if err != nil {
		return err
	}
	stored.Version, stored.Writer = indexVersion, rand.Text()
	return s.writeIndex(ctx, stored)
}

// readIndex treats a damaged index as empty, just as a damaged checkpoint is skipped.
func (s *shared) readIndex(ctx context.Context) (stored index, err error) {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	data, revision, err := s.store.Index.Read(ctx)
	if err != nil {
		return stored, err
	}
	damage := json.Unmarshal(data, &stored)
	s.revision = revision
	if stored.Version > indexVersion {
		return stored, journal.NewerFormat("the cluster's checkpoints have", stored.Version, indexVersion)
	}
	if damage != nil {
		stored = index{}
	}
	maps.DeleteFunc(stored.Files, func(name string, _ sharedFile) bool { return !isCheckpointFile(name) })
	return stored, nil
}

func (s *shared) writeIndex(ctx context.Context, next index) error {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	data, err := json.Marshal(next)
	if err != nil {
		return err
	}
	revision, err := s.store.Index.Swap(ctx, data, s.revision)
	if err == nil {
		s.index, s.revision = next, revision
	}
	return err
}

// folderIsNewer is true for a folder that was last used outside a cluster, and after a crash between storing a checkpoint and sharing it.
func (s *shared) folderIsNewer() bool {
	copied, err := readMeta(s.index.Newest)
	if err != nil {
		return len(s.index.Files) == 0
	}
	store, err := checkpoint.Open(s.folder, 1)
	if err != nil {
		return false
	}
	own, err := oldestMeta(store) // with one kept, that is the newest
	switch {
	case err != nil:
		return false
	case own.lineage == copied.lineage:
		return copied.Mark.Before(own.Mark)
	default:
		return own.Taken.After(copied.Taken)
	}
}

func isCheckpointFile(name string) bool {
	return filepath.Base(name) == name && filepath.Ext(name) == ".db"
}

func (s *shared) describe(name string) (sharedFile, error) {
	file, err := os.Open(filepath.Join(s.folder, name))
	if err != nil {
		return sharedFile{}, err
	}
	defer file.Close()
	hash := sha256.New()
	size, err := io.Copy(hash, file)
	return sharedFile{Bytes: size, SHA256: hex.EncodeToString(hash.Sum(nil))}, err
}

// fetch gets the files that the folder lacks, and removes those left from an earlier run on this node.
func (s *shared) fetch(ctx context.Context) error {
	if err := os.MkdirAll(s.folder, 0o700); err != nil {
		return err
	}
	for name, wanted := range s.index.Files {
		if present, err := s.describe(name); err == nil && present == wanted {
			continue
		}
		if err := s.download(ctx, name); errors.Is(err, journal.ErrNoObject) {
			s.log.Warn("NATS has lost a file of the checkpoints", "file", name)
			delete(s.index.Files, name)
			s.behind = true
		} else if err != nil {
			return fmt.Errorf("fetch checkpoint %s: %w", name, err)
		}
	}
	if len(s.index.Files) == 0 { // a stale checkpoint is better than none
		return nil
	}
	present, err := namesIn(s.folder, isCheckpointFile)
	for _, name := range present {
		if _, wanted := s.index.Files[name]; !wanted {
			err = errors.Join(err, os.Remove(filepath.Join(s.folder, name)))
		}
	}
	return err
}

// download does not sync: a file that a power cut damages is fetched again.
func (s *shared) download(ctx context.Context, name string) error {
	file, err := os.OpenFile(filepath.Join(s.folder, "fetched.tmp"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(s.store.Get(ctx, name, file), file.Close()); err != nil {
		_ = os.Remove(file.Name()) // it may be what fills the disk
		return err
	}
	return os.Rename(file.Name(), filepath.Join(s.folder, name))
}

// send brings the copy up to date with the folder. It tries until ctx ends, or until the timeout has passed if that is set.
func (s *shared) send(ctx context.Context, newest []byte, timeout time.Duration) error {
	sent := map[string]sharedFile{}
	maps.Copy(sent, s.index.Files)
	for began := time.Now(); ; {
		err := s.trySend(ctx, newest, sent)
		s.behind = err != nil
		if err == nil {
			s.sending.Succeeded()
			s.removeUnused(ctx)
			return nil
		}
		s.listed = false
		failure := fmt.Errorf("store it in NATS: %w", err)
		_, ofDisk := errors.AsType[*fs.PathError](err)
		if connection.IsFull(err) {
			s.removeUnindexed(ctx)
		}
		isLimit := connection.IsFull(err) || errors.Is(err, stores.ErrTooLarge)
		if ofDisk || isLimit || errors.Is(err, journal.ErrFenced) || timeout > 0 && time.Since(began) > timeout {
			return failure
		}
		if s.sending.Wait(ctx, err) != nil {
			return failure
		}
	}
}

// trySend adds the files that it has stored to sent.
func (s *shared) trySend(ctx context.Context, newest []byte, sent map[string]sharedFile) error {
	if !s.listed {
		if err := s.listStored(ctx, sent); err != nil {
			return err
		}
	}
	names, err := namesIn(s.folder, isCheckpointFile)
	if err != nil {
		return err
	}
	next := index{Version: indexVersion, Writer: s.index.Writer, Files: map[string]sharedFile{}, Newest: newest}
	for _, name := range names {
		if _, stored := sent[name]; !stored {
			file, err := s.upload(ctx, name)
			if err != nil {
				return err
			}
			sent[name] = file
		}
		next.Files[name] = sent[name]
	}
	// The swap comes after the listing. If it succeeds, no later process can have stored a listed file.
	if err := s.writeIndex(ctx, next); err != nil {
		return err
	}
	s.unused = slices.DeleteFunc(slices.AppendSeq(s.unused, maps.Keys(sent)), func(name string) bool { return slices.Contains(names, name) })
	return nil
}

// listStored finds out what NATS holds, at first and after a failure, when a reply or the whole store may have been lost.
func (s *shared) listStored(ctx context.Context, sent map[string]sharedFile) error {
	stored, err := s.readIndex(ctx)
	if err != nil {
		return err
	}
	if stored.Writer != "" && stored.Writer != s.index.Writer {
		return journal.ErrFenced
	}
	s.unused, err = s.store.Names(ctx)
	if err != nil {
		return err
	}
	maps.DeleteFunc(sent, func(name string, _ sharedFile) bool { return !slices.Contains(s.unused, name) })
	s.listed = true
	return nil
}

func (s *shared) upload(ctx context.Context, name string) (sharedFile, error) {
	described, err := s.describe(name)
	if err != nil {
		return described, err
	}
	file, err := os.Open(filepath.Join(s.folder, name))
	if err != nil {
		return described, err
	}
	defer file.Close()
	return described, s.store.Put(ctx, name, file, described.Bytes)
}

// removeUnindexed frees the room of what a failed checkpoint has stored, which only one that succeeds would otherwise do.
func (s *shared) removeUnindexed(ctx context.Context) {
	names, err := s.store.Names(ctx)
	if err != nil {
		return
	}
	// The index is read after the listing, so that no listed file can be a later process's.
	if stored, err := s.readIndex(ctx); err == nil && stored.Writer == s.index.Writer {
		s.unused = slices.DeleteFunc(names, func(name string) bool { return stored.Files[name] != sharedFile{} })
		s.removeUnused(ctx)
	}
}

// removeUnused stops at a failure, and leaves the rest to the next checkpoint.
func (s *shared) removeUnused(ctx context.Context) {
	slices.Sort(s.unused)
	s.unused = slices.Compact(s.unused)
	for len(s.unused) > 0 {
		if err := s.store.Remove(ctx, s.unused[0]); err != nil {
			return
		}
		s.unused = s.unused[1:]
	}
}
