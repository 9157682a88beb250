//go:build !amd64

package event

// On other processors every event goes to the portable parser.

type index struct{ enabled bool }

func newIndex(int) index { return index{} }

func (s *Scanner) scanIndexed(string) bool { return s.index.enabled }
