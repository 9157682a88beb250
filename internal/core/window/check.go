package window

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cepd/cepd/internal/text/quantity"
	"github.com/cepd/cepd/pattern"
)

const (
	day                         = 24 * time.Hour
	shortestMonth, longestMonth = 28 * day, 31 * day
	// MaxSpan bounds every duration of a window or a feature.
	MaxSpan   = 3660 * day
	maxEvents = 1_000_000
	// MaxWindows bounds the tests that follow a key's last event.
	MaxWindows = 100_000
	// maxAtOnce bounds the tests that one event causes.
	maxAtOnce = 1_000
)

type checker struct {
	Spec
	problems []pattern.Problem
}

// refuse adds a problem, if when is true, unless that key of the rule file already has one.
func (c *checker) refuse(when bool, key, format string, args ...any) {
	hasKey := func(p pattern.Problem) bool { return p.Path[len(p.Path)-1] == key }
	if when && !slices.ContainsFunc(c.problems, hasKey) {
		c.problems = append(c.problems, pattern.Problem{Path: strings.Fields("window " + key), Message: fmt.Sprintf(format, args...)})
	}
}

func check(spec Spec) (zone *time.Location, problems []pattern.Problem) {
	c := checker{Spec: spec}
	c.ranges()
	c.kind()
	// How the options fit together means nothing while the kind or its length is wrong.
	if len(c.problems) == 0 {
		c.every()
	}
	if len(c.problems) == 0 {
		zone = c.alignment()
		c.reporting()
		c.retention()
	}
	return zone, c.problems
}

func (c *checker) ranges() {
	span := func(key string, d time.Duration) {
		c.refuse(d < 0, key, "%s cannot be negative; write a duration such as 5m", key)
		c.refuse(d > MaxSpan, key, "%s is too long; write at most %dd", key, MaxSpan/day)
	}
	span("tumbling", c.Tumbling)
	span("sliding", c.Sliding)
	span("session", c.Session)
	span("every", c.Every)
	span("allowedLateness", c.AllowedLateness)
	span("ttl", c.TTL)
	span("empty", c.Empty)
	events := func(key string, n int) {
		c.refuse(n < 0 || n > maxEvents, key, "%s is a number of events; write one from 1 to %d", key, maxEvents)
	}
	events("count", c.Count)
	events("every", c.EveryCount)
	events("keep", c.Keep)
}

func (c *checker) kind() {
	names := [...]string{"tumbling", "sliding", "session", "count", "global"}
	var given []string
	for i, set := range [...]bool{c.Tumbling != 0 || c.Monthly, c.Sliding != 0, c.Session != 0, c.Count != 0, c.Global} {
		if set {
			given = append(given, names[i])
		}
	}
	c.refuse(len(given) == 0, "", "a window needs a length above zero; "+
		"write one of tumbling: 1m, sliding: 5m, session: 30m, count: 5 and global: true")
	c.refuse(c.Tumbling != 0 && c.Monthly, "tumbling", "a tumbling window has a length or is monthly, not both")
	if len(given) > 1 {
		c.refuse(true, given[1], "a window is of one kind; keep only one of %s", strings.Join(given, " and "))
	}
}

func (c *checker) every() {
	switch {
	case c.Sliding > 0:
		c.refuse(c.EveryCount > 0, "every", "a sliding window moves by time; write a duration such as every: 1m")
		c.refuse(c.Every > c.Sliding, "every",
			"every is longer than the window, so events would fall between windows; write at most %s", quantity.Spell(c.Sliding))
		c.refuse(c.Every > 0 && c.Sliding/c.Every > MaxWindows, "every",
			"an event would lie in more than %d windows; write a longer every, or leave it out to test at each event", MaxWindows)
	case c.Count > 0:
		c.refuse(c.Every > 0, "every", "a count window moves by events; write a number such as every: 1")
		c.refuse(c.EveryCount > c.Count, "every",
			"every is longer than the window, so events would fall between windows; write at most %d", c.Count)
	default:
		c.refuse(c.Every > 0 || c.EveryCount > 0, "every",
			"only sliding and count windows have every; remove it, or write a window such as {sliding: 5m, every: 1m}")
	}
}

const gridOnly = "%s applies to tumbling windows and to sliding ones with every; remove it, or write such a window"

func (c *checker) alignment() *time.Location {
	slide := c.slide()
	c.refuse(slide == 0 && c.Offset != 0, "offset", gridOnly, "offset")
	c.refuse(c.Monthly && c.Offset.Abs() >= shortestMonth, "offset", "a month can be as short as 28d; write an offset shorter than that")
	c.refuse(slide > 0 && c.Offset.Abs() >= slide, "offset", "a window starts every %s; write an offset shorter than that", quantity.Spell(slide))
	if c.Zone == "" {
		return nil
	}
	c.refuse(slide == 0, "zone", gridOnly, "zone")
	zone, err := time.LoadLocation(c.Zone)
	// These two names mean whatever the machine is set to.
	c.refuse(err != nil || c.Zone == "Local" || c.Zone == "localtime", "zone",
		"unknown time zone %.64q; write a name such as Europe/Berlin or UTC", c.Zone)
	c.refuse(slide > 0 && day%slide != 0 && slide%day != 0, "zone",
		"windows that start every %s do not line up with days; remove zone, or write whole days or an even part of one, such as 6h", quantity.Spell(slide))
	return zone
}

func (c *checker) reporting() {
	ends := c.slide() > 0 || c.Session > 0
	if c.OnEvent {
		c.refuse(c.Count > 0, "trigger", "a count window is tested when it is full; remove trigger, and write every: 1 to test it at each event")
		c.refuse(!ends, "trigger", "this window is tested at each event anyway; remove trigger, and write purge: true or suppress to be told less often")
		c.refuse(c.Every > 0 && (c.Sliding-1)/c.Every >= maxAtOnce, "trigger",
			"each event would test more than %d windows; write a longer every, or remove every and trigger to test one window at each event", maxAtOnce)
	}
	if c.Purge {
		c.refuse(ends && c.OnEvent, "purge", "with trigger: event a window is reported only once, so purge changes nothing; "+
			"remove it, or write {sliding: 5m, purge: true} to start again after each report")
		c.refuse(ends && !c.overlaps() && c.AllowedLateness == 0, "purge",
			"this window is over when it is reported, so purge changes nothing; remove it, or add allowedLateness")
		c.refuse(c.Count > 0 && !c.overlaps(), "purge", "this window starts empty after each test anyway; remove purge, or add every: 1")
	}
	c.refuse(c.Count > 0 && c.Keep >= c.Count, "keep", "the window never holds more than %d events; remove keep, or write a smaller number", c.Count)
}

func (c *checker) retention() {
	slide := c.slide()
	c.refuse(c.TTL > 0 && c.Count == 0 && !c.Global, "ttl", "only count and global windows have a ttl, as the others end by themselves; remove it")
	if c.AllowedLateness > 0 {
		c.refuse(slide == 0 && c.Session == 0, "allowedLateness", "this window never closes, so a late event has nothing to update; "+
			"remove allowedLateness and raise the source's outOfOrderness, or write a tumbling, session or sliding window with every")
		c.refuse(slide > 0 && min(c.AllowedLateness, c.Sliding)/slide > maxAtOnce, "allowedLateness",
			"a late event would update more than %d windows; write a shorter allowedLateness or a longer every", maxAtOnce)
	}
	if c.Empty > 0 {
		c.refuse(slide == 0, "empty", gridOnly, "empty")
		c.refuse(c.OnEvent, "empty", "with trigger: event only events test a window, so an empty one is never tested; remove empty or trigger")
		c.refuse(c.Empty < slide, "empty", "empty is too short to cover a window; write at least %s", quantity.Spell(slide))
		c.refuse(slide > 0 && c.Empty/slide > MaxWindows, "empty",
			"a silent key would be tested more than %d times; write at most %s", MaxWindows, quantity.Spell(MaxWindows*slide))
	}
}

// CheckSpan returns why an aggregate of this window cannot have a span of its own, or nil.
func (s Spec) CheckSpan(over, every time.Duration) error {
	switch {
	case s.Sliding <= 0:
		return errors.New("only in a sliding window or a feature can an aggregate have an over of its own; write the call alone, or a window such as {sliding: 1h}")
	case s.OnEvent:
		return errors.New("with trigger: event a window is tested before its end, so over would look ahead; " +
			"remove every and trigger, since a sliding window is then tested at each event")
	case every != 0:
		return errors.New("in a window rule an aggregate moves with the window, so it has no every of its own; remove it")
	case over <= 0:
		return errors.New("say how far back it looks, as in over: 1m")
	case over > s.Sliding:
		return fmt.Errorf("over is longer than the window; write at most %s, or lengthen the window", quantity.Spell(s.Sliding))
	case s.Every > 0 && over%s.Every != 0:
		return fmt.Errorf("the window moves every %s, so over must be a multiple of that, such as %s",
			quantity.Spell(s.Every), quantity.Spell(max(over.Truncate(s.Every), s.Every)))
	}
	return nil
}
