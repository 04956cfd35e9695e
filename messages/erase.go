package messages

// Erase removes the rows of a stream or a table that a selection picks, with their whole history and all that views
// have made of them. A table's row goes if it matches now or ever did. It is answered by [Done], whose receipt counts
// them in Erased, once no file of the store has them. It is safe to repeat.
//
// If a transform has read the relation, it is [ErrConflict] unless it sets Cascade or Only.
type Erase struct {
	ID       uint64
	Relation Target
	// Selection must have a key or a filter.
	Selection
	Cascade bool // the same selection is erased from the transforms' targets too
	Only    bool // those are left as they are
}

// RequestID returns ID.
func (r *Erase) RequestID() uint64 { return r.ID }
func (*Erase) request()            {}
