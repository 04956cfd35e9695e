package leat

import (
	"iter"
	"time"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// Commit is one step of a subscription: the matching changes of one commit or, if
// Marker is set, a marker with no changes.
type Commit[T any] struct {
	Marker   messages.Marker
	Reason   string          // of a [Stalled] marker
	Erased   []messages.Span // the sequence numbers of an [Erased] marker
	Relation string          // whose changes these are, if the subscription follows several
	Changes  []Change[T]
	Last     uint64    // the commit's last sequence number, whether or not that change matched
	Time     time.Time // the commit's time

	// Cursor resumes after this step. It is empty while More is set.
	Cursor Cursor
	// More is set on each part but the last of a bulk commit above the commit limit, or of a
	// transaction on several relations. It is set on all current rows, and all of a live query's first result.
	More bool
	// TraceParent, if set, is for [ContinueTrace].
	TraceParent string
}

// Change is one row of a commit.
type Change[T any] struct {
	Seq uint64 // in a live query, 0 if no single change caused it
	Op  messages.Op
	Row T  // for a delete, the row as it was
	Old *T // for an update, the row as it was
}

func decodeSteps[T any](steps iter.Seq2[messages.Commit, error]) iter.Seq2[Commit[T], error] {
	return func(yield func(Commit[T], error) bool) {
		for step, err := range steps {
			if step.Marker == messages.SchemaMarker {
				continue
			}
			var commit Commit[T]
			if err == nil {
				commit, err = DecodeCommit[T](step)
			}
			if !yield(commit, err) || err != nil {
				return
			}
		}
	}
}

// DecodeCommit returns a step of a [messages.Delivery] with its rows as values of T.
func DecodeCommit[T any](step messages.Commit) (Commit[T], error) {
	commit := Commit[T]{
		Marker: step.Marker, Reason: step.Reason, Last: step.Last, Time: step.Time,
		Relation: step.Relation, Cursor: step.Cursor, More: step.More, Erased: step.Erased,
		TraceParent: step.TraceParent,
	}
	if step.Rows.Len() == 0 {
		return commit, nil
	}
	commit.Changes = make([]Change[T], step.Rows.Len())
	err := rows.DecodeInto(step.Rows, commit.Changes, &commit.Changes[0].Row)
	if err != nil {
		return Commit[T]{}, err
	}
	var olds []T
	if step.Old.Len() > 0 {
		if olds, err = messages.Decode[T](step.Old); err != nil {
			return Commit[T]{}, err
		}
	}
	for i := range commit.Changes {
		change := &commit.Changes[i]
		change.Seq, change.Op = step.Seq(i), step.Op(i)
		if change.Op == Update {
			change.Old, olds = &olds[0], olds[1:]
		}
	}
	return commit, nil
}
