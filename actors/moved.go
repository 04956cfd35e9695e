package actors

import (
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/plan"
)

// Moved.
type (
	Access    = call.Access
	Anchor    = call.Anchor
	Door      = call.Process
	Flow      = call.Flow
	Host      = call.Host
	Origin    = call.Origin
	Prepared  = call.Prepared
	Resumed   = call.Resumed
	Sender    = call.Sender
	Sink      = call.Sink
	Span      = call.Delivered
	Feed      = plan.Feed
	GroupKey  = plan.GroupKey
	Plan      = plan.Plan
	Planner   = plan.Planner
	Result    = plan.Result
	SQL       = plan.SQL
	Shape     = plan.Shape
	Source    = plan.Source
	Stateful  = plan.Stateful
	Statement = plan.Statement
)

// Moved.
const (
	ReadOnly  = call.ReadOnly
	ReadWrite = call.ReadWrite
	Owner     = call.Owner
)

// Moved.
var (
	Ask        = call.Ask
	NewDoor    = call.NewProcess
	Failure    = call.Failure
	Weight     = call.Weight
	WithAccess = call.WithAccess
	WithPeer   = call.WithPeer
)
