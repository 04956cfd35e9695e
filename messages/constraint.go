package messages

// AddConstraint is the [Alteration] that adds a constraint. It is refused if the rows that exist break it.
type AddConstraint struct{ Constraint Constraint }

// DropConstraint is the [Alteration] that removes a constraint.
type DropConstraint struct {
	Name     string
	IfExists bool
}

// SetDefault is the [Alteration] that gives a column a default or, if that is empty, takes its default away.
// The rows that exist do not change.
type SetDefault struct {
	Column  string
	Default string
}

func (AddConstraint) alteration()  {}
func (DropConstraint) alteration() {}
func (SetDefault) alteration()     {}
