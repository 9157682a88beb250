package api

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"time"

	"github.com/go-chi/chi/v5"
)

//go:embed console
var consoleFiles embed.FS

// consolePolicy lets the page use nothing but its own files and this API. With no trusted types, no script can turn text into markup.
const consolePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// consoleTypes replaces the system's table of MIME types, which on some systems gives scripts a type that browsers refuse.
var consoleTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
	".json": "application/json",
}

// routeConsole adds the console's files. They hold no data, so they need no token.
func routeConsole(router chi.Router, needsToken func() bool) {
	router.Get("/", func(w http.ResponseWriter, r *http.Request) { serveConsoleFile(w, r, "console/index.html") })
	router.Get("/console/*", func(w http.ResponseWriter, r *http.Request) {
		switch name := "console/" + chi.URLParam(r, "*"); name {
		case "console/access.json": // so that the page can ask for the token before a request has failed
			writeConsoleFile(w, r, name, fmt.Appendf(nil, `{"needsToken":%t}`, needsToken()))
		case "console/", "console/index.html": // its links are relative to the root
			w.Header().Set("Location", "../")
			w.WriteHeader(http.StatusFound)
		default:
			serveConsoleFile(w, r, name)
		}
	})
}

func serveConsoleFile(w http.ResponseWriter, r *http.Request, name string) {
	content, err := consoleFiles.ReadFile(name)
	if err != nil {
		writeProblem(w, http.StatusNotFound, fmt.Sprintf("the console has no file %q", r.URL.Path))
		return
	}
	writeConsoleFile(w, r, name, content)
}

// writeConsoleFile has browsers check their copy at each load, so that an upgrade never mixes old and new modules.
func writeConsoleFile(w http.ResponseWriter, r *http.Request, name string, content []byte) {
	sum := sha256.Sum256(content)
	header := w.Header()
	header.Set("Content-Type", consoleTypes[path.Ext(name)])
	header.Set("Content-Security-Policy", consolePolicy)
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%x"`, sum[:12]))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
