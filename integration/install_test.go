package integration

import (
	"debug/elf"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

var release = flag.Bool("release", false, "also test scripts/release, which compiles everything anew")

// shell runs a script that must succeed, and returns its standard output.
func shell(t *testing.T, dir, script string, variables ...string) string {
	t.Helper()
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("bash is not installed")
	}
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "bash", "-e", "-o", "pipefail", "-c", script)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = slices.Concat(os.Environ(), []string{"PATH=" + filepath.Dir(binary) + ":" + os.Getenv("PATH")}, variables)
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s\n%v: %s%s", script, err, stdout, &stderr)
	}
	return string(stdout)
}

func projectRoot(t *testing.T) string {
	t.Helper()
	root, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	return root
}

// wantSelfContained runs a copy of a binary with no environment, in a folder that holds nothing else.
func wantSelfContained(t *testing.T, path string) {
	t.Helper()
	out := shell(t, t.TempDir(), `
		cp "$CEPD" .
		timeout 60 env -i ./cepd demo | sed -n '/ card-testing /{p;q;}'
		echo '{id: any, pattern: [{begin: a}]}' >r.yaml
		echo '{"ts": "2026-07-01 12:00:00"}' | env -i ./cepd run --rules r.yaml --time-zone Asia/Tokyo`, "CEPD="+path)
	if !strings.Contains(out, " card-testing ") || !strings.Contains(out, `"time":"2026-07-01T03:00:00Z"`) {
		t.Errorf("demo and run printed:\n%s", out)
	}
}

func needLinux(t *testing.T) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("this test needs Linux")
	}
}

func TestInstallFromAClone(t *testing.T) {
	needLinux(t)
	wantSelfContained(t, binary)
}

func TestInstallFromAnArchive(t *testing.T) {
	needLinux(t)
	if !*release {
		t.Skip("runs with -release")
	}
	dist := t.TempDir()
	name := "cepd_v1.2.3_linux_" + runtime.GOARCH
	out := shell(t, dist, `
		DIST=. "$ROOT/scripts/release" v1.2.3 "linux/$ARCH"
		sha256sum --check cepd_v1.2.3_checksums.txt
		tar -xzf "$NAME.tar.gz"
		cd "$NAME"
		./cepd version
		./cepd test examples/rules
		cmp LICENSE "$ROOT/LICENSE"
		grep '^====' THIRD-PARTY-LICENSES`, "ROOT="+projectRoot(t), "ARCH="+runtime.GOARCH, "NAME="+name)
	for _, want := range []string{name + ".tar.gz: OK\n", "cepd v1.2.3\n", "nats-server/v2: LICENSE"} {
		if !strings.Contains(out, want) {
			t.Errorf("no %q in:\n%s", want, out)
		}
	}
	packaged := filepath.Join(dist, name, "cepd")
	program, err := elf.Open(packaged)
	if err != nil {
		t.Fatal(err)
	}
	defer program.Close()
	if program.Section(".interp") != nil {
		t.Error("the binary is not static")
	}
	wantSelfContained(t, packaged)
}

func TestInstallAsALibrary(t *testing.T) {
	example := projectFile(t, "pattern/example_test.go")
	program := strings.NewReplacer("package pattern_test", "package main", "func Example()", "func main()").Replace(example)
	dir := folderWith(t, map[string]string{"main.go": program, "go.sum": projectFile(t, "go.sum")})
	out := shell(t, dir, `
		go mod init example.com/embedder
		go mod edit -require "$MODULE@v0.0.0" -replace "$MODULE=$ROOT"
		go run -mod=mod .
		go list -deps .`,
		"MODULE="+quoted(t, projectFile(t, "go.mod"), `module (\S+)`)[0], "ROOT="+projectRoot(t), "GOWORK=off")
	if want := quoted(t, example, `// Output: (.*\n)`)[0]; !strings.HasPrefix(out, want) {
		t.Errorf("want %sgot %s", want, out)
	}
	for _, heavy := range []string{"nats-io", "bbolt", "cobra", "net/http"} {
		if strings.Contains(out, heavy) {
			t.Errorf("the engine brings %s into a program", heavy)
		}
	}
}

func TestCompletionOffersValuesAndFiles(t *testing.T) {
	const noFiles, anyFile, yamlFiles, folders = ":4", ":0", "yaml yml json :8", ":16"
	for line, want := range map[string]string{
		"back":                    "backtest " + noFiles,
		"run --time-unit ":        "s ms us ns " + noFiles,
		"run --workers ":          noFiles,
		"run --rules ":            yamlFiles,
		"run --rules r.yaml ":     anyFile,
		"check ":                  yamlFiles,
		"serve ":                  noFiles,
		"serve --config ":         yamlFiles,
		"serve --data ":           folders,
		"serve --from-savepoint ": anyFile,
		"savepoint inspect ":      anyFile,

		"test missing --rule ":                      noFiles,
		"test r.yaml --rule ":                       "one two " + noFiles,
		"backtest r.yaml --rule ":                   "one two " + noFiles,
		"explain --rules r.yaml events.csv --rule ": "one two " + noFiles,
	} {
		dir := folderWith(t, map[string]string{"r.yaml": "[{id: one, pattern: [{begin: a}]}, {id: two, pattern: [{begin: a}]}]"})
		got := runToEnd(t, dir, "", strings.Split("__completeNoDesc "+line, " ")...).stdout
		got = strings.Join(strings.Fields(got), " ")
		if got != want {
			t.Errorf("cepd %s<tab> offers %q, want %q", line, got, want)
		}
	}
}

func TestCompletionInBash(t *testing.T) {
	const library = "/usr/share/bash-completion/bash_completion"
	if _, err := os.Stat(library); err != nil {
		t.Skip("bash-completion is not installed")
	}
	got := shell(t, t.TempDir(), `
		set +e
		source `+library+`
		source <(cepd completion bash)
		COMP_WORDS=(cepd run --end la) COMP_CWORD=3 COMP_LINE='cepd run --end la' COMP_POINT=17
		__start_cepd
		echo "${COMPREPLY[@]}"`)
	if got != "last-event\n" {
		t.Errorf("bash offers %q", got)
	}
}
