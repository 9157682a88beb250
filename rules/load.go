package rules

import (
	"io/fs"

	"github.com/cepd/cepd/internal/lang/yamlfile"
)

// Load reads rule files, and folders of them. In a folder it reads every .yaml, .yml and .json file at any depth,
// in the order of their names. It follows links, passes over names that start with a dot, and reads no file twice.
// A path that holds no rule and no list is a problem. The error is always [Problems], and comes with an empty set.
func Load(paths []string, options Options) (Set, error) {
	return load(yamlfile.Disk(), paths, options)
}

// LoadFS reads every rule file in a file system, as [Load] does in a folder.
func LoadFS(fsys fs.FS, options Options) (Set, error) {
	return load(yamlfile.TreeOf(fsys), []string{"."}, options)
}

// Parse reads one rule file, which may hold no rule. The name is for its problems and definitions.
func Parse(name string, data []byte, options Options) (Set, error) {
	return ParseFiles([]File{{Name: name, Data: data}}, options)
}

// File is a rule file in memory. Its name is for its problems and definitions, and may be empty.
type File struct {
	Name string
	Data []byte
}

// ParseFiles is [Parse] for several files, each of which can use the lists of the others.
// Each file may be as large as the limit. The limits on keys, items, rules and compiled size apply to all of them together.
func ParseFiles(files []File, options Options) (Set, error) {
	l := newLoader(options)
	allowance := newAllowance(l.options.Limits, splitTheFile)
	if len(files) > 1 {
		allowance = newAllowance(l.options.Limits, "send fewer files at once, or raise limits.ruleFileBytes")
	}
	for _, file := range files {
		l.parse(file.Name, file.Data, allowance)
	}
	return l.result()
}

func load(tree yamlfile.Tree, paths []string, options Options) (Set, error) {
	l := newLoader(options)
	for i, entries := range tree.Walk(paths) {
		found := false
		for _, entry := range entries {
			if l.read(tree, entry) {
				found = true
			}
		}
		if !found {
			l.files = append(l.files, yamlfile.Refused(paths[i], "there are no rules here; name a rule file, or a folder with .yaml, .yml or .json files"))
		}
	}
	return l.result()
}

// read reports whether the entry had anything in it, good or bad.
func (l *loader) read(tree yamlfile.Tree, entry yamlfile.Entry) (found bool) {
	err := entry.Err
	if err == nil {
		if entry.Repeated || entry.Info.IsDir() {
			return entry.Repeated
		}
		var data []byte
		data, err = tree.Read(entry.Path, l.options.Limits.FileBytes)
		if err == nil {
			return l.parse(entry.Path, data, newAllowance(l.options.Limits, splitTheFile))
		}
	}
	l.files = append(l.files, yamlfile.Unreadable(entry.Path, err))
	return true
}
