package journal

import (
	"errors"
	"slices"

	"github.com/leatdb/leat/messages"
)

// ErrOutdated is behind the refusal of a change to the catalog that another has overtaken since it
// was prepared. Its sender prepares it again.
var ErrOutdated = errors.New("another change to the catalog came first")

var errOutdated = messages.ErrUnavailable.Errorf("%w: send this one again", ErrOutdated)

// lostColumn reports whether a relation lacks a column that it had earlier.
func (r *Relation) lostColumn(earlier *Relation) bool {
	return slices.ContainsFunc(earlier.Version().ids, func(id ColumnID) bool { return r.Version().position(id) < 0 })
}

// check returns why an alteration cannot follow what was made since it was prepared.
func (op *Alter) check(v *View) error {
	r := v.Relation(op.Generation)
	if r == nil {
		return errGone
	}
	if op.columns != nil {
		if err := r.keepsIndexed(op.columns); err != nil {
			return err
		}
	}
	if op.Awaited == nil || op.columns == nil && op.trimmed == r.Trimmed {
		return nil
	}
	for _, dependent := range v.Dependents(op.Generation) {
		reads := dependent.Kind == messages.Transform && dependent.Derived.Sources[0] == op.Generation
		if reads && op.Awaited.Relation(dependent.generation) == nil {
			return errOutdated
		}
	}
	return nil
}
