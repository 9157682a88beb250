package model

import "time"

// Status is the reply of GET /v1/status. Its counters start with the process, and in a cluster when their unit last moved.
type Status struct {
	Ready bool `json:"ready"`
	// Error is why the service is not ready.
	Error   string         `json:"error,omitempty"`
	Started time.Time      `json:"started"`
	Sources []SourceStatus `json:"sources"`
	Rules   []RuleStatus   `json:"rules"`
	Sinks   []SinkStatus   `json:"sinks"`
	// Warnings say what needs attention but stops nothing yet: a disk that is too small, rules that may be out of date,
	// or a field in a source's settings that no event has had.
	Warnings []string `json:"warnings,omitempty"`
	// StoppedRules names the stored rules that do not load under the present configuration.
	StoppedRules []string `json:"stoppedRules,omitempty"`
	// PendingRules names the rules that a running source has otherwise than they are stored.
	PendingRules []string `json:"pendingRules,omitempty"`
	// Reload is nil without rule files, and Upload until a rule or a list has been sent.
	Reload *LoadStatus `json:"reload,omitempty"`
	Upload *LoadStatus `json:"upload,omitempty"`
	// Checkpoint is the oldest of the sources' last checkpoints, or nil if one has none.
	Checkpoint *Checkpoint `json:"checkpoint"`
	// Cluster is empty for a process that works alone, and so are the fields below. Node names the node that answers.
	Cluster string       `json:"cluster,omitempty"`
	Node    string       `json:"node,omitempty"`
	Nodes   []NodeStatus `json:"nodes,omitempty"`
	// RuleFiles is the fingerprint of the rule files that are in force.
	RuleFiles string `json:"ruleFiles,omitempty"`
}

// NodeStatus is one process of a cluster.
type NodeStatus struct {
	Name   string    `json:"name"`
	HTTP   string    `json:"http"`
	Joined time.Time `json:"joined"`
	Ready  bool      `json:"ready"`
	Error  string    `json:"error,omitempty"`
	// Units are the sources and partitions that it runs. A node without any is a standby.
	Units []string `json:"units"`
	Sinks []string `json:"sinks"`
	// RuleFiles is the fingerprint of its own rule files.
	RuleFiles string `json:"ruleFiles,omitempty"`
}

// SourceStatus is how far one source has come.
type SourceStatus struct {
	Name string `json:"name"`
	// Partition counts from 0. A partitioned source has an entry for each.
	Partition *int `json:"partition,omitempty"`
	// Node names the node that runs it, in a cluster.
	Node   string `json:"node,omitempty"`
	Stream string `json:"stream"`
	// Position is the stream sequence of the last message that is finished: read, with its records stored.
	Position uint64 `json:"position"`
	// Pending counts the messages after it.
	Pending uint64 `json:"pending"`
	// LagSeconds is how long ago the last finished message arrived, while others are pending.
	LagSeconds float64 `json:"lagSeconds"`
	// Watermark is nil before the first event.
	Watermark *time.Time `json:"watermark"`
	// OutOfOrdernessSeconds is the source's setting: how far an event may trail the newest without being late.
	OutOfOrdernessSeconds float64 `json:"outOfOrdernessSeconds"`
	// Stalled says that time stands still, since no good event has come for time.stallAfter.
	Stalled bool `json:"stalled,omitempty"`
	// CountedSince is when its counters, and its share of its rules' counters, began. It is zero while it does not run.
	CountedSince time.Time `json:"countedSince,omitzero"`
	Messages     uint64    `json:"messages"`
	Late         uint64    `json:"late"`
	Invalid      uint64    `json:"invalid"`
	// Duplicates counts the retries that were dropped.
	Duplicates uint64 `json:"duplicates"`
	// Buffered counts the events that wait for the watermark.
	Buffered int `json:"buffered"`
	// Forced counts the times that a full buffer moved the watermark.
	Forced      uint64            `json:"forced"`
	Records     uint64            `json:"records"`
	Checkpoints CheckpointsStatus `json:"checkpoints"`
	// Recovery says what recovery found wrong at the start.
	Recovery []string `json:"recovery,omitempty"`
	// BusySeconds is how long it has been at one batch of events, if that is a second or more. BusyRules are what it is working on.
	BusySeconds float64  `json:"busySeconds,omitempty"`
	BusyRules   []string `json:"busyRules,omitempty"`
	// FiguresAgeSeconds is the age of the fields from Watermark to Forced, if the source was too busy to give present ones.
	FiguresAgeSeconds float64 `json:"figuresAgeSeconds,omitempty"`
	// ChangePending says that it has not yet taken the last change of rules or lists.
	ChangePending bool `json:"changePending,omitempty"`
	// Warming is set while a change waits for rules to read its history. WarmingRules are all the rules of that change.
	Warming      *Warming `json:"warming,omitempty"`
	WarmingRules []string `json:"warmingRules,omitempty"`
	// Error is why the source is held up.
	Error string `json:"error,omitempty"`
}

// RuleStatus is one rule's counters and gauges.
type RuleStatus struct {
	ID      string `json:"id"`
	Source  string `json:"source"`
	Version int    `json:"version"`
	Paused  bool   `json:"paused"`
	// Shadow and Unreported mark a rule whose matches and alerts reach nobody: it has shadow: true, or report: false.
	Shadow     bool   `json:"shadow,omitempty"`
	Unreported bool   `json:"unreported,omitempty"`
	Events     uint64 `json:"events"`
	Matches    uint64 `json:"matches"`
	Timeouts   uint64 `json:"timeouts"`
	// Suppressed counts the matches that were held back, and Resolved the alerts that have ended.
	Suppressed uint64 `json:"suppressed"`
	Resolved   uint64 `json:"resolved"`
	// Reminders counts the records that say that an alert still fires.
	Reminders uint64 `json:"reminders"`
	// Attempts counts the open attempts, and Held the matches that wait for a skip strategy.
	Attempts int `json:"attempts"`
	Held     int `json:"held"`
	// Keys counts the keys with an attempt or a window, and Firing the keys with an alert that has not ended.
	Keys   int `json:"keys"`
	Firing int `json:"firing"`
	// Dropped counts the attempts that this version has lost to overflow.
	Dropped uint64 `json:"dropped"`
	NilKeys uint64 `json:"nilKeys"`
	// Errors counts the expressions of this version that failed on an event. LastErrorTime is in event time.
	Errors         uint64    `json:"errors"`
	LastError      string    `json:"lastError,omitempty"`
	LastErrorEvent string    `json:"lastErrorEvent,omitempty"`
	LastErrorTime  time.Time `json:"lastErrorTime,omitzero"`
	// EarlierErrors and EarlierDropped are what its earlier versions counted.
	EarlierErrors  uint64 `json:"earlierErrors,omitempty"`
	EarlierDropped uint64 `json:"earlierDropped,omitempty"`
	// MixedTypes counts the comparisons of this version that met values of different types, and the keys that met a list.
	// MixedTypesAdvice says what to write, for the first few.
	MixedTypes        uint64   `json:"mixedTypes"`
	MixedTypesAdvice  []string `json:"mixedTypesAdvice,omitempty"`
	EarlierMixedTypes uint64   `json:"earlierMixedTypes,omitempty"`
	// AmbiguousFields are read as event.NAME, and an event has had them both at its top and in its field named event.
	AmbiguousFields []string `json:"ambiguousFields,omitempty"`
	// UnseenFields are the fields that the rule reads and no event has had.
	UnseenFields []string `json:"unseenFields,omitempty"`
	// SilentInputs are the rules that it reads and gets nothing from, as they are paused, or are shadow rules while it is none.
	SilentInputs []string `json:"silentInputs,omitempty"`
	// UnwatchedKeys is how many of its expected keys cannot be missed yet, as their source or partition has had no event.
	UnwatchedKeys int `json:"unwatchedKeys,omitempty"`
	// CPUSeconds, Bytes and BusiestKeys are estimates from samples.
	CPUSeconds  float64   `json:"cpuSeconds"`
	Bytes       int64     `json:"bytes"`
	BusiestKeys []BusyKey `json:"busiestKeys,omitempty"`
	// FiguresAgeSeconds is the age of its counters and gauges, if its source was too busy to give present ones.
	FiguresAgeSeconds float64 `json:"figuresAgeSeconds,omitempty"`
	// ChangePending says that a stored change of the rule is not in force everywhere. Version and Paused are what runs.
	ChangePending bool `json:"changePending,omitempty"`
	// Warming is set while its change waits for a warm-up. Version is 0 if no earlier version runs meanwhile.
	Warming *Warming `json:"warming,omitempty"`
	// CoveredSince is the event time from which it has seen every event. It is zero while it is paused, and before the first event.
	CoveredSince time.Time `json:"coveredSince,omitzero"`
	// Uncovered says that it has not yet covered its warmup, and so reports nothing. ReportsFrom is the event time at which
	// that ends, once there has been an event.
	Uncovered   bool      `json:"uncovered,omitempty"`
	ReportsFrom time.Time `json:"reportsFrom,omitzero"`
}

// Warming is how far a warm-up has come, or for a dry run what it would read.
type Warming struct {
	// Read and Total count the source's events. They are estimates, and Total grows with the stream.
	Read  uint64 `json:"read"`
	Total uint64 `json:"total"`
	// Progress is from 0 to 1.
	Progress float64 `json:"progress"`
	// Error is why the last try failed. It is tried again.
	Error string `json:"error,omitempty"`
}

// BusyKey is a key of a rule with many recent events.
type BusyKey struct {
	// Key has a text for each part of the rule's key.
	Key             []string `json:"key"`
	EventsPerSecond float64  `json:"eventsPerSecond"`
}

// SinkStatus is how far one sink has come. Its counters are kept across restarts.
type SinkStatus struct {
	Name   string `json:"name"`
	Format string `json:"format"`
	// Node names the node that sends, in a cluster.
	Node      string `json:"node,omitempty"`
	Delivered uint64 `json:"delivered"`
	// Refused counts the records that the receiver will never take, and Lost those that left the stream unsent.
	Refused uint64 `json:"refused"`
	Lost    uint64 `json:"lost"`
	Pending uint64 `json:"pending"`
	// Silenced counts the records that silences have made it pass over.
	Silenced uint64 `json:"silenced"`
	// RefusedInRow counts the records that the receiver has refused since it last took one.
	RefusedInRow uint64 `json:"refusedInRow,omitempty"`
	// Error is why the sink is held up, or that its receiver refuses everything.
	Error string `json:"error,omitempty"`
	// LastError is the last failed or refused request, however long ago.
	LastError     string    `json:"lastError,omitempty"`
	LastErrorTime time.Time `json:"lastErrorTime,omitzero"`
}

// Checkpoint describes a stored checkpoint of one source.
type Checkpoint struct {
	Source string `json:"source"`
	// Partition is nil where the source has none.
	Partition *int      `json:"partition,omitempty"`
	ID        uint64    `json:"id"`
	Time      time.Time `json:"time"`
	// Position is the stream sequence of the last message in it.
	Position   uint64  `json:"position"`
	AgeSeconds float64 `json:"ageSeconds"`
	// Bytes is what it wrote: all of the state if Whole is set, and else what had changed.
	Bytes int64 `json:"bytes"`
	Whole bool  `json:"whole"`
	// DurationSeconds is how long it took, and PauseSeconds how long matching stood still. Both are 0 if an earlier process took it.
	DurationSeconds float64 `json:"durationSeconds"`
	PauseSeconds    float64 `json:"pauseSeconds"`
}

// CheckpointsStatus is how one source's checkpoints are doing.
type CheckpointsStatus struct {
	// Last is nil if there is none.
	Last      *Checkpoint `json:"last"`
	Completed uint64      `json:"completed"`
	Failed    uint64      `json:"failed"`
	// Error is why the last try failed.
	Error string `json:"error,omitempty"`
}
