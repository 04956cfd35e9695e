package catalog

import (
	"slices"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/schema"
)

// Check is a CHECK constraint, as its relation's entry records it. A unique constraint is recorded as an [Index].
type Check struct {
	Name string `json:"name"`
	SQL  string `json:"sql"`
	// Version is the one whose columns the names in SQL mean.
	Version int `json:"version,omitempty"`
}

// ConstraintChange is what an alteration does to a relation's constraints. Those that it adds have been checked.
type ConstraintChange struct {
	Add  []messages.Constraint `json:"add,omitempty"`
	Drop []string              `json:"drop,omitempty"`
}

// constraintGenerations is where the numbers of constraints' indexes begin, far above any relation's generation.
const constraintGenerations = 1 << 52

// IsConstraint reports whether the index belongs to a unique constraint, and so has no relation of its own.
func (x *Index) IsConstraint() bool { return x.Generation > constraintGenerations }

// Noun returns what users know the index as.
func (x *Index) Noun() string {
	if x.IsConstraint() {
		return "constraint"
	}
	return "index"
}

// Constraints returns the unique constraints and then the checks. Unique indexes are not among them.
func (e *Entry) Constraints() []messages.Constraint {
	var all []messages.Constraint
	for _, index := range e.Indexes {
		if index.IsConstraint() {
			all = append(all, messages.Constraint{Name: index.Name, Unique: e.Version().Names(index.Columns)})
		}
	}
	for _, check := range e.Checks {
		all = append(all, messages.Constraint{Name: check.Name, Check: e.CheckText(check)})
	}
	return all
}

// Names returns the names of those of some columns that the version has.
func (v *Version) Names(ids []ColumnID) []string {
	var names []string
	for _, id := range ids {
		if position := v.Position(id); position >= 0 {
			names = append(names, v.Schema.Column(position).Name)
		}
	}
	return names
}

// AddConstraint returns the change that adds a constraint. It does not look at the rows.
func (e *Entry) AddConstraint(add messages.AddConstraint) (*ConstraintChange, error) {
	d := e.Definition()
	d.Constraints = append(d.Constraints, add.Constraint)
	d, err := d.Checked()
	if err != nil {
		return nil, err
	}
	return &ConstraintChange{Add: d.Constraints[len(d.Constraints)-1:]}, nil
}

// ConstraintsFor returns the change that adds those of a migration's constraints that the relation lacks, or nil if it
// has them all. The entry has the columns that the migration gives it.
func (e *Entry) ConstraintsFor(to messages.MigrateTo) (*ConstraintChange, error) {
	d := e.Definition()
	had := len(d.Constraints)
	for _, c := range schema.MissingConstraints(to.Definition, d) {
		sameName := func(other messages.Constraint) bool { return codec.SameName(other.Name, c.Name) }
		if slices.ContainsFunc(d.Constraints, sameName) {
			c.Name = "" // a migration drops no constraint, so the one with that name stays
		}
		d.Constraints = append(d.Constraints, c)
	}
	d, err := d.Checked()
	if err != nil || len(d.Constraints) == had {
		return nil, err
	}
	return &ConstraintChange{Add: d.Constraints[had:]}, nil
}

// DropConstraint returns the change that removes a constraint, or nil if there is nothing to do.
func (e *Entry) DropConstraint(drop messages.DropConstraint) (*ConstraintChange, error) {
	for _, c := range e.Constraints() {
		if codec.SameName(c.Name, drop.Name) {
			return &ConstraintChange{Drop: []string{c.Name}}, nil
		}
	}
	if drop.IfExists {
		return nil, nil
	}
	return nil, messages.ErrNotFound.Errorf("%s %q has no constraint %.300q", e.Kind, e.Name, drop.Name)
}

// SetDefault returns the current columns with another default for one, or nil if it has that already.
func (e *Entry) SetDefault(set messages.SetDefault) ([]Column, error) {
	i := e.Schema().Index(set.Column)
	if i < 0 {
		return nil, messages.ErrInvalid.Errorf("%s %q has no column %.300q", e.Kind, e.Name, set.Column)
	}
	columns := e.currentColumns()
	if columns[i].Default == set.Default {
		return nil, nil
	}
	columns[i].Default = set.Default
	return e.checked(columns)
}

// Constrained returns a copy with a change made to its constraints.
func (e *Entry) Constrained(change *ConstraintChange) *Entry {
	return e.Changed(func(r *Record) {
		r.Indexes = slices.DeleteFunc(slices.Clone(r.Indexes), func(x Index) bool {
			return x.IsConstraint() && slices.Contains(change.Drop, x.Name)
		})
		r.Checks = slices.DeleteFunc(slices.Clone(r.Checks), func(c Check) bool {
			return slices.Contains(change.Drop, c.Name)
		})
		r.addConstraints(change.Add)
	})
}

// addConstraints binds checked constraints to the latest columns.
func (r *Record) addConstraints(constraints []messages.Constraint) {
	version := len(r.History) - 1
	for _, c := range constraints {
		if len(c.Unique) == 0 {
			r.Checks = append(r.Checks, Check{Name: c.Name, SQL: c.Check, Version: version})
			continue
		}
		r.Uniques++
		index := Index{Generation: constraintGenerations + r.Uniques, Name: c.Name, Unique: true}
		for _, name := range c.Unique {
			for _, column := range r.History[version].Columns {
				if column.Name == name {
					index.Columns = append(index.Columns, column.ID)
				}
			}
		}
		r.Indexes = append(r.Indexes, index)
	}
}
