package leat

import (
	"context"
	"slices"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/messages"
)

// DeclareTransform has the store append what a function makes of each change of one relation
// to another, exactly once across crashes, starting from the rows that exist. The target is
// created from Out if it is absent; if it is a table, the rows are upserted. The rows that a source
// table already has come as inserts, with no Seq.
//
// A store cannot keep a function, so declare the transform each time that you open it. Until
// then a read of the target that would have to wait is [ErrStalled]. The same holds after the
// function returns an error or panics, until [DB.Alter] with [messages.Resume]. The function may
// be given a change again if its rows were not stored, so it should have no other effect.
//
// In a cluster, declare it on every node. It runs on the one that leads.
func DeclareTransform[In, Out any](
	ctx context.Context, db *DB, name, from, into string, function func(Change[In]) ([]Out, error),
) error {
	if function == nil {
		return errNilFunction(name)
	}
	return declareTransform[In, Out](ctx, db, name, from, into, func(changes []Change[In]) (messages.Rows, error) {
		var rows []Out
		for _, change := range changes {
			made, err := function(change)
			if err != nil {
				return nil, err
			}
			rows = append(rows, made...)
		}
		return messages.Structs(rows), nil
	})
}

// DeclareTableTransform is [DeclareTransform] for a target that is a table, with a function that can delete
// from it as well as upsert.
func DeclareTableTransform[In, Out any](
	ctx context.Context, db *DB, name, from, into string, function func(Change[In], *Edits[Out]) error,
) error {
	if function == nil {
		return errNilFunction(name)
	}
	if definition, err := messages.DefinitionOf[Out](into); err == nil && definition.Kind != messages.Table {
		return ErrInvalid.Errorf("the rows of %q need a primary key: tag their fields `leat:\",primary\"`", into)
	}
	return declareTransform[In, Out](ctx, db, name, from, into, func(changes []Change[In]) (messages.Rows, error) {
		var edits Edits[Out]
		for _, change := range changes {
			if err := function(change, &edits); err != nil {
				return nil, err
			}
		}
		edits.endRun()
		return edits.runs, nil
	})
}

func errNilFunction(transform string) error {
	return ErrInvalid.Errorf("the function of the transform %q is nil", transform)
}

func declareTransform[In, Out any](
	ctx context.Context, db *DB, name, from, into string, function func([]Change[In]) (messages.Rows, error),
) error {
	request := &messages.CreateTransform{Name: name, Source: messages.Target{Name: from}, Into: into, IfAbsent: true}
	var err error
	if request.Columns, err = messages.ColumnsOf[In](); err != nil {
		return err
	}
	if columns, _ := messages.ColumnsOf[Out](); columns != nil {
		definition, err := messages.DefinitionOf[Out](into)
		if err != nil {
			return err
		}
		request.Definition = &definition
	}
	request.Func = func(step messages.Commit) (messages.Rows, error) {
		commit, err := DecodeCommit[In](step)
		if err != nil {
			return nil, err
		}
		return function(commit.Changes)
	}
	_, err = blocking.Ask[messages.Described](ctx, db.to, request)
	return err
}

// DeclareIndex makes an index on some columns of a relation or, if the name is taken, checks that
// it is that index. Scans and SQL use it for filters that fix all its columns with = or in.
// It is built in the background, and never changes an answer.
func (db *DB) DeclareIndex(ctx context.Context, name, relation string, columns ...string) error {
	target := messages.Target{Name: relation}
	request := &messages.CreateIndex{Name: name, Relation: target, Columns: columns, IfAbsent: true}
	reply, err := blocking.Ask[messages.Described](ctx, db.to, request)
	if err != nil {
		return err
	}
	stored := reply.Relation.Derived
	same := stored != nil && stored.Kind == messages.Index &&
		slices.EqualFunc(stored.Sources, []string{relation}, sameName) &&
		slices.EqualFunc(stored.Columns, columns, sameName)
	if !same {
		return ErrExists.Errorf("the %s %q exists, and is not an index on %q of %q: drop it first",
			reply.Relation.Kind, name, columns, relation)
	}
	return nil
}

func sameName(a, b string) bool { return messages.FoldName(a) == messages.FoldName(b) }

// Ack acknowledges one commit that a [Named] subscription has delivered, in any order, and returns
// once the subscription's place is on disk. The place never passes a commit that is not acknowledged.
func (db *DB) Ack(ctx context.Context, subscription string, commit Cursor) error {
	_, err := blocking.Ask[messages.Done](ctx, db.to, &messages.Ack{Subscription: subscription, Cursor: commit})
	return err
}

// AckThrough is [DB.Ack] for a commit and all before it, whether or not they were delivered.
// It cannot move the place back: if acknowledgements have taken that further, it is [ErrConflict].
func (db *DB) AckThrough(ctx context.Context, subscription string, commit Cursor) error {
	request := &messages.Ack{Subscription: subscription, Cursor: commit, Through: true}
	_, err := blocking.Ask[messages.Done](ctx, db.to, request)
	return err
}
