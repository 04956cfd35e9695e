package entity

import (
	"slices"

	"github.com/leatdb/leat/messages"
)

// relations is what entities learn when they declare theirs.
type relations struct {
	events messages.Target
	due    messages.Target // zero without Commands
	owner  messages.Owner  // of the stream
}

// laterColumns are those that relations made by earlier releases lack. They are added when the entities start.
var laterColumns = []string{"once_digest", "once_digests", "shape"}

// splitLacking splits a definition into the later columns that a stored relation lacks, and the rest.
func splitLacking(want, stored messages.Definition) (rest messages.Definition, lacking []messages.Column) {
	rest = want
	rest.Columns = nil
	for _, column := range want.Columns {
		sameName := func(c messages.Column) bool { return messages.FoldName(c.Name) == column.Name }
		if slices.Contains(laterColumns, column.Name) && !slices.ContainsFunc(stored.Columns, sameName) {
			lacking = append(lacking, column)
		} else {
			rest.Columns = append(rest.Columns, column)
		}
	}
	return rest, lacking
}

// declare creates or checks the relations, and then begins the keeper's other work.
func (k *keeper[S, C, E]) declare() {
	k.create(k.definitions.events, func(events messages.Relation) {
		k.events = targetOf(events)
		k.declareSnapshots(events, func() {
			k.declareDue(func() {
				k.findStates(func(states *messages.Relation) { k.guard(events, states) })
			})
		})
	})
}

// declareSnapshots makes their table and owns it, and tells the store which of its rows a trim may rely on from now.
func (k *keeper[S, C, E]) declareSnapshots(events messages.Relation, then func()) {
	k.create(k.definitions.snapshots, func(snapshots messages.Relation) {
		k.checkRecoverable(events, func() {
			k.alter(snapshots, messages.Own{Owner: messages.Entities}, func(messages.Relation) {
				usable := messages.UseSnapshots{StateVersion: k.StateVersion, StateShape: k.shape}
				k.alter(events, usable, func(messages.Relation) { then() })
			})
		})
	})
}

func targetOf(r messages.Relation) messages.Target {
	return messages.Target{Name: r.Name, Generation: r.Generation}
}

func (k *keeper[S, C, E]) declareDue(then func()) {
	if len(k.Commands) == 0 {
		then()
		return
	}
	k.create(k.definitions.due, func(due messages.Relation) {
		k.due = targetOf(due)
		then()
	})
}

// findStates passes on the table of states, or nil. A program without KeepState must still write to one that another
// has made, or its rows would go stale.
func (k *keeper[S, C, E]) findStates(then func(*messages.Relation)) {
	if k.KeepState {
		k.create(k.definitions.states, func(states messages.Relation) { then(&states) })
		return
	}
	k.ask(&messages.Describe{ID: k.nextID(), Relation: k.stateTable()}, func(reply messages.Reply) {
		described, ok := reply.(*messages.Described)
		switch {
		case ok && k.definitions.states.Fits(described.Relation.Definition) == nil:
			then(&described.Relation)
		case ok || hasCode(failure(reply), messages.ErrNotFound, messages.ErrStalled): // the name may be the user's
			then(nil)
		default:
			k.undeclared(failure(reply))
		}
	})
}

// guard makes the entities their stream's owner. Which owner that is tells every holder whether to write the states.
//
// The table of states has an owner only while it is known to have every entity's. So it loses that first, if events
// may have been stored without it.
func (k *keeper[S, C, E]) guard(events messages.Relation, states *messages.Relation) {
	k.owner = messages.Entities
	if states != nil {
		k.owner = messages.EntitiesWithState
	}
	switch {
	case events.Owner == k.owner:
		k.begin(states)
	case states != nil && states.Owner != "":
		k.alter(*states, messages.Own{}, func(states messages.Relation) { k.guard(events, &states) })
	default:
		k.alter(events, messages.Own{Owner: k.owner}, func(messages.Relation) { k.begin(states) })
	}
}

func (k *keeper[S, C, E]) begin(states *messages.Relation) {
	k.ctx.Request(k.ctx.Parent(), declared{relations: k.relations})
	if len(k.Commands) > 0 {
		k.followDue()
	}
	if k.SnapshotEvery > 0 {
		k.after(retentionPause, k.watchRetention)
	}
	if k.KeepState {
		k.fillStates(*states)
	} else {
		k.ctx.Request(k.ctx.Parent(), filled{})
	}
}

// create makes a relation or checks it, and gives it the later columns that it lacks.
func (k *keeper[S, C, E]) create(want messages.Definition, then func(messages.Relation)) {
	var check func(messages.Relation)
	check = func(stored messages.Relation) {
		rest, lacking := splitLacking(want, stored.Definition)
		switch err := rest.Fits(stored.Definition); {
		case err != nil:
			k.undeclared(err)
		case len(lacking) > 0:
			k.alter(stored, messages.AddColumn{Column: lacking[0], IfAbsent: true}, check)
		default:
			then(stored)
		}
	}
	k.define(&messages.Create{ID: k.nextID(), Definition: want, IfAbsent: true}, check)
}

func (k *keeper[S, C, E]) alter(r messages.Relation, change messages.Alteration, then func(messages.Relation)) {
	k.define(&messages.Alter{ID: k.nextID(), Relation: targetOf(r), Change: change}, then)
}

func (k *keeper[S, C, E]) define(request messages.Request, then func(messages.Relation)) {
	k.ask(request, func(reply messages.Reply) {
		if described, ok := reply.(*messages.Described); ok {
			then(described.Relation)
		} else {
			k.undeclared(failure(reply))
		}
	})
}

func (k *keeper[S, C, E]) undeclared(cause error) {
	k.ctx.Request(k.ctx.Parent(), declared{err: k.notOfACommand(cause)})
}

// notOfACommand returns an error of the keeper's for a caller, whose own command has not been tried.
func (k *keeper[S, C, E]) notOfACommand(cause error) error {
	if coded := messages.ErrUnavailable.Wrap(cause); coded.Code == messages.ErrOutcomeUnknown {
		return messages.ErrUnavailable.Errorf("the entities of %q could not be started: %s", k.Stream, coded.Message)
	}
	return cause
}
