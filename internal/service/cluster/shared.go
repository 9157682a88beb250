package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cepd/cepd/internal/config"
)

// SharedSettings are the settings that all members must agree on. The keys are the names that error messages show.
type SharedSettings map[string]string

// SharedSettingsOf picks them from a configuration. It leaves out settings that matter only on a source's first start.
func SharedSettingsOf(c config.Config) SharedSettings {
	shared := SharedSettings{"the cluster's name": c.Cluster}
	var names []string
	for _, s := range c.Sources {
		names = append(names, s.Name)
		for setting, value := range sourceSettings(s) {
			shared["source "+s.Name+": "+setting] = value
		}
	}
	shared["sources"] = sortedList(names)
	maps.DeleteFunc(shared, func(_, value string) bool { return value == "" })
	return shared
}

func sourceSettings(s config.Source) SharedSettings {
	t := s.Time
	shared := SharedSettings{
		"subjects": sortedList(s.Subjects), "stream": s.Stream, "redact": sortedList(s.Redact),
		"format": s.Input().Format, "parse": s.Parse, "eventsAt": s.EventsAt,
		"dedupe.by": fmt.Sprint(s.Dedupe.By), "dedupe.for": durationText(s.Dedupe.For),
		"time.mode": string(t.Mode), "time.field": t.Field, "time.unit": t.Unit, "time.format": t.Format, "time.zone": t.Zone,
		"time.outOfOrderness": durationText(t.OutOfOrderness), "time.idle": durationText(t.Idle), "time.stallAfter": durationText(t.StallAfter),
		"time.maxFuture": durationText(t.MaxFuture), "time.lanes": sortedList(t.Lanes),
	}
	if p := s.Partitions; p.Count > 0 {
		shared["partitions"] = fmt.Sprintf("{count: %d, token: %d, by: %s}", p.Count, p.Token, p.By)
	}
	return shared
}

func sortedList(items []string) string {
	return strings.Join(slices.Sorted(slices.Values(items)), ", ")
}

func durationText(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return d.String()
}

// differences says how a joining node's settings differ from the cluster's. A source that only one side has gets one line.
func (s SharedSettings) differences(cluster SharedSettings) (lines []string) {
	all := maps.Clone(s)
	maps.Copy(all, cluster)
	for _, setting := range slices.Sorted(maps.Keys(all)) {
		source, _, ofSource := strings.Cut(strings.TrimPrefix(setting, "source "), ": ")
		if s[setting] != cluster[setting] && (!ofSource || s.hasSource(source) && cluster.hasSource(source)) {
			lines = append(lines, fmt.Sprintf("%s: %s here, %s in the cluster", setting, cmp.Or(s[setting], "none"), cmp.Or(cluster[setting], "none")))
		}
	}
	return lines
}

func (s SharedSettings) hasSource(name string) bool {
	return slices.Contains(strings.Split(s["sources"], ", "), name)
}
