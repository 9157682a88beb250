package unit

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"runtime/debug"
	"strings"
	"sync"
)

// build tells one cepd from another: by its version, or by its file where it was not built from a clean commit.
var build = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") && !strings.HasSuffix(info.Main.Version, "+dirty") {
		return info.Main.Version
	}
	path, _ := os.Executable() // Open fails too
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	// The linker puts an id of the whole build near the start.
	hash := sha256.New()
	_, _ = io.CopyN(hash, file, 1<<20) // a shorter file is hashed whole
	return hex.EncodeToString(hash.Sum(nil)[:8])
})
