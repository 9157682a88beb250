package redact

import (
	"strings"

	"github.com/cepd/cepd/internal/core/event"
)

// Meets reports whether a path masks anything in an event that came with a subject and headers.
// Files have neither, so there a path into the envelope is taken to be right.
func Meets(path string, e *event.Event, subject string, headers map[string][]string) bool {
	if name, isHeader := strings.CutPrefix(path, headersPath+"."); isHeader && subject != "" {
		for header := range headers {
			if strings.EqualFold(header, name) {
				return true
			}
		}
		return false
	} else if isHeader || path == subjectPath || path == headersPath {
		return true
	}
	raw := e.Raw()
	for key := range strings.SplitSeq(path, ".") { // far quicker than reading the keys
		if !strings.Contains(raw, key) && !strings.Contains(raw, `\u`) {
			return false
		}
	}
	return holds(e.Root(), path)
}

func holds(v event.Value, path string) bool {
	for element := range v.Elements() {
		if holds(element, path) {
			return true
		}
	}
	for key, member := range v.Members() {
		if within(key, path) || within(path, key) && holds(member, path[len(key)+1:]) {
			return true
		}
	}
	return false
}

// within reports whether a dotted name is outer, or lies in it.
func within(name, outer string) bool {
	rest, ok := strings.CutPrefix(name, outer)
	return ok && (rest == "" || rest[0] == '.')
}
