package integration

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
)

// listing returns the lines of a golden listing. While recording, those are the given lines, sorted.
func listing(t *testing.T, file string, lines []string) []string {
	t.Helper()
	sorted := slices.Compact(slices.Sorted(slices.Values(lines)))
	return strings.Split(strings.TrimSuffix(golden(t, file, strings.Join(sorted, "\n")+"\n"), "\n"), "\n")
}

// wantNoneGone lets the tree add to what the release had, and nothing else.
func wantNoneGone(t *testing.T, released, got []string) {
	t.Helper()
	for _, line := range released {
		if !slices.Contains(got, line) {
			t.Errorf("gone or changed since the release: %s", line)
		}
	}
}

var (
	helpCommands = regexp.MustCompile(`(?s)\nAvailable Commands:\n(.*?)\n\n`)
	helpFlag     = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)( \S)?`)
)

// commandsAndFlags lists a command, its flags and its subcommands, as its help shows them.
func commandsAndFlags(t *testing.T, words ...string) []string {
	command := strings.Join(append([]string{"cepd"}, words...), " ")
	help := runToEnd(t, t.TempDir(), "", append(words, "--help")...).stdout
	lines := []string{command}
	for _, found := range helpFlag.FindAllStringSubmatch(help, -1) {
		short, long, value := found[1], found[2], ""
		if found[3] != "" {
			value = " VALUE"
		}
		lines = append(lines, command+" "+long+value)
		if short != "" {
			lines = append(lines, command+" "+short+" for "+long)
		}
	}
	if found := helpCommands.FindStringSubmatch(help); found != nil {
		for line := range strings.Lines(found[1]) {
			lines = append(lines, commandsAndFlags(t, append(slices.Clip(words), strings.Fields(line)[0])...)...)
		}
	}
	return lines
}

func TestCompatCommandsAndFlags(t *testing.T) {
	t.Parallel()
	got := commandsAndFlags(t)
	wantNoneGone(t, listing(t, "commands.txt", got), got)
}

func TestCompatRoutes(t *testing.T) {
	t.Parallel()
	s := startServe(t, folderWith(t, map[string]string{"rules.yaml": everyRule}), "--rules", "rules.yaml")
	_, text := s.request(http.MethodGet, "/openapi.yaml", "")
	document, err := openapi3.NewLoader().LoadFromData([]byte(text))
	must(t, err)
	var got []string
	for _, path := range append(document.Paths.InMatchingOrder(), "/", "/console/{file}") {
		// No route takes PATCH, so the router answers with the methods that it really has.
		response, err := s.send(http.MethodPatch, regexp.MustCompile(`{\w+}`).ReplaceAllString(path, "x"), "")
		must(t, err)
		response.Body.Close()
		for method := range strings.FieldsSeq(strings.ReplaceAll(response.Header.Get("Allow"), ",", "")) {
			got = append(got, method+" "+path)
		}
	}
	for path, item := range document.Paths.Map() {
		for method, operation := range item.Operations() {
			for _, parameter := range slices.Concat(item.Parameters, operation.Parameters) {
				got = append(got, fmt.Sprintf("%s %s takes %s in the %s", method, path, parameter.Value.Name, parameter.Value.In))
			}
		}
	}
	wantNoneGone(t, listing(t, "routes.txt", got), got)
}
