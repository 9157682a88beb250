// Package config holds cepd's settings: their defaults, and how a file, CEPD_* variables and flags change them.
// Start at [Load]. settings.go lists the settings that have a flag, and file.go reads the file.
package config

import (
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/access"
	"github.com/cepd/cepd/rules"
)

// Config is every setting of cepd.
type Config struct {
	// File is the configuration file that was read, if any.
	File string
	// Cluster is the name under which processes share the work. Empty means that this one works alone.
	Cluster string
	NATS    NATS
	HTTP    HTTP
	// Data is the folder for what cepd stores.
	Data string
	// Rules are rule files and folders of them.
	Rules []string
	// Workers is how many goroutines match at once for each source. Zero means one for each core.
	Workers    int
	Limits     Limits
	Records    Records
	Checkpoint Checkpoint
	// Sources is never empty.
	Sources []Source
	Sinks   []Sink
}

// Checkpoint says how often state is stored, and how much of it is kept.
type Checkpoint struct {
	// Interval runs from the start of one checkpoint to the start of the next, and MinPause from its end.
	Interval, MinPause time.Duration
	// Timeout is when an unfinished checkpoint counts as failed.
	Timeout time.Duration
	// Keep is how many are kept. It is at least 1.
	Keep int
	// FailOnError stops the service when a checkpoint fails.
	FailOnError bool
}

// NATS says which server to use and how to log in.
type NATS struct {
	// URL is one or more servers, with commas between. It may hold a secret. Empty starts the embedded server.
	URL string
	// Listen is the address of the embedded server.
	Listen string
	// Creds is the path of a credentials file.
	Creds                 string
	Token, User, Password string
	TLS                   TLS
	// SyncAlways makes the embedded server sync each write to disk.
	SyncAlways bool
	// Replicas is how many servers hold each stream that cepd creates. Zero means one.
	Replicas int
	// Domain or APIPrefix, of which at most one is set, names a JetStream beyond a leaf node or in another account.
	Domain, APIPrefix string
	// InboxPrefix replaces _INBOX in the subjects of replies.
	InboxPrefix string
}

// TLS holds the paths of PEM files. Cert and Key are both set or both empty.
type TLS struct{ CA, Cert, Key string }

// HTTP sets up the API's server.
type HTTP struct {
	Listen, Token string
	Tokens        []access.Token
	TLS           TLS
	// PublicURL is where people reach the console. Sinks link to it if it is set.
	PublicURL string
}

// Records bounds the CEP stream.
type Records struct {
	MaxAge   time.Duration
	MaxBytes int64
}

// Limits holds every limit. Engine and Rules have the same pattern limits.
type Limits struct {
	Engine engine.Limits
	Rules  rules.Limits
}

// Source is one input of events. It has Subjects, a Stream or both.
type Source struct {
	Name     string
	Subjects []string
	// Stream names the stream to read. Empty means the one that covers Subjects.
	Stream string
	// Create allows cepd to create a stream where none covers Subjects.
	Create bool
	// Default marks the source events on events.>, where no subjects and no stream were given.
	Default bool
	Start   Start
	// Format and Parse say how events are written. An empty Format is JSON, unless a file shows itself to be CSV.
	Format, Parse string
	// EventsAt is the field of each JSON document that lists its events.
	EventsAt string
	Time     engine.Time
	Dedupe   engine.Dedupe
	// Redact names the fields that records and logs do not show.
	Redact     []string
	Partitions Partitions
}

// Partitions splits a source by a token of its subjects. The zero value leaves it whole.
type Partitions struct {
	Count int `json:"count"`
	// Token counts from 1.
	Token int `json:"token"`
	// By is the expression whose text that token is.
	By string `json:"by"`
}

// Part returns the engine's setting for one of the partitions.
func (p Partitions) Part(index int) engine.Partition {
	if p.Count == 0 {
		return engine.Partition{}
	}
	return engine.Partition{By: p.By, Token: p.Token, Index: index, Count: p.Count}
}

// Start is where a source begins to read. The zero value reads only new events.
type Start struct {
	All  bool
	Back time.Duration
}

// Default returns the settings that hold where nothing is configured.
func Default() Config {
	return Config{
		NATS:       NATS{Listen: "127.0.0.1:4222"},
		HTTP:       HTTP{Listen: "127.0.0.1:8080"},
		Data:       "cepd-data",
		Limits:     Limits{Engine: engine.DefaultConfig().Limits, Rules: rules.DefaultLimits()},
		Checkpoint: Checkpoint{Interval: 10 * time.Second, MinPause: time.Second, Timeout: 5 * time.Minute, Keep: 3},
		Records:    Records{MaxAge: 7 * 24 * time.Hour, MaxBytes: 1 << 30},
		Sources:    []Source{defaultSource()},
	}
}

func defaultSource() Source {
	defaults := engine.DefaultConfig()
	return Source{Name: defaults.Source, Subjects: []string{defaults.Source + ".>"}, Default: true, Time: defaults.Time}
}

// LoadRules reads c.Rules under c's limits and source names. No paths give an empty set.
func (c Config) LoadRules() (rules.Set, error) {
	if len(c.Rules) == 0 {
		return rules.Set{}, nil
	}
	return rules.Load(c.Rules, c.RuleOptions())
}

// RuleOptions returns what rules are checked against: c's limits, and its sources with their times and partitions.
func (c Config) RuleOptions() rules.Options {
	options := rules.Options{Limits: c.Limits.Rules, Partitions: map[string]engine.Partition{}, Times: map[string]engine.Time{}}
	for _, s := range c.Sources {
		options.Partitions[s.Name], options.Times[s.Name] = s.Partitions.Part(0), s.Time
		options.Sources = append(options.Sources, s.Name)
	}
	return options
}

// Engine returns the settings of a source's engine. They include the set's lists, and its rules that name this source or no source.
// For a partitioned source they are the settings of partition 0.
func (c Config) Engine(s Source, set rules.Set) engine.Config {
	settings := engine.Config{Source: s.Name, Input: s.Input(), Time: s.Time, Dedupe: s.Dedupe, Redact: s.Redact, Limits: c.Limits.Engine, Workers: c.Workers}
	settings.Partition = s.Partitions.Part(0)
	for _, d := range set.Lists {
		settings.Lists = append(settings.Lists, d.List)
	}
	for i := range set.Rules {
		if d := &set.Rules[i]; d.Rule.Source == s.Name || d.Rule.Source == "" {
			if settings.Rules == nil {
				settings.Rules = make([]engine.Rule, 0, len(set.Rules)-i)
			}
			settings.Rules = append(settings.Rules, d.Rule)
		} else {
			settings.RulesElsewhere = append(settings.RulesElsewhere, d.Rule.ID)
		}
	}
	return settings
}
