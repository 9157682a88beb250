package catalog

import (
	"net/http"

	"github.com/cepd/cepd/rules"
)

// The limits on the whole catalog follow those on one request, and are never below their defaults.
const (
	// fileBytesForItem allows as many rules and lists as one rule file may have.
	fileBytesForItem = 128
	// ruleBytesForFileByte allows what one rule file may compile to, and a third more for texts and histories.
	ruleBytesForFileByte = 64
	// largestLists is how many lists of the largest size fit.
	largestLists = 8
)

// usage is how much a catalog holds, or may hold.
type usage struct {
	items int64
	// ruleBytes is the memory of the rules: compiled, with their texts and histories. Paused rules count, so that resuming always works.
	ruleBytes int64
	listBytes int64
}

func (s *State) usage() usage {
	u := usage{items: int64(len(s.rules) + len(s.lists))}
	for _, rule := range s.rules {
		u.ruleBytes += int64(rule.compiledBytes)
		for _, version := range rule.Versions {
			u.ruleBytes += int64(len(version.Text))
		}
	}
	for _, list := range s.lists {
		u.listBytes += int64(len(list.Values.JSON()))
	}
	return u
}

func (s Settings) mostUsage() usage {
	given, defaults := s.Rules.Limits, rules.DefaultLimits()
	fileBytes, listBytes := int64(max(given.FileBytes, defaults.FileBytes)), int64(max(given.ListBytes, defaults.ListBytes))
	return usage{items: fileBytes / fileBytesForItem, ruleBytes: fileBytes * ruleBytesForFileByte, listBytes: listBytes * largestLists}
}

// checkGrowth refuses an upload that ends over a limit, unless it has come no further over than before.
func (tx *transaction) checkGrowth(before usage) error {
	after, most := tx.usage(), tx.settings.mostUsage()
	const mib = 1 << 20
	switch {
	case after.items > max(most.items, before.items):
		return refuse(http.StatusConflict, "the service would have %d rules and lists, over the limit of %d; "+
			"delete some, or raise limits.ruleFileBytes", after.items, most.items)
	case after.ruleBytes > max(most.ruleBytes, before.ruleBytes):
		return refuse(http.StatusConflict, "the service's rules would take %d MiB, compiled and with their histories, over the limit of %d MiB; "+
			"delete some, or raise limits.ruleFileBytes", (after.ruleBytes+mib-1)/mib, most.ruleBytes/mib)
	case after.listBytes > max(most.listBytes, before.listBytes):
		return refuse(http.StatusConflict, "the service's lists would have %d MiB, over the limit of %d MiB; "+
			"delete some, or raise limits.listBytes", (after.listBytes+mib-1)/mib, most.listBytes/mib)
	}
	return nil
}
