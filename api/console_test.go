package api

import (
	"io/fs"
	"net/http"
	"path"
	"regexp"
	"strings"
	"testing"
)

func consoleTexts(t *testing.T) map[string]string {
	t.Helper()
	texts := map[string]string{}
	err := fs.WalkDir(consoleFiles, "console", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := consoleFiles.ReadFile(name)
		texts[name] = string(content)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return texts
}

func TestConsoleFilesNeedNoTokenAndComeWithThePolicy(t *testing.T) {
	for name, text := range consoleTexts(t) {
		route := "GET /" + strings.TrimSuffix(name, "console/index.html")
		reply := ask(&recorder{}, Access{Token: "secret"}, route, "")
		if reply.Code != http.StatusOK || reply.Body.String() != text || reply.Header().Get("Content-Type") == "" {
			t.Errorf("%s: %d, of type %q", route, reply.Code, reply.Header().Get("Content-Type"))
		}
		if policy := reply.Header().Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none';") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %q", route, policy)
		}
		if again := ask(&recorder{}, Access{}, route, "", "If-None-Match", reply.Header().Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s with its ETag: %d", route, again.Code)
		}
	}
}

func TestConsoleRoutes(t *testing.T) {
	for _, c := range []struct {
		route  string
		access Access
		status int
		body   string
	}{
		{"GET /console/access.json", Access{}, http.StatusOK, `{"needsToken":false}`},
		{"GET /console/access.json", Access{Token: "secret"}, http.StatusOK, `{"needsToken":true}`},
		{"GET /console/", Access{}, http.StatusFound, ""},
		{"GET /console/lib", Access{}, http.StatusNotFound, "has no file"},
		{"GET /console/../openapi.yaml", Access{Token: "secret"}, http.StatusNotFound, "has no file"},
		{"POST /", Access{}, http.StatusMethodNotAllowed, "takes GET"},
	} {
		if reply := ask(&recorder{}, c.access, c.route, ""); reply.Code != c.status || !strings.Contains(reply.Body.String(), c.body) {
			t.Errorf("%s: %d %s", c.route, reply.Code, reply.Body)
		}
	}
}

// Without a build step, nothing else notices a broken import or a forgotten file where Chromium is absent.
func TestConsoleLoadsAllOfItsFilesAndNoOthers(t *testing.T) {
	texts := consoleTexts(t)
	reference := regexp.MustCompile(`(?m)^import .* from '(.*)';$|(?:src|href)="([^#"]+)"|url\(([^)]*)\)`)
	used := map[string]bool{"console/index.html": true}
	for name, text := range texts {
		for _, found := range reference.FindAllStringSubmatch(text, -1) {
			target := found[2]
			if target == "" {
				target = path.Join(path.Dir(name), found[1]+found[3])
			}
			used[target] = true
			if texts[target] == "" {
				t.Errorf("%s loads %s, which is not a file of the console", name, target)
			}
		}
	}
	for name := range texts {
		if !used[name] {
			t.Errorf("nothing loads %s", name)
		}
	}
}
