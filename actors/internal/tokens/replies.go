package tokens

import (
	"slices"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// The store's own words for these may name any relation, and quote any row.
const (
	stallReason    = "a view or a transform has stopped: the store's operator can see why"
	damageReason   = "some stored data is damaged: the store's operator can see which"
	conflictReason = "what the request had read has changed: nothing was written, so run it again"
)

// redact returns a reply without what it says of anything out of scope. Replies may be shared, so it copies.
func redact(state *journal.State, scope *journal.Scope, reply messages.Reply) messages.Reply {
	switch r := reply.(type) {
	case *messages.Page, *messages.Leased, *messages.Done, *messages.Appended, *messages.Marked, *messages.LastSeq,
		*messages.SnapshotOpened:
		return reply
	case *messages.Delivery:
		return redactDelivery(r)
	case *messages.Failed:
		return &messages.Failed{ID: r.ID, Err: redactError(r.Err)}
	case *messages.Described:
		return &messages.Described{ID: r.ID, Relation: redactRelation(state.Narrowed(scope), r.Relation)}
	case *messages.Status:
		return redactStatus(state.Narrowed(scope), r)
	case *messages.Listed:
		narrow, listed := state.Narrowed(scope), &messages.Listed{ID: r.ID}
		for _, relation := range r.Relations {
			if narrow.Shows(relation.Generation) {
				listed.Relations = append(listed.Relations, redactRelation(narrow, relation))
			}
		}
		return listed
	}
	refusal := messages.ErrUnauthorized.Errorf("a scoped token is not given a %T", reply)
	return &messages.Failed{ID: reply.RequestID(), Err: refusal}
}

func redactDelivery(d *messages.Delivery) *messages.Delivery {
	if !slices.ContainsFunc(d.Commits, func(step messages.Commit) bool { return step.Reason != "" }) {
		return d
	}
	steps := slices.Clone(d.Commits)
	for i := range steps {
		steps[i].Reason = redactStall(steps[i].Reason)
	}
	return &messages.Delivery{ID: d.ID, Commits: steps}
}

func redactStall(reason string) string {
	if reason == "" {
		return ""
	}
	return stallReason
}

func redactError(err *messages.Error) *messages.Error {
	switch {
	case err.Code == messages.ErrStalled:
		return &messages.Error{Code: err.Code, Message: stallReason}
	case err.Code == messages.ErrCorrupt:
		return &messages.Error{Code: err.Code, Message: damageReason}
	case err.Rerun:
		return &messages.Error{Code: err.Code, Message: conflictReason, Rerun: true}
	}
	return err
}

// redactRelation copies only the fields that it knows.
func redactRelation(narrow *journal.State, r messages.Relation) messages.Relation {
	shown := messages.Relation{
		Definition: r.Definition, Generation: r.Generation, Created: r.Created,
		First: r.First, Last: r.Last, Cursor: r.Cursor,
		Retired: r.Retired, Retention: r.Retention, RetentionBytes: r.RetentionBytes, Owner: r.Owner,
	}
	if readsWhole(narrow, r.Name) {
		shown.Bytes, shown.Segments, shown.Erased = r.Bytes, r.Segments, r.Erased
	}
	if r.Derived != nil {
		shown.Derived = new(redactDerived(narrow, *r.Derived))
	}
	for _, dependent := range r.Dependents {
		if named(narrow, dependent.Name) != nil {
			shown.Dependents = append(shown.Dependents, redactDerived(narrow, dependent))
		}
	}
	for _, hold := range r.Holds {
		if holder := named(narrow, hold.Name); holder != nil && holder.Kind == hold.Kind {
			shown.Holds = append(shown.Holds, hold)
		}
	}
	return shown
}

func redactDerived(narrow *journal.State, d messages.Derived) messages.Derived {
	shown := messages.Derived{Name: d.Name, Kind: d.Kind}
	if r := named(narrow, d.Name); r != nil && narrow.ReadsSources(r) {
		shown = d
	}
	if named(narrow, shown.Into) == nil {
		shown.Into = ""
	}
	shown.Sources = append([]string{}, shown.Sources...) // so that its JSON is never null
	shown.Stalled = redactStall(d.Stalled)
	return shown
}

// named returns the relation in scope that has a name, or nil.
func named(narrow *journal.State, name string) *journal.Relation {
	r, _ := narrow.Lookup(messages.Target{Name: name})
	return r
}

// readsWhole reports whether the scope may read every row of the relation that has a name.
func readsWhole(narrow *journal.State, name string) bool {
	r := named(narrow, name)
	if r == nil {
		return false
	}
	_, limited := narrow.Scope().Rows(r)
	return !limited
}
