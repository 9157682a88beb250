package config

import (
	"slices"
	"strings"
)

// Setting is a value that a flag, a variable and a key of the file can each set.
type Setting struct {
	// Flag is the flag's name, without dashes in front.
	Flag string
	// Usage is the flag's help. The word in backquotes names its value.
	Usage string
	// Serve marks the settings that only a service has.
	Serve bool

	key string // of a time setting or a limit, in its section of the file
	// A setting has one of these. A flag or a variable sets every source.
	set       func(c *Config, text string) error
	setSource func(s *Source, text string) error
}

// Variable returns the name of the setting's environment variable.
func (s Setting) Variable() string { return variable(s.Flag) }

func variable(flag string) string {
	return "CEPD_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// Settings returns every setting that takes one value, in the order of the help.
func Settings() []Setting {
	return slices.Concat([]Setting{dataSetting, httpSetting, natsSetting, natsListenSetting},
		[]Setting{natsDomainSetting, natsAPIPrefixSetting, natsInboxPrefixSetting, clusterSetting},
		[]Setting{startSetting, checkpointSetting, workersSetting, formatSetting, parseSetting, eventsAtSetting}, timeSettings, limitSettings)
}

const (
	mostNumber  = 1_000_000_000
	mostDiskGiB = 1 << 20
)

var (
	dataSetting = Setting{
		Flag: "data", Serve: true, Usage: "`DIR` for what cepd stores (default cepd-data)",
		set: func(c *Config, text string) error { return readText(&c.Data, text) },
	}
	httpSetting = Setting{
		Flag: "http", Serve: true, Usage: "`ADDR` of the HTTP API (default 127.0.0.1:8080)",
		set: func(c *Config, text string) error { return readChecked(&c.HTTP.Listen, text, checkAddress) },
	}
	natsSetting = Setting{
		Flag: "nats", Serve: true, Usage: "`URL` of a NATS server (default: start one in this process)",
		set: func(c *Config, text string) error { return readChecked(&c.NATS.URL, text, checkServers) },
	}
	natsListenSetting = Setting{
		Flag: "nats-listen", Serve: true, Usage: "`ADDR` of the embedded NATS server (default 127.0.0.1:4222)",
		set: func(c *Config, text string) error {
			c.NATS.URL = "" // overrides a URL from the file or a variable
			return readChecked(&c.NATS.Listen, text, checkAddress)
		},
	}
	natsDomainSetting = Setting{
		Flag: "nats-domain", Serve: true, Usage: "`NAME` of the JetStream domain to use, as beyond a leaf node",
		set: func(c *Config, text string) error { return readChecked(&c.NATS.Domain, text, checkDomain) },
	}
	natsAPIPrefixSetting = Setting{
		Flag: "nats-api-prefix", Serve: true, Usage: "`PREFIX` under which the account imports another's JetStream",
		set: func(c *Config, text string) error { return readPrefix(&c.NATS.APIPrefix, text) },
	}
	natsInboxPrefixSetting = Setting{
		Flag: "nats-inbox-prefix", Serve: true, Usage: "`PREFIX` of the subjects that NATS replies to (default _INBOX)",
		set: func(c *Config, text string) error { return readPrefix(&c.NATS.InboxPrefix, text) },
	}
	clusterSetting = Setting{
		Flag: "cluster", Serve: true, Usage: "share the work with the other processes of this `NAME`; needs --nats",
		set: func(c *Config, text string) error { return readChecked(&c.Cluster, text, checkName) },
	}
	startSetting = Setting{
		Flag: "start", Serve: true, Usage: "`WHERE` to start reading: new, all, or a duration back (default new)",
		setSource: func(s *Source, text string) error { return readStart(&s.Start, text) },
	}
	checkpointSetting = Setting{
		Flag: "checkpoint-interval", Serve: true, Usage: "`DURATION` between checkpoints (default 10s)",
		set: func(c *Config, text string) error { return readPositiveDuration(&c.Checkpoint.Interval, text) },
	}
	workersSetting = Setting{
		Flag: "workers", Usage: "match on `N` goroutines (default: one for each core)",
		set: func(c *Config, text string) error { return readNumber(&c.Workers, text, 0, 1024) },
	}
)

var timeSettings = []Setting{
	{
		Flag: "time-mode", key: "mode", Usage: "`MODE` of time: event or ingestion (default event)",
		setSource: func(s *Source, text string) error { return readMode(&s.Time.Mode, text) },
	},
	{
		Flag: "time-field", key: "field", Usage: "`FIELD` or expression with the event's time (default: timestamp, ts, time or @timestamp)",
		setSource: func(s *Source, text string) error { return readText(&s.Time.Field, text) },
	},
	{
		Flag: "time-unit", key: "unit", Usage: "`UNIT` of times that are numbers: s, ms, us or ns (default: by size)",
		setSource: func(s *Source, text string) error { return readText(&s.Time.Unit, text) },
	},
	{
		Flag: "time-format", key: "format", Usage: "Go `LAYOUT` of times that are text (default: RFC 3339 and the like)",
		setSource: func(s *Source, text string) error { return readText(&s.Time.Format, text) },
	},
	{
		Flag: "time-zone", key: "zone", Usage: "`ZONE` of times that name none, such as Europe/Berlin (default UTC)",
		setSource: func(s *Source, text string) error { return readText(&s.Time.Zone, text) },
	},
	{
		Flag: "time-year", key: "year", Usage: "`YEAR` of a file's first stamp that has none, as in syslog",
		setSource: func(s *Source, text string) error { return readNumber(&s.Time.Year, text, 1970, 2200) },
	},
	{
		Flag: "out-of-orderness", key: "outOfOrderness", Usage: "`DURATION` by which an event may trail the newest, or inf (default 1s)",
		setSource: func(s *Source, text string) error { return readBound(&s.Time.OutOfOrderness, text, "inf") },
	},
	{
		Flag: "idle", key: "idle", Usage: "`DURATION` of silence after which time moves by itself, or off (default 1s)",
		setSource: func(s *Source, text string) error { return readBound(&s.Time.Idle, text, "off") },
	},
	{
		Flag: "stall-after", key: "stallAfter", Serve: true, Usage: "`DURATION` of silence after which time stops, or off (default off)",
		setSource: func(s *Source, text string) error { return readStallAfter(&s.Time.StallAfter, text) },
	},
	{
		Flag: "max-future", key: "maxFuture", Usage: "`DURATION` by which an event may be ahead of its arrival, or off (default 1h)",
		setSource: func(s *Source, text string) error { return readBound(&s.Time.MaxFuture, text, "off") },
	},
}

var limitSettings = []Setting{
	{
		Flag: "max-event-bytes", key: "eventBytes", Usage: "`SIZE` past which an event is invalid (default 1MiB)",
		set: func(c *Config, text string) error { return readSize(&c.Limits.Engine.EventBytes, text, 1) },
	},
	{
		Flag: "max-event-depth", key: "eventDepth", Usage: "an event may nest `N` levels (default 64)",
		set: func(c *Config, text string) error { return readNumber(&c.Limits.Engine.EventDepth, text, 1, 10_000) },
	},
	{
		Flag: "max-rule-file-bytes", key: "ruleFileBytes", Usage: "`SIZE` past which a rule file is refused (default 4MiB)",
		set: func(c *Config, text string) error { return readSize(&c.Limits.Rules.FileBytes, text, 1) },
	},
	{
		Flag: "max-steps", key: "steps", Usage: "a pattern may have `N` steps (default 256)",
		set: func(c *Config, text string) error { return readNumber(&c.Limits.Rules.Pattern.Steps, text, 1, 10_000) },
	},
	{
		Flag: "max-count", key: "count", Usage: "a count may reach `N` (default 1000000)",
		set: func(c *Config, text string) error {
			return readNumber(&c.Limits.Rules.Pattern.Count, text, 1, mostNumber)
		},
	},
	{
		Flag: "max-attempts", key: "attempts", Usage: "keep `N` attempts for a rule and key (default 10000)",
		set: func(c *Config, text string) error { return readNumber(&c.Limits.Engine.Attempts, text, 1, mostNumber) },
	},
	{
		Flag: "max-buffer-bytes", key: "bufferBytes", Usage: "`SIZE` of the events that may wait to be sorted (default 256MiB)",
		set: func(c *Config, text string) error { return readSize(&c.Limits.Engine.BufferBytes, text, mostDiskGiB) },
	},
	{
		Flag: "max-state-bytes", key: "stateBytes", Usage: "`SIZE` of all that a source's rules may keep (default 2GiB)",
		set: func(c *Config, text string) error { return readSize(&c.Limits.Engine.StateBytes, text, mostDiskGiB) },
	},
	{
		Flag: "max-burst-bytes", key: "burstBytes", Usage: "`SIZE` of the records of one rule and key in a minute of event time (default 16MiB)",
		set: func(c *Config, text string) error { return readSize(&c.Limits.Engine.BurstBytes, text, mostDiskGiB) },
	},
	{
		Flag: "max-list-bytes", key: "listBytes", Serve: true, Usage: "`SIZE` past which an uploaded list is refused (default 32MiB)",
		set: func(c *Config, text string) error { return readSize(&c.Limits.Rules.ListBytes, text, 1) },
	},
}
