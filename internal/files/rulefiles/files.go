// Package rulefiles finds the rule files under some paths, and notices when they change. Start at [Find] and [Watcher].
package rulefiles

import (
	"errors"
	"os"
	"slices"

	"github.com/cepd/cepd/internal/lang/yamlfile"
)

// Find returns the files that rules.Load reads under these paths, in its order.
func Find(paths []string) ([]string, error) {
	l := scan(paths)
	names := make([]string, len(l.files))
	for i, file := range l.files {
		names[i] = file.Path
	}
	return names, errors.Join(l.errs...)
}

// listing is the files and folders under some paths, at one moment.
type listing struct {
	files   []yamlfile.Entry
	folders []string
	errs    []error
}

func scan(paths []string) *listing {
	l := &listing{}
	for _, entry := range slices.Concat(yamlfile.Disk().Walk(paths)...) {
		switch {
		case entry.Err != nil:
			l.errs = append(l.errs, entry.Err)
		case entry.Repeated:
		case entry.Info.IsDir():
			l.folders = append(l.folders, entry.Path)
		default:
			l.files = append(l.files, entry)
		}
	}
	return l
}

// same reports whether no rule file has been written, replaced, added or removed between two scans.
func (l *listing) same(other *listing) bool {
	sameFile := func(a, b yamlfile.Entry) bool {
		return a.Path == b.Path && os.SameFile(a.Info, b.Info) &&
			a.Info.Size() == b.Info.Size() && a.Info.Mode() == b.Info.Mode() && a.Info.ModTime().Equal(b.Info.ModTime())
	}
	sameError := func(a, b error) bool { return a.Error() == b.Error() }
	return slices.EqualFunc(l.files, other.files, sameFile) && slices.EqualFunc(l.errs, other.errs, sameError)
}
