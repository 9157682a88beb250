//go:build !linux

package heap

func wantHugePages(int) bool { return false }
