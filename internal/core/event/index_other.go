//go:build !amd64

package event

// On other processors every event goes to the portable parser.

type index struct{}

func newIndex(*Scanner) *index { return nil }

func (s *Scanner) scanIndexed(string) bool { return s.index != nil }
