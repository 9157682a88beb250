package integration

// The TestCompat tests hold the tree to what a release did, which is kept in a folder of golden files.
// With -record they write that folder instead, as scripts/compat has them do. The promises are in docs/upgrading.md.

import (
	"archive/zip"
	"crypto/sha256"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

var (
	goldenFolder  = flag.String("golden", "testdata/release", "the folder of the golden files that the TestCompat tests use")
	releaseSource = flag.String("record", "", "write the golden files, from the release whose source is in this folder; needs -binary")
	thorough      = flag.Bool("thorough", false, "run the benchmark at its full size, and keep whole outputs beside their digests")
)

func recording() bool { return *releaseSource != "" }

// must fails the test if err is not nil.
func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeGolden(t *testing.T, name, content string) {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(*goldenFolder, name), []byte(content), 0o644))
}

func readGolden(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(*goldenFolder, name))
	must(t, err)
	return string(content)
}

// golden returns what the release gave under a name. While recording, that is got.
func golden(t *testing.T, name, got string) string {
	t.Helper()
	if recording() {
		writeGolden(t, name, got)
	}
	return readGolden(t, name)
}

// outputs are texts that must be the release's, byte for byte. Only their digests are committed.
type outputs struct {
	names []string
	texts map[string]string
}

func (o *outputs) add(name, text string) {
	if o.texts == nil {
		o.texts = map[string]string{}
	}
	o.names = append(o.names, name)
	o.texts[name] = asReleased(text)
}

// addedReason is the one field that records have gained since the release: the reason of a resolved record.
// It follows the record's match, or in an explanation its kind.
var addedReason = regexp.MustCompile(`("match": ?"[0-9a-f]{32}"),\s*"reason": ?"[a-z]+"|(RESOLVED) \([a-z]+\)`)

// addedPaging is what explanations have gained to name a moment, and to go back to earlier ones.
var addedPaging = regexp.MustCompile(`(?m)^( {6}"id"| {2}"earlier"): "[^"]*",\n|; --through \S+ lists them`)

// asReleased leaves out what an output has gained since the release.
func asReleased(text string) string {
	return strings.Replace(addedPaging.ReplaceAllString(addedReason.ReplaceAllString(text, "$1$2"), ""), `"notes": []`, `"notes": null`, 1)
}

func (o *outputs) wantAsReleased(t *testing.T, file string) {
	t.Helper()
	digests := make([]string, len(o.names))
	for i, name := range o.names {
		text := o.texts[name]
		digests[i] = fmt.Sprintf("%.8x %6d lines  %s\n", sha256.Sum256([]byte(text)), strings.Count(text, "\n"), name)
	}
	released := golden(t, file+".sum", strings.Join(digests, ""))
	if n := strings.Count(released, "\n"); n != len(digests) {
		t.Errorf("got %d outputs, and the release gave %d", len(digests), n)
	}
	for i, name := range o.names {
		if *thorough {
			wantSameLines(t, name, o.texts[name], golden(t, fmt.Sprint(file, ".", i, ".out"), o.texts[name]))
		} else if !strings.Contains(released, digests[i]) {
			t.Errorf("%s is not what the release gave; scripts/compat shows the difference", name)
		}
	}
}

// wantSameLines reports the first line that differs.
func wantSameLines(t *testing.T, name, got, want string) {
	t.Helper()
	gotLines, wantLines := strings.Split(got+"\n(the end)", "\n"), strings.Split(want+"\n(the end)", "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			t.Errorf("%s: line %d is\n%s\nand the release gave\n%s", name, i+1, gotLines[i], wantLines[i])
			return
		}
	}
}

// packGolden stores a folder as a golden file.
func packGolden(t *testing.T, name, dir string) {
	t.Helper()
	var packed strings.Builder
	archive := zip.NewWriter(&packed)
	must(t, archive.AddFS(os.DirFS(dir)))
	must(t, archive.Close())
	writeGolden(t, name, packed.String())
}

// unpackGolden returns a temporary copy of a folder that packGolden has stored.
func unpackGolden(t *testing.T, name string) (dir string) {
	t.Helper()
	archive, err := zip.OpenReader(filepath.Join(*goldenFolder, name))
	must(t, err)
	defer archive.Close()
	dir = t.TempDir()
	must(t, os.CopyFS(dir, archive))
	return dir
}

// compatSource is the source that testdata/compat/rules.yaml reads. No clock moves its time.
const compatSource = `{name: events, create: true, start: all, time: {outOfOrderness: 2s, idle: "off"}, dedupe: {by: id, for: 1m}, redact: [card.number]}`

// compatEvents returns the same 600 events every time: five minutes of them, with some late, invalid or sent twice.
func compatEvents() (events []string) {
	random := rand.New(rand.NewPCG(13, 0))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	start := time.Date(2025, time.March, 14, 22, 56, 0, 0, time.UTC) // a day ends in Berlin four minutes later
	for n := range 600 {
		at := start.Add(time.Duration(500*n-random.IntN(1500)) * time.Millisecond)
		if n%37 == 36 {
			at = at.Add(-12 * time.Second)
		}
		user := random.IntN(12)
		event := fmt.Sprintf(`{"id":%d,"ts":%d,"user":"u%d","type":%q,"country":%q,"amount":%d.%d,"card":{"number":"4000-%d"},"memo":%s}`,
			n, at.UnixMilli(), user, pick("a", "b", "c", "c", "d", "order", "paid"), pick("DE", "FR", "<Ö&>"),
			random.IntN(50), random.IntN(10), user%5, pick(`null`, `"\u00e9\n"`, `[1e3, {}]`))
		switch {
		case n%97 == 96:
			event = `{"card":{"number":"4000-0"},"ts":"never"}`
		case n%41 == 40:
			event = events[n-7]
		}
		events = append(events, event)
	}
	return events
}
