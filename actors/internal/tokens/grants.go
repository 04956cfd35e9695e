package tokens

import (
	"slices"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/messages"
)

// grantsOf binds a scope to the relations that have its names now. It refuses a grant that could never be used.
func grantsOf(state *journal.State, scope messages.Scope) ([]catalog.Grant, error) {
	names := slices.Concat(scope.Read, scope.Write)
	switch {
	case len(names) == 0:
		return nil, messages.ErrInvalid.Errorf("a token needs a relation to read or to write")
	case max(len(scope.Read), len(scope.Write), len(scope.Keys)) > messages.MaxScope:
		return nil, messages.ErrTooLarge.Errorf(
			"a token may read %d relations, write as many, and have as many keys", messages.MaxScope)
	}
	var grants []catalog.Grant
	for i, name := range names {
		r, err := state.Lookup(messages.Target{Name: name})
		if err != nil {
			return nil, err
		}
		at := slices.IndexFunc(grants, func(g catalog.Grant) bool { return g.Generation == r.Generation() })
		if at < 0 {
			grant, err := newGrant(r, scope.Keys)
			if err != nil {
				return nil, err
			}
			at, grants = len(grants), append(grants, grant)
		}
		if i < len(scope.Read) {
			grants[at].Read = true
		} else {
			grants[at].Write = true
		}
	}
	narrow := state.Narrowed(&journal.Scope{Grants: grants})
	for _, g := range grants {
		if err := checkGrant(narrow, g); err != nil {
			return nil, err
		}
	}
	return grants, nil
}

// newGrant returns one that allows nothing yet.
func newGrant(r *journal.Relation, keys []messages.Key) (catalog.Grant, error) {
	grant := catalog.Grant{Generation: r.Generation()}
	switch {
	case r.IsSystem():
		return grant, messages.ErrInvalid.Errorf(
			"%s needs no grant: it tells a token only of the token's own relations", r.Name)
	case r.Kind == messages.Transform, r.Kind == messages.Index:
		return grant, messages.ErrInvalid.Errorf("the %s %q has no rows of its own to grant", r.Kind, r.Name)
	case len(keys) == 0, r.Kind == messages.PlainView: // a view's sources have the keys
		return grant, nil
	case r.Kind == messages.Subscription:
		return grant, messages.ErrInvalid.Errorf(
			"the subscription %q has one place for all keys, so a token with keys cannot have it", r.Name)
	}
	grant.KeyColumns = r.RoutingKey()
	for _, key := range keys {
		spelled, err := spell(r, key)
		if err != nil {
			return grant, err
		}
		grant.Keys = append(grant.Keys, spelled)
	}
	return grant, nil
}

// spell returns the text of each value of a routing key.
func spell(r *journal.Relation, key messages.Key) ([]string, error) {
	encoded, err := r.EncodeKey(key)
	if err != nil {
		return nil, err
	}
	if err := r.Version().Key.CheckKey(key...); err != nil {
		return nil, err
	}
	spelled, literals := make([]string, len(key)), make(messages.Key, len(key))
	for i, name := range r.RoutingKey() {
		t := r.Schema().Column(r.Schema().Index(name)).Type
		if cell, err := t.Cell(key[i]); err == nil && cell != nil {
			spelled[i] = t.Format(cell)
		}
		literals[i] = messages.Literal(spelled[i])
	}
	if again, _ := r.EncodeKey(literals); again != encoded {
		return nil, messages.ErrInvalid.Errorf("a token's key in %q is NULL, or cannot be written as text", r.Name)
	}
	return spelled, nil
}

// checkGrant takes a state that is narrowed to all of a token's grants.
func checkGrant(narrow *journal.State, g catalog.Grant) error {
	r := narrow.Relation(g.Generation)
	switch {
	case !narrow.Shows(g.Generation):
		return messages.ErrInvalid.Errorf("the %s %q is a way to read %q: let the token read those too",
			r.Kind, r.Name, narrow.Describe(r).Derived.Sources)
	case !g.Write, r.Kind == messages.Subscription:
		return nil
	case r.Writable() != nil:
		return r.Writable()
	}
	if err := narrow.Scope().CheckWrite(r, messages.InsertRows); err != nil {
		return messages.ErrInvalid.Errorf("%s", messages.ErrInvalid.Wrap(err).Message)
	}
	return nil
}

// describe undoes grantsOf, for the relations that still exist.
func describe(state *journal.State, grants []catalog.Grant) (scope messages.Scope) {
	for _, g := range grants {
		if scope.Keys == nil {
			scope.Keys = g.RoutingKeys()
		}
		r := state.Relation(g.Generation)
		if r != nil && g.Read {
			scope.Read = append(scope.Read, r.Name)
		}
		if r != nil && g.Write {
			scope.Write = append(scope.Write, r.Name)
		}
	}
	return scope
}
