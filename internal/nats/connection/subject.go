package connection

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/nats-io/nats-server/v2/server"
)

// maxSubjectBytes stays far below the size at which the server closes the connection.
const maxSubjectBytes = 1024

// IsLiteralSubject reports whether a message can be published to the subject.
func IsLiteralSubject(subject string) bool {
	return len(subject) <= maxSubjectBytes && utf8.ValidString(subject) && server.IsValidPublishSubject(subject) &&
		!strings.ContainsFunc(subject, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
}

// Overlaps reports whether some subject matches both the filter and one of the filters.
func Overlaps(filters []string, filter string) bool {
	return slices.ContainsFunc(filters, func(other string) bool { return server.SubjectsCollide(other, filter) })
}

// Intersect returns filters for the subjects that both lists match.
func Intersect(as, bs []string) []string {
	var both []string
	for _, a := range as {
		for _, b := range bs {
			if server.SubjectsCollide(a, b) {
				both = append(both, narrower(a, b))
			}
		}
	}
	return WithoutCovered(both)
}

// narrower returns the filter for what two overlapping filters both match.
func narrower(a, b string) string {
	left, right := strings.Split(a, "."), strings.Split(b, ".")
	for i, token := range left {
		switch {
		case token == ">":
			return strings.Join(append(left[:i], right[i:]...), ".")
		case right[i] == ">":
			return strings.Join(left, ".")
		case token == "*":
			left[i] = right[i]
		}
	}
	return strings.Join(left, ".")
}

// WithoutCovered drops each filter that another includes, since NATS refuses such lists.
func WithoutCovered(filters []string) []string {
	var kept []string
	for i, filter := range filters {
		covered := slices.ContainsFunc(filters, func(other string) bool {
			return other != filter && server.SubjectsCollide(filter, other) && narrower(filter, other) == filter
		})
		if !covered && slices.Index(filters, filter) == i {
			kept = append(kept, filter)
		}
	}
	return kept
}
