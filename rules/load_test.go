package rules

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
)

func ruleNamed(id string) *fstest.MapFile {
	return &fstest.MapFile{Data: []byte(`{"id": "` + id + `", "pattern": [{"begin": "s"}]}`)}
}

// inFolder makes the files, and links to their targets, in a new working directory.
func inFolder(t *testing.T, files fstest.MapFS, links map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.CopyFS(".", files); err != nil {
		t.Fatal(err)
	}
	for name, target := range links {
		if err := os.Symlink(target, name); err != nil {
			t.Skip("this system makes no links:", err)
		}
	}
}

func wantRules(t *testing.T, want string, paths ...string) Set {
	t.Helper()
	set, err := Load(paths, Options{})
	if got := places(set.Rules); got != want || err != nil {
		t.Fatalf("Load(%q) gives %q, %v; want %q", paths, got, err, want)
	}
	return set
}

func TestFolders(t *testing.T) {
	files := fstest.MapFS{
		"r/z.yaml": ruleNamed("z"), "r/a.json": ruleNamed("a"), "r/m/deep/n.YML": ruleNamed("n"), "r/empty.yaml": {},
		"r/.hidden.yaml": ruleNamed("h"), "r/.git/g.yaml": ruleNamed("g"), "r/notes.txt": ruleNamed("t"), "r/z.yaml~": ruleNamed("z"),
	}
	inFolder(t, files, nil)
	if set := wantRules(t, "a:1 n:1 z:1", "r"); set.Rules[1].File != filepath.FromSlash("r/m/deep/n.YML") {
		t.Errorf("the file is %q", set.Rules[1].File)
	}
	wantRules(t, "t:1 h:1", "r/notes.txt", "r/.hidden.yaml")
	wantRules(t, "z:1 a:1 n:1", "r/z.yaml", "r", "./r/a.json")

	set, err := LoadFS(files, Options{})
	if got := places(set.Rules); got != "a:1 n:1 z:1" || err != nil {
		t.Errorf("LoadFS gives %q, %v", got, err)
	}
}

func TestConfigMapLayout(t *testing.T) {
	inFolder(t,
		fstest.MapFS{"r/..2026_01_01/a.yaml": ruleNamed("a"), "r/..2026_01_01/sub/b.yaml": ruleNamed("b")},
		map[string]string{"r/..data": "..2026_01_01", "r/a.yaml": "..data/a.yaml", "r/sub": "..data/sub", "r/loop": "."})
	if set := wantRules(t, "a:1 b:1", "r"); set.Rules[0].File != filepath.FromSlash("r/a.yaml") {
		t.Errorf("the file is %q", set.Rules[0].File)
	}
}

func TestProblemsOfAllFilesAtOnce(t *testing.T) {
	inFolder(t,
		fstest.MapFS{"r/a.yaml": ruleNamed("x"), "r/b.yaml": ruleNamed("x"), "r/d.yaml": {Data: make([]byte, 101)}, "none/notes.txt": {}},
		map[string]string{"r/c.yaml": "gone"})
	_, err := Load([]string{"r", "missing", "none"}, Options{Limits: Limits{FileBytes: 100}})
	wantProblems(t, err,
		"b.yaml:1:8: first used at "+filepath.FromSlash("r/a.yaml:1"), "c.yaml: cannot read it", "d.yaml: over the limit of 100 bytes",
		"missing: cannot read it", "none: no rules here")
}
