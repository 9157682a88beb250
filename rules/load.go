package rules

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/yamlfile"
)

// Load reads rule files, and folders of them. In a folder it reads every .yaml, .yml and .json file at any depth,
// in the order of their names. It follows links, passes over names that start with a dot, and reads no file twice.
// A path that holds no rule and no list is a problem. The error is always [Problems], and comes with an empty set.
func Load(paths []string, options Options) (Set, error) {
	disk := tree{
		open: func(name string) (fs.File, error) { return os.Open(name) },
		stat: os.Stat, readDir: os.ReadDir, join: filepath.Join,
	}
	return disk.load(paths, options)
}

// LoadFS reads every rule file in a file system, as [Load] does in a folder.
func LoadFS(fsys fs.FS, options Options) (Set, error) {
	return tree{
		open:    fsys.Open,
		stat:    func(name string) (fs.FileInfo, error) { return fs.Stat(fsys, name) },
		readDir: func(name string) ([]fs.DirEntry, error) { return fs.ReadDir(fsys, name) },
		join:    path.Join,
	}.load([]string{"."}, options)
}

// Parse reads one rule file, which may hold no rule. The name is for its problems and definitions.
func Parse(name string, data []byte, options Options) (Set, error) {
	l := newLoader(options)
	l.parse(name, data)
	return l.result()
}

// tree is where files come from. The disk is no fs.FS, which knows neither absolute paths nor "..".
type tree struct {
	open    func(string) (fs.File, error)
	stat    func(string) (fs.FileInfo, error)
	readDir func(string) ([]fs.DirEntry, error)
	join    func(...string) string
}

func (t tree) load(paths []string, options Options) (Set, error) {
	w := walker{tree: t, loader: newLoader(options), seen: map[int64][]fs.FileInfo{}}
	for _, name := range paths {
		w.found = false
		if info, err := t.stat(name); err != nil {
			w.unreadable(name, err)
		} else {
			w.visit(name, info)
		}
		if !w.found {
			w.refuse(Problem{
				File: name, Message: "there are no rules here; name a rule file, or a folder with .yaml, .yml or .json files",
			})
		}
	}
	return w.result()
}

type walker struct {
	tree
	*loader
	seen  map[int64][]fs.FileInfo // by size
	found bool                    // the path at hand has led to something, good or bad
}

func (w *walker) unreadable(name string, err error) {
	w.found = true
	w.refuse(Problem(yamlfile.Unreadable(name, err)))
}

func (w *walker) visit(name string, info fs.FileInfo) {
	if slices.ContainsFunc(w.seen[info.Size()], func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
		w.found = true
		return
	}
	w.seen[info.Size()] = append(w.seen[info.Size()], info)
	if info.IsDir() {
		w.folder(name)
	} else if data, err := yamlfile.ReadFile(w.open, name, w.options.Limits.FileBytes); err != nil {
		w.unreadable(name, err)
	} else if w.parse(name, data) {
		w.found = true
	}
}

func (w *walker) folder(name string) {
	entries, err := w.readDir(name)
	if err != nil {
		w.unreadable(name, err)
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		inner := w.join(name, entry.Name())
		wanted := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(entry.Name())))
		switch info, err := w.stat(inner); {
		case err != nil && (wanted || entry.IsDir()):
			w.unreadable(inner, err)
		case err == nil && (info.IsDir() || wanted && info.Mode().IsRegular()):
			w.visit(inner, info)
		}
	}
}
