//go:build cgo

package readers

import (
	"context"
	"errors"
	"strings"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/statement"
)

// ask sends the store a request on behalf of a statement that changes the catalog.
func ask(ctx context.Context, s plan.Statement, request messages.Request) (messages.Reply, error) {
	if s.Write == nil {
		return nil, errSnapshotWrite
	}
	if err := takesNoParameters(s); err != nil {
		return nil, err
	}
	return s.Write(ctx, request)
}

func takesNoParameters(s plan.Statement) error {
	if len(s.Params) > 0 {
		return messages.ErrInvalid.Errorf("the statement has no parameters, but %d values were given", len(s.Params))
	}
	return nil
}

// restateRefusal puts the store's refusal of a request in the terms of the statement that made it. Of a
// view or a transform the store saw only the query, so it counted lines and columns from the query's start.
func restateRefusal(s plan.Statement, request messages.Request, err error) error {
	switch r := request.(type) {
	case *messages.CreateView:
		_, err = statement.Relocate(err, s.Text, strings.LastIndex(s.Text, r.SQL))
	case *messages.CreateTransform:
		_, err = statement.Relocate(err, s.Text, strings.LastIndex(s.Text, r.SQL))
	case *messages.CreateIndex:
		err = hintColumn(err, s.State, r.Relation, r.Columns...)
	}
	return err
}

func (e *engine) define(ctx context.Context, s plan.Statement, request messages.Request) error {
	if create, ok := request.(*messages.CreateSubscription); ok {
		if err := checkConditions(s.State, create); err != nil {
			return err
		}
	}
	if create, ok := request.(*messages.Create); ok {
		if err := e.foldDefaults(ctx, s, create.Definition.Columns); err != nil {
			return err
		}
	}
	if _, err := ask(ctx, s, request); err != nil {
		return restateRefusal(s, request, err)
	}
	drop, isDrop := request.(*messages.Drop)
	if db := e.running(); isDrop && db != nil {
		db.copies.EvictRelation(drop.Relation.Name)
	}
	return nil
}

func (e *engine) alter(ctx context.Context, s plan.Statement, alter statement.Alter) error {
	target := messages.Target{Name: alter.Name}
	reply, err := ask(ctx, s, &messages.Describe{Relation: target})
	described, ok := reply.(*messages.Described)
	if alter.IfExists && errors.Is(err, messages.ErrNotFound) {
		return nil
	}
	if !ok {
		return err
	}
	kind := described.Relation.Kind
	if kind != alter.Kind && (kind != messages.AttributeTable || alter.Kind != messages.Table) {
		return messages.ErrInvalid.Errorf("%q is %s, not %s",
			described.Relation.Name, withArticle(kind), withArticle(alter.Kind))
	}
	target.Generation = described.Relation.Generation
	if alter.Change, err = e.foldAlteration(ctx, s, alter.Change, described.Relation.Columns); err != nil {
		return err
	}
	_, err = ask(ctx, s, &messages.Alter{Relation: target, Change: alter.Change})
	switch change := alter.Change.(type) {
	case messages.DropColumn:
		return hintColumn(err, s.State, target, change.Name)
	case messages.RenameColumn:
		return hintColumn(err, s.State, target, change.Name)
	case messages.WidenColumn:
		return hintColumn(err, s.State, target, change.Name)
	case messages.DropNotNull:
		return hintColumn(err, s.State, target, change.Column)
	}
	return err
}

// withArticle returns the name of a kind after "a" or "an".
func withArticle(kind messages.RelationKind) string {
	if strings.IndexAny(string(kind), "aeiou") == 0 {
		return "an " + string(kind)
	}
	return "a " + string(kind)
}
