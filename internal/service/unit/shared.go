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
	"github.com/cepd/cepd/internal/nats/natsio"
)

const indexVersion = 1

// shared keeps a cluster's copy of a unit's checkpoint folder. The files never change, so each is sent once, and a delta
// costs its own size. Whoever opens the unit rewrites the index, which fences the process before it off the copy.
type shared struct {
	shelf  *natsio.Shelf
	folder string
	log    *slog.Logger
	fault  *natsio.Fault
	// index is what is stored at revision, under this process's name.
	index    index
	revision uint64
	// unused are stored files to remove. They include what earlier processes left once swept is set.
	unused []string
	swept  bool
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
	s := &shared{folder: checkpointFolder(o.Data, o.Name()), log: log, fault: natsio.NewFault("storing a checkpoint in NATS", log)}
	claiming, cancel := context.WithTimeout(ctx, natsTimeout)
	defer cancel()
	var err error
	if s.shelf, err = o.Conn.OpenShelf(claiming, o.Name()); err != nil {
		return nil, err
	}
	for err = natsio.ErrMoved; errors.Is(err, natsio.ErrMoved); {
		err = s.claim(claiming)
	}
	if err != nil {
		return nil, err
	}
	if s.behind = s.folderIsNewer(); s.behind {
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

// readIndex takes a damaged one for an empty one, as a damaged checkpoint counts for none.
func (s *shared) readIndex(ctx context.Context) (stored index, err error) {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	data, revision, err := s.shelf.Index.Read(ctx)
	if err != nil {
		return stored, err
	}
	damage := json.Unmarshal(data, &stored)
	if s.revision = revision; stored.Version > indexVersion {
		return stored, newerFormat("the cluster's checkpoints have", stored.Version, indexVersion)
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
	revision, err := s.shelf.Index.Swap(ctx, data, s.revision)
	if err == nil {
		s.index, s.revision = next, revision
	}
	return err
}

// folderIsNewer holds for a lone process's folder, and after a crash between storing a checkpoint and sharing it.
func (s *shared) folderIsNewer() bool {
	copied, err := readMeta(s.index.Newest)
	if err != nil {
		return len(s.index.Files) == 0
	}
	store, err := checkpoint.Open(s.folder, 1)
	if err != nil {
		return false
	}
	data, _ := store.OldestMeta() // with one kept, that is the newest
	own, err := readMeta(data)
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

func (s *shared) localFiles() (names []string, err error) {
	entries, err := os.ReadDir(s.folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if isCheckpointFile(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names, nil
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

// fetch gets the files that the folder lacks, and removes those of an earlier time on this node.
func (s *shared) fetch(ctx context.Context) error {
	if err := os.MkdirAll(s.folder, 0o700); err != nil {
		return err
	}
	for name, wanted := range s.index.Files {
		if present, err := s.describe(name); err == nil && present == wanted {
			continue
		}
		if err := s.download(ctx, name); errors.Is(err, natsio.ErrNoObject) {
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
	present, err := s.localFiles()
	for _, name := range present {
		if _, counts := s.index.Files[name]; !counts {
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
	if err := errors.Join(s.shelf.Get(ctx, name, file), file.Close()); err != nil {
		_ = os.Remove(file.Name()) // a full disk gets its room back
		return err
	}
	return os.Rename(file.Name(), filepath.Join(s.folder, name))
}

// send makes the copy what the folder is. It tries until ctx ends, or patience has passed if that is set.
func (s *shared) send(ctx context.Context, newest []byte, patience time.Duration) error {
	sent := maps.Clone(s.index.Files)
	if sent == nil {
		sent = map[string]sharedFile{}
	}
	for began := time.Now(); ; {
		err := s.trySend(ctx, newest, sent)
		if s.behind = err != nil; err == nil {
			s.fault.Clear()
			s.removeUnused(ctx)
			return nil
		}
		_, ofDisk := errors.AsType[*fs.PathError](err)
		if s.swept = false; ofDisk || errors.Is(err, natsio.ErrFenced) || patience > 0 && time.Since(began) > patience || s.fault.Wait(ctx, err) != nil {
			return fmt.Errorf("store it in NATS: %w", err)
		}
	}
}

// trySend adds the files that it has stored to sent.
func (s *shared) trySend(ctx context.Context, newest []byte, sent map[string]sharedFile) error {
	if !s.swept {
		if err := s.takeStock(ctx, sent); err != nil {
			return err
		}
	}
	names, err := s.localFiles()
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
	// The swap comes after the listing, and so shows that none of the unused files is a successor's.
	if err := s.writeIndex(ctx, next); err != nil {
		return err
	}
	s.unused = slices.DeleteFunc(slices.AppendSeq(s.unused, maps.Keys(sent)), func(name string) bool { return slices.Contains(names, name) })
	return nil
}

// takeStock finds out what NATS holds, at first and after a failure: an answer may have been lost, or the store itself.
func (s *shared) takeStock(ctx context.Context, sent map[string]sharedFile) error {
	stored, err := s.readIndex(ctx)
	if err != nil {
		return err
	}
	if stored.Writer != "" && stored.Writer != s.index.Writer {
		return natsio.ErrFenced
	}
	if s.unused, err = s.shelf.Names(ctx); err != nil {
		return err
	}
	maps.DeleteFunc(sent, func(name string, _ sharedFile) bool { return !slices.Contains(s.unused, name) })
	s.swept = true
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
	return described, s.shelf.Put(ctx, name, file, described.Bytes)
}

// removeUnused leaves what it fails at to the next checkpoint.
func (s *shared) removeUnused(ctx context.Context) {
	slices.Sort(s.unused)
	for s.unused = slices.Compact(s.unused); len(s.unused) > 0 && s.shelf.Remove(ctx, s.unused[0]) == nil; {
		s.unused = s.unused[1:]
	}
}
