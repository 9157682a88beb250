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

// Shape is the settings that all members must agree on, by what an operator would call them.
type Shape map[string]string

// ShapeOf leaves out what counts only on a source's first start.
func ShapeOf(c config.Config) Shape {
	shape := Shape{"the cluster's name": c.Cluster}
	var names []string
	for _, s := range c.Sources {
		names = append(names, s.Name)
		for setting, value := range sourceShape(s) {
			shape[sourceLabel(s.Name)+setting] = value
		}
	}
	shape["sources"] = listed(names)
	maps.DeleteFunc(shape, func(_, value string) bool { return value == "" })
	return shape
}

func sourceLabel(name string) string { return "source " + name + ": " }

func sourceShape(s config.Source) Shape {
	t := s.Time
	shape := Shape{
		"subjects": listed(s.Subjects), "stream": s.Stream, "redact": listed(s.Redact),
		"dedupe.by": fmt.Sprint(s.Dedupe.By), "dedupe.for": lasting(s.Dedupe.For),
		"time.mode": string(t.Mode), "time.field": t.Field, "time.unit": t.Unit, "time.format": t.Format, "time.zone": t.Zone,
		"time.outOfOrderness": lasting(t.OutOfOrderness), "time.idle": lasting(t.Idle), "time.stallAfter": lasting(t.StallAfter),
		"time.maxFuture": lasting(t.MaxFuture), "time.lanes": listed(t.Lanes),
	}
	if p := s.Partitions; p.Count > 0 {
		shape["partitions"] = fmt.Sprintf("{count: %d, token: %d, by: %s}", p.Count, p.Token, p.By)
	}
	return shape
}

func listed(items []string) string { return strings.Join(slices.Sorted(slices.Values(items)), ", ") }

func lasting(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return d.String()
}

// differences says how a newcomer's shape differs from the cluster's. A source that only one has is named once.
func (s Shape) differences(cluster Shape) (lines []string) {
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

func (s Shape) hasSource(name string) bool {
	return slices.Contains(strings.Split(s["sources"], ", "), name)
}
