package keyed

import "github.com/cespare/xxhash/v2"

// Groups is how many key groups there are. A worker owns whole groups, and an image has a part for each.
const Groups = 128

// GroupOf returns a key's group. Unlike [HashOf], it is the same in every process, because stored images depend on it.
func GroupOf(key string) int { return int(xxhash.Sum64String(key) % Groups) }
