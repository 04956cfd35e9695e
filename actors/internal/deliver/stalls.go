package deliver

import (
	"errors"
	"time"

	"strings"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// Writers is the views and transforms, as those who follow their output see them.
type Writers interface {
	// StallOf returns why a relation is not being kept up to date, or "" if it is.
	StallOf(generation uint64) string
	// CutFor returns a cut of all that write some relations. Unless it is ready at once, it calls notify then.
	CutFor(reader *run.Call, generations []uint64, notify func()) Cut
	// ShowsErased reports whether a relation is a view that has yet to lose what it has of erased rows.
	ShowsErased(*journal.Relation) bool
}

// AwaitRebuild has an actor woken soon, to see whether a view still shows erased rows. It returns an error if the view
// cannot lose them.
func AwaitRebuild(env *run.Env, self *run.Ref) error {
	const pause = 20 * time.Millisecond
	env.Reach("replay waits for a view's erasure")
	env.Clock.AfterFunc(pause, self.Wake)
	return env.Journal.Stopped()
}

// Cut is one moment, to which some views and transforms are being brought. It ends with Take or GiveUp.
type Cut interface {
	// Start sets them to work.
	Start()
	// Take returns the moment, pinned, or nil if it is not ready.
	Take() *journal.State
	GiveUp()
}

// KnownStall is the reason for the stall that a consumer has been told of, or "" if it knows of none.
type KnownStall string

// Update returns the marker, if one is needed, that tells the consumer of a reason or that there is
// none. at is a step with the consumer's position.
func (k *KnownStall) Update(reason string, at messages.Commit) []messages.Commit {
	if reason == string(*k) {
		return nil
	}
	*k = KnownStall(reason)
	step := messages.Commit{Marker: messages.Stalled, Reason: reason, Last: at.Last, Time: at.Time, Cursor: at.Cursor}
	if reason == "" {
		step.Marker = messages.Resumed
	}
	return []messages.Commit{step}
}

// StallReason returns what consumers are told of an error that stops a view or a transform.
func StallReason(err error) string {
	return strings.ToValidUTF8(messages.ErrStalled.Wrap(err).Message, "\uFFFD") // a function's error may be any bytes
}

// ErrNotRebuilt is behind a follower's refusal of a view that it has as it was before an erasure.
var ErrNotRebuilt = errors.New("the store has not built it afresh since rows were erased: try again once it has")
