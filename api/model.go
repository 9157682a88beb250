package api

import "github.com/cepd/cepd/internal/service/model"

type (
	// Refusal is an error that the caller must fix.
	Refusal = model.Refusal
	// Status is the reply of GET /v1/status.
	Status = model.Status
	// NodeStatus is one process of a cluster.
	NodeStatus = model.NodeStatus
	// SourceStatus is how far one source has come.
	SourceStatus = model.SourceStatus
	// RuleStatus is one rule's counters and gauges.
	RuleStatus = model.RuleStatus
	// Warming is how far a warm-up has come.
	Warming = model.Warming
	// BusyKey is a key of a rule with many recent events.
	BusyKey = model.BusyKey
	// SinkStatus is how far one sink has come.
	SinkStatus = model.SinkStatus
	// Checkpoint describes a stored checkpoint of one source.
	Checkpoint = model.Checkpoint
	// CheckpointsStatus is how one source's checkpoints are doing.
	CheckpointsStatus = model.CheckpointsStatus
	// Edit is how a change is to be made.
	Edit = model.Edit
	// Rule is an item of GET /v1/rules.
	Rule = model.Rule
	// RuleVersion is an item of a rule's history.
	RuleVersion = model.RuleVersion
	// List is an item of GET /v1/lists.
	List = model.List
	// Outcome is what a change did, or would do, to each rule and list that it concerned.
	Outcome = model.Outcome
	// Difference is how an upload changes one rule or list.
	Difference = model.Difference
	// RuleChange is what became of one rule.
	RuleChange = model.RuleChange
	// ListChange is what became of one list.
	ListChange = model.ListChange
	// LoadStatus is how the last reload, or the last upload, went.
	LoadStatus = model.LoadStatus
	// RecordQuery picks records.
	RecordQuery = model.RecordQuery
	// RecordPage is the reply of GET /v1/records.
	RecordPage = model.RecordPage
	// AlertQuery picks firing alerts.
	AlertQuery = model.AlertQuery
	// AlertPage is the reply of GET /v1/alerts.
	AlertPage = model.AlertPage
	// Alert is a key that a rule is firing for.
	Alert = model.Alert
	// SilenceRequest is the body of POST /v1/silences.
	SilenceRequest = model.SilenceRequest
	// Silence keeps sinks from sending some records for a time.
	Silence = model.Silence
	// AuditQuery picks changes.
	AuditQuery = model.AuditQuery
	// AuditPage is the reply of GET /v1/audit.
	AuditPage = model.AuditPage
	// Change is an item of the audit trail.
	Change = model.Change
	// Draft is the rules that a request asks about.
	Draft = model.Draft
	// ExplainQuery asks what a rule did with one key.
	ExplainQuery = model.ExplainQuery
	// BacktestQuery asks what some rules would have reported.
	BacktestQuery = model.BacktestQuery
	// LiveKey is the reply of GET /v1/rules/{id}/keys/{key}.
	LiveKey = model.LiveKey
	// Check is the reply of POST /v1/check.
	Check = model.Check
	// CheckedRule is what saving a draft would do to the live rule of its id.
	CheckedRule = model.CheckedRule
	// Backtest is the reply of POST /v1/backtest: what some drafts would have reported.
	Backtest = model.Backtest
	// RuleBacktest is what one draft would have reported.
	RuleBacktest = model.RuleBacktest
	// Bucket counts the records of one stretch of time.
	Bucket = model.Bucket
	// KeyCount is a key as records show it, a text or a list of texts, and its number of matches.
	KeyCount = model.KeyCount
	// Comparison compares a draft's matches with those of the live rule over the same history.
	Comparison = model.Comparison
	// BacktestLine is one line of a backtest that is answered as JSON Lines.
	BacktestLine = model.BacktestLine
	// Progress is how far a backtest has come.
	Progress = model.Progress
	// Explanation is the reply of POST /v1/explain: what one rule did with the events of one key.
	Explanation = model.Explanation
	// History is the part of a source's stream that was read.
	History = model.History
	// Moment is an event or a deadline, what it did, and the records that came of it.
	Moment = model.Moment
	// Fold is a run of moments that one stands for.
	Fold = model.Fold
	// Effect is one thing that a moment did, to one attempt or equally to several.
	Effect = model.Effect
	// Attempt is the steps that have taken events, in the pattern's order.
	Attempt = model.Attempt
	// Taken is the events that one step of an attempt has.
	Taken = model.Taken
)
