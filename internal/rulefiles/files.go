// Package rulefiles owns finding the rule files under some paths, and noticing when they have changed.
package rulefiles

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Find returns the files that rules.Load reads under these paths, in its order.
func Find(paths []string) ([]string, error) {
	t := survey(paths)
	names := make([]string, len(t.files))
	for i, file := range t.files {
		names[i] = file.path
	}
	return names, errors.Join(t.errs...)
}

// tree is what lies under some paths. Links are followed, and names that start with a dot are passed over.
type tree struct {
	files   []file
	folders []string
	errs    []error
	seen    map[int64][]fs.FileInfo // by size
}

type file struct {
	path string
	info fs.FileInfo
}

func survey(paths []string) *tree {
	t := &tree{seen: map[int64][]fs.FileInfo{}}
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil {
			t.errs = append(t.errs, err)
		} else {
			t.visit(path, info)
		}
	}
	return t
}

func (t *tree) visit(path string, info fs.FileInfo) {
	if slices.ContainsFunc(t.seen[info.Size()], func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
		return
	}
	t.seen[info.Size()] = append(t.seen[info.Size()], info)
	if !info.IsDir() {
		t.files = append(t.files, file{path, info})
		return
	}
	t.folders = append(t.folders, path)
	entries, err := os.ReadDir(path)
	if err != nil {
		t.errs = append(t.errs, err)
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		inner := filepath.Join(path, entry.Name())
		wanted := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(inner)))
		switch info, err := os.Stat(inner); {
		case err != nil && (wanted || entry.IsDir()):
			t.errs = append(t.errs, err)
		case err == nil && (info.IsDir() || wanted && info.Mode().IsRegular()):
			t.visit(inner, info)
		}
	}
}

// same reports whether no rule file has been written, replaced, added or removed between two surveys.
func (t *tree) same(other *tree) bool {
	sameFile := func(a, b file) bool {
		return a.path == b.path && os.SameFile(a.info, b.info) &&
			a.info.Size() == b.info.Size() && a.info.Mode() == b.info.Mode() && a.info.ModTime().Equal(b.info.ModTime())
	}
	sameError := func(a, b error) bool { return a.Error() == b.Error() }
	return slices.EqualFunc(t.files, other.files, sameFile) && slices.EqualFunc(t.errs, other.errs, sameError)
}
