// Package rulefiles owns finding the rule files under some paths, and noticing when they have changed.
package rulefiles

import (
	"errors"
	"os"
	"slices"

	"github.com/cepd/cepd/internal/lang/yamlfile"
)

// Find returns the files that rules.Load reads under these paths, in its order.
func Find(paths []string) ([]string, error) {
	t := survey(paths)
	names := make([]string, len(t.files))
	for i, file := range t.files {
		names[i] = file.Path
	}
	return names, errors.Join(t.errs...)
}

// tree is what lies under some paths.
type tree struct {
	files   []yamlfile.Entry
	folders []string
	errs    []error
}

func survey(paths []string) *tree {
	t := &tree{}
	for _, entry := range slices.Concat(yamlfile.Disk().Walk(paths)...) {
		switch {
		case entry.Err != nil:
			t.errs = append(t.errs, entry.Err)
		case entry.Repeated:
		case entry.Info.IsDir():
			t.folders = append(t.folders, entry.Path)
		default:
			t.files = append(t.files, entry)
		}
	}
	return t
}

// same reports whether no rule file has been written, replaced, added or removed between two surveys.
func (t *tree) same(other *tree) bool {
	sameFile := func(a, b yamlfile.Entry) bool {
		return a.Path == b.Path && os.SameFile(a.Info, b.Info) &&
			a.Info.Size() == b.Info.Size() && a.Info.Mode() == b.Info.Mode() && a.Info.ModTime().Equal(b.Info.ModTime())
	}
	sameError := func(a, b error) bool { return a.Error() == b.Error() }
	return slices.EqualFunc(t.files, other.files, sameFile) && slices.EqualFunc(t.errs, other.errs, sameError)
}
