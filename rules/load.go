package rules

import (
	"io/fs"
	"slices"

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
	sources := make([]source, len(files))
	for i, file := range files {
		sources[i] = l.open(file.Name, file.Data, allowance)
	}
	stop := decodeAhead(sources)
	for _, s := range sources {
		l.parse(s)
	}
	stop()
	return l.result()
}

func load(tree yamlfile.Tree, paths []string, options Options) (Set, error) {
	l := newLoader(options)
	sources, found := make([][]source, len(paths)), make([]bool, len(paths))
	for i, entries := range tree.Walk(paths) {
		for _, entry := range entries {
			if entry.Err == nil && (entry.Repeated || entry.Info.IsDir()) {
				found[i] = found[i] || entry.Repeated
			} else {
				sources[i] = append(sources[i], l.read(tree, entry))
			}
		}
	}
	stop := decodeAhead(slices.Concat(sources...))
	for i, path := range paths {
		for _, s := range sources[i] {
			found[i] = l.parse(s) || found[i]
		}
		if !found[i] {
			l.files = append(l.files, yamlfile.Refused(path, "there are no rules here; name a rule file, or a folder with .yaml, .yml or .json files"))
		}
	}
	stop()
	return l.result()
}

func (l *loader) read(tree yamlfile.Tree, entry yamlfile.Entry) source {
	var data []byte
	err := entry.Err
	if err == nil {
		data, err = tree.Read(entry.Path, l.options.Limits.FileBytes)
	}
	if err != nil {
		return source{name: entry.Path, file: yamlfile.Unreadable(entry.Path, err)}
	}
	return l.open(entry.Path, data, newAllowance(l.options.Limits, splitTheFile))
}
