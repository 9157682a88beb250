package yamlfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Tree is the disk or an fs.FS. The disk cannot be an fs.FS, since those allow neither absolute paths nor "..".
type Tree struct {
	open    func(string) (fs.File, error)
	stat    func(string) (fs.FileInfo, error)
	readDir func(string) ([]fs.DirEntry, error)
	join    func(...string) string
}

// Disk returns the files of the operating system.
func Disk() Tree {
	return Tree{
		open: func(name string) (fs.File, error) { return os.Open(name) },
		stat: os.Stat, readDir: os.ReadDir, join: filepath.Join,
	}
}

// TreeOf returns the files of a file system.
func TreeOf(fsys fs.FS) Tree {
	return Tree{
		open:    fsys.Open,
		stat:    func(name string) (fs.FileInfo, error) { return fs.Stat(fsys, name) },
		readDir: func(name string) ([]fs.DirEntry, error) { return fs.ReadDir(fsys, name) },
		join:    path.Join,
	}
}

// Read returns a file's content. It stops one byte past the limit, so that the caller can tell a file that is too large.
func (t Tree) Read(name string, limit int) ([]byte, error) {
	file, err := t.open(name)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	return data, errors.Join(err, file.Close())
}

// Unreadable is [Refused] for a file or folder that cannot be read.
func Unreadable(name string, err error) *File {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return Refused(name, "cannot read it: "+err.Error())
}

// Entry is a file or a folder that a walk has met. It has Info or Err.
type Entry struct {
	Path string
	Info fs.FileInfo
	Err  error
	// Repeated says that the walk has met it before, perhaps under another name.
	Repeated bool
}

// Walk returns, for each path, itself and then the folders and the .yaml, .yml and .json files below it, in the order
// of their names. It follows links, skips names that start with a dot, and enters no folder twice.
func (t Tree) Walk(paths []string) [][]Entry {
	w := walker{Tree: t, seen: map[int64][]fs.FileInfo{}}
	found := make([][]Entry, len(paths))
	for i, name := range paths {
		if info, err := t.stat(name); err != nil {
			found[i] = []Entry{{Path: name, Err: err}}
		} else {
			found[i] = w.appendEntries(nil, name, info)
		}
	}
	return found
}

type walker struct {
	Tree
	seen map[int64][]fs.FileInfo // by size
}

func (w walker) appendEntries(found []Entry, name string, info fs.FileInfo) []Entry {
	if slices.ContainsFunc(w.seen[info.Size()], func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
		return append(found, Entry{Path: name, Info: info, Repeated: true})
	}
	w.seen[info.Size()] = append(w.seen[info.Size()], info)
	found = append(found, Entry{Path: name, Info: info})
	if !info.IsDir() {
		return found
	}
	children, err := w.readDir(name)
	if err != nil {
		found = append(found, Entry{Path: name, Err: err})
	}
	for _, child := range children {
		if strings.HasPrefix(child.Name(), ".") {
			continue
		}
		inner := w.join(name, child.Name())
		wanted := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(child.Name())))
		switch info, err := w.stat(inner); {
		case err != nil && (wanted || child.IsDir()):
			found = append(found, Entry{Path: inner, Err: err})
		case err == nil && (info.IsDir() || wanted && info.Mode().IsRegular()):
			found = w.appendEntries(found, inner, info)
		}
	}
	return found
}
