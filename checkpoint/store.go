package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/pipeline"
)

// maxDeltas bounds the files that a load has to read.
const maxDeltas = 32

// Store is a folder of one engine's checkpoints, a file for each. One goroutine of one process at a time may use it.
type Store struct {
	folder string
	keep   int
	// files are the checkpoints in use, oldest first. Any other checkpoint file is removed after the next save.
	files  []file
	lastID uint64
	// chain is what a delta would build on, or nil.
	chain *chain
}

// chain is a whole image and the deltas after it.
type chain struct {
	base, last            uint64
	baseBytes, deltaBytes int64
	attached              map[string]bool
}

func (c *chain) add(f file, size int64, attachments map[string]string) {
	c.last = f.id
	if f.id == f.base {
		c.base, c.baseBytes, c.attached = f.id, size, map[string]bool{}
	} else {
		c.deltaBytes += size
	}
	for name := range attachments {
		c.attached[name] = true
	}
}

// Info describes a stored checkpoint.
type Info struct {
	// ID rises with each save.
	ID uint64
	// Bytes is the size of the checkpoint's own file, without the files that it builds on.
	Bytes int64
	// Whole is false for a delta.
	Whole bool
}

// Open returns the store in a folder, which the first save creates.
// Each save removes what the newest keep checkpoints do not need.
func Open(folder string, keep int) (*Store, error) {
	s := &Store{folder: folder, keep: max(keep, 1)}
	files, err := s.list()
	if len(files) > 0 {
		s.files, s.lastID = files, files[len(files)-1].id
	}
	return s, err
}

func (s *Store) list() ([]file, error) {
	entries, err := os.ReadDir(s.folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return nil, err
	}
	var files []file
	for _, entry := range entries {
		if f, ok := parseName(entry.Name()); ok {
			files = append(files, f)
		}
	}
	slices.SortFunc(files, func(a, b file) int { return cmp.Compare(a.id, b.id) })
	return files, nil
}

// IDs returns the checkpoints' ids, newest first.
func (s *Store) IDs() []uint64 {
	var ids []uint64
	for _, f := range slices.Backward(s.files) {
		ids = append(ids, f.id)
	}
	return ids
}

// Load reads a checkpoint, with all that it builds on. It fails with [ErrDamaged], with engine.ErrNewerFormat, or with an I/O error.
func (s *Store) Load(id uint64) (Checkpoint, Info, error) { return s.load(id, true) }

// LoadInParts is Load with a function in place of c.Images. The function does what [engine.Restore] would do with them, but reads
// a part at a time, so the images are never in memory whole. It can be called until the next save.
func (s *Store) LoadInParts(id uint64) (c Checkpoint, info Info, restore func(engine.Config) (*engine.Engine, error), err error) {
	c, info, err = s.load(id, false)
	if err != nil {
		return Checkpoint{}, Info{}, nil, err
	}
	images, end := c.Images, s.index(id)+1
	files := slices.Clone(s.files[end-len(images) : end])
	c.Images = nil
	var unverified []file
	return c, info, func(config engine.Config) (*engine.Engine, error) {
		for _, f := range unverified {
			if _, err := f.verify(s.folder); err != nil {
				return nil, err
			}
		}
		unverified = files // another call may come much later
		p, err := pipeline.RestoreInParts(config, images, func(image, part int) ([]byte, error) { return files[image].readPart(s.folder, part) })
		return (*engine.Engine)(p), err
	}, nil
}

func (s *Store) load(id uint64, withParts bool) (Checkpoint, Info, error) {
	last := s.index(id)
	if last < 0 {
		return Checkpoint{}, Info{}, fmt.Errorf("checkpoint %d: %w", id, fs.ErrNotExist)
	}
	base := s.files[last].base
	first := s.index(base)
	if first < 0 || uint64(last-first) != id-base {
		return Checkpoint{}, Info{}, fmt.Errorf("a file that checkpoint %d builds on: %w", id, fs.ErrNotExist)
	}
	loaded, links := Checkpoint{Attachments: map[string]string{}}, &chain{}
	var info Info
	for _, f := range s.files[first : last+1] {
		c, size, err := f.read(s.folder, withParts)
		if err != nil {
			return Checkpoint{}, Info{}, err
		}
		loaded.Meta, loaded.Images = c.meta, append(loaded.Images, c.image)
		maps.Copy(loaded.Attachments, c.attachments)
		links.add(f, size, c.attachments)
		info = Info{ID: f.id, Bytes: size, Whole: c.image.Whole}
	}
	s.chain = links
	return loaded, info, nil
}

func (s *Store) index(id uint64) int {
	return slices.IndexFunc(s.files, func(f file) bool { return f.id == id })
}

// Discard drops a checkpoint, so that it does not count towards the number kept. Its file is removed after the next save.
func (s *Store) Discard(id uint64) {
	s.files = slices.DeleteFunc(s.files, func(f file) bool { return f.id == id })
	s.chain = nil
}

// WantsWhole reports whether the next image should be a whole one: there is nothing to build on, as after a failed save,
// or the deltas have become many or outweigh their base.
func (s *Store) WantsWhole() bool {
	c := s.chain
	return c == nil || c.last != s.lastID || c.last-c.base >= maxDeltas || c.deltaBytes > c.baseBytes
}

// Save stores a checkpoint durably, or not at all. It has one image: a whole one, or the delta after the checkpoint
// that was last saved or loaded.
func (s *Store) Save(c Checkpoint) (Info, error) {
	if len(c.Images) != 1 {
		s.chain = nil
		return Info{}, errors.New("a checkpoint is saved with one image")
	}
	return s.save(content{meta: c.Meta, image: c.Images[0], attachments: maps.Clone(c.Attachments)})
}

// SaveSnapshot is Save with the image of a snapshot that has not been encoded, in place of c.Images.
// It encodes and writes a part at a time, so the image is never in memory whole.
func (s *Store) SaveSnapshot(c Checkpoint, snapshot *engine.Snapshot) (Info, error) {
	return s.save(content{meta: c.Meta, image: engine.Image{Whole: pipeline.IsWhole(snapshot)}, snapshot: snapshot, attachments: maps.Clone(c.Attachments)})
}

func (s *Store) save(stored content) (Info, error) {
	links := s.chain
	s.chain = nil
	f := file{id: s.lastID + 1}
	switch {
	case stored.image.Whole:
		f.base, links = f.id, &chain{}
	case links == nil || links.last != s.lastID:
		return Info{}, errors.New("a delta has no checkpoint to build on")
	default:
		f.base = links.base
		maps.DeleteFunc(stored.attachments, func(name, _ string) bool { return links.attached[name] })
	}
	f, size, err := s.write(f, stored)
	if err != nil {
		return Info{}, err
	}
	links.add(f, size, stored.attachments)
	s.files, s.chain = append(s.files, f), links
	s.prune()
	return Info{ID: f.id, Bytes: size, Whole: stored.image.Whole}, nil
}

func (s *Store) write(f file, c content) (_ file, size int64, err error) {
	if err := s.checkBase(f); err != nil {
		return f, 0, err
	}
	if err := os.MkdirAll(s.folder, 0o700); err != nil {
		return f, 0, err
	}
	temp := filepath.Join(s.folder, tempName)
	f.sum, size, err = c.write(temp)
	if err == nil {
		err = os.Rename(temp, filepath.Join(s.folder, f.name()))
	}
	if err != nil {
		_ = os.Remove(temp) // the disk may be full
		return f, 0, err
	}
	s.lastID = f.id
	return f, size, syncFolder(s.folder)
}

// checkBase fails if a file that the next delta builds on has been removed, since the delta could never be loaded.
func (s *Store) checkBase(next file) error {
	for _, f := range s.files {
		if f.id < next.base {
			continue
		}
		if _, err := os.Stat(filepath.Join(s.folder, f.name())); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) oldestKept() file { return s.files[max(0, len(s.files)-s.keep)] }

// prune ignores failures: it is tried again after the next save.
func (s *Store) prune() {
	base := s.oldestKept().base
	s.files = slices.DeleteFunc(s.files, func(f file) bool { return f.id < base })
	present, _ := s.list()
	for _, f := range slices.Backward(present) { // newest first, so that a crash leaves no delta without its base
		if !slices.Contains(s.files, f) {
			_ = os.Remove(filepath.Join(s.folder, f.name()))
		}
	}
}

// OldestMeta returns the Meta of the oldest checkpoint that is kept to fall back on.
func (s *Store) OldestMeta() ([]byte, error) {
	if len(s.files) == 0 {
		return nil, fs.ErrNotExist
	}
	return s.oldestKept().readMeta(s.folder)
}
