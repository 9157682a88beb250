package api

import "github.com/cepd/cepd/internal/service/model"

// Refusal is an error that the caller must fix. It carries the HTTP status of the reply.
type Refusal = model.Refusal

// How a service is doing.
type (
	Status            = model.Status
	NodeStatus        = model.NodeStatus
	SourceStatus      = model.SourceStatus
	RuleStatus        = model.RuleStatus
	SinkStatus        = model.SinkStatus
	Checkpoint        = model.Checkpoint
	CheckpointsStatus = model.CheckpointsStatus
)

// Rules and lists, and changes to them.
type (
	Edit        = model.Edit
	Rule        = model.Rule
	RuleVersion = model.RuleVersion
	List        = model.List
	Outcome     = model.Outcome
	RuleChange  = model.RuleChange
	ListChange  = model.ListChange
	LoadStatus  = model.LoadStatus
)

// Stored records.
type (
	RecordQuery = model.RecordQuery
	RecordPage  = model.RecordPage
)

// Queries about drafts and live rules.
type (
	Draft         = model.Draft
	ExplainQuery  = model.ExplainQuery
	BacktestQuery = model.BacktestQuery
	LiveKey       = model.LiveKey
	Check         = model.Check
	CheckedRule   = model.CheckedRule
)

// The result of a backtest.
type (
	Backtest     = model.Backtest
	RuleBacktest = model.RuleBacktest
	Bucket       = model.Bucket
	KeyCount     = model.KeyCount
	Comparison   = model.Comparison
	BacktestLine = model.BacktestLine
	Progress     = model.Progress
)

// What a rule did with the events of one key.
type (
	Explanation = model.Explanation
	History     = model.History
	Moment      = model.Moment
	Effect      = model.Effect
	Attempt     = model.Attempt
	Taken       = model.Taken
)
