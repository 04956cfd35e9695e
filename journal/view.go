package journal

import (
	"errors"
	"iter"
	"maps"
	"slices"

	"github.com/tidwall/btree"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/suggest"
)

// View is the whole store at one moment. It is immutable, and holds only what is durable.
type View struct {
	head      head
	epochs    []epoch
	opening   uint64 // the id of the epoch that this opening of the store writes
	names     *btree.Map[string, uint64]
	relations *btree.Map[uint64, *Relation]

	derived, maintained []uint64

	books   *btree.Map[uint64, *ticketBook] // by client
	expired Moment                          // the last use of any client whose tickets have expired

	// A view for one read may have some relations as they were later: see [View.With].
	later      map[uint64]*Relation
	unreadable map[uint64]error
	also       []*View

	shelf      *shelf
	era        *era
	tailWeight int64
}

// Moment returns the time of the last commit in the view.
func (v *View) Moment() Moment { return v.head.moment }

// Relation returns a generation, or nil if it was dropped.
func (v *View) Relation(generation uint64) *Relation {
	if r := v.later[generation]; r != nil {
		return r
	}
	r, _ := v.relations.Get(generation)
	return r
}

// With returns a pinned view that has some relations in place of its own, from other pinned
// views, and in which finding some others is an error. The new view has pins of its own.
func (v *View) With(later map[uint64]*Relation, from []*View, unreadable map[uint64]error) *View {
	with := *v
	with.later, with.also, with.unreadable = maps.Clone(later), slices.Clone(from), maps.Clone(unreadable)
	with.PinAgain()
	return &with
}

// WithoutStalls returns the view, under the same pins, with each relation that a stall has left
// behind readable as it is.
func (v *View) WithoutStalls() *View {
	lenient := *v
	lenient.unreadable = maps.Clone(v.unreadable)
	maps.DeleteFunc(lenient.unreadable, func(_ uint64, err error) bool { return errors.Is(err, messages.ErrStalled) })
	return &lenient
}

// Find returns the relation with rows that target names.
func (v *View) Find(target messages.Target) (*Relation, error) {
	r, err := v.Lookup(target)
	switch {
	case err != nil:
		return nil, err
	case r.rowless():
		return nil, messages.ErrInvalid.Errorf("the %s %q has no rows of its own", r.Kind, r.Name)
	case v.unreadable[r.generation] != nil:
		return nil, v.unreadable[r.generation]
	}
	return r, nil
}

// Lookup returns whatever target names.
func (v *View) Lookup(target messages.Target) (*Relation, error) {
	generation, ok := v.names.Get(messages.FoldName(target.Name))
	switch {
	case target.Generation != 0 && target.Generation != generation:
		return nil, Dropped(target.Name)
	case !ok:
		return nil, messages.ErrNotFound.Errorf("there is no relation named %.300q%s", target.Name, suggest.Hint(target.Name, v.namesNear(target.Name)))
	}
	return v.Relation(generation), nil
}

// namesNear returns some names on each side of one. Each creation looks for a name that is
// absent, so a miss must not cost more in a store of many relations.
func (v *View) namesNear(name string) []string {
	const eachSide = 100
	var names []string
	for _, walk := range []func(string, func(string, uint64) bool){v.names.Descend, v.names.Ascend} {
		most := len(names) + eachSide
		walk(messages.FoldName(name), func(_ string, generation uint64) bool {
			names = append(names, v.Relation(generation).Name)
			return len(names) < most
		})
	}
	return names
}

// Dropped returns the error for using a generation that is gone.
func Dropped(name string) *messages.Error {
	return messages.ErrDropped.Errorf("%q was dropped; one created since under that name is another relation", name)
}

// Relations yields the relations with rows that users created, by name.
func (v *View) Relations() iter.Seq[*Relation] {
	return func(yield func(*Relation) bool) {
		v.names.Scan(func(_ string, generation uint64) bool {
			return generation == catalogGeneration || v.Relation(generation).rowless() || yield(v.Relation(generation))
		})
	}
}

// Relation is one generation of a relation at one moment. It is immutable.
type Relation struct {
	*shape
	head   Stamp   // of its last commit, or 0 and its creation
	epochs []epoch // enough of the store's to cover head

	shelf    *shelf
	segments []*Segment // oldest first
	residue  []*Segment
	// tail is the rows that are in no segment, oldest first. Later states of the relation
	// append to the same array, beyond this one's length.
	tail       []*Run
	tailWeight int64
	index      *tailIndex
	bytes      int64 // in storage

	progress Progress // of a derived relation

	// For a relation with current rows:
	state       *State // at the head, if the last commit brought it
	states      *stateCache
	checkpoints []*checkpoint // oldest first

	marks *btree.Map[string, Mark]
}

func newRelation(s *shape, files *shelf, epochs []epoch) *Relation {
	return &Relation{shape: s, shelf: files, head: s.versions[0].Since, epochs: epochs, index: new(tailIndex), states: new(stateCache), marks: new(btree.Map[string, Mark])}
}

// Blank returns a relation as it would be just after its creation, so that its first
// commit can be prepared before that.
func (v *View) Blank(checked messages.Definition) (*Relation, error) {
	s, err := newShape(0, newEntry(checked, 0))
	if err != nil {
		return nil, err
	}
	return newRelation(s, v.shelf, nil), nil
}

// Generations returns those of every relation, the catalog's stream included.
func (v *View) Generations() []uint64 { return v.relations.Keys() }

// Head returns the last sequence number, or 0 if there is none.
func (r *Relation) Head() uint64 { return r.head.Last }

// HeadStamp returns the end of the last commit.
func (r *Relation) HeadStamp() Stamp { return r.head }

// First returns the oldest sequence number held, or the next one if none is.
func (r *Relation) First() uint64 { return r.Trimmed.Last + 1 }

// Describe returns what users are told of the relation.
func (r *Relation) Describe() messages.Relation {
	return messages.Relation{
		Definition: r.Definition(),
		Generation: r.generation,
		Created:    r.versions[0].Since.Time.Time(),
		First:      r.First(),
		Last:       r.head.Last,
		Cursor:     r.Cursor(r.head),
		Bytes:      r.bytes,
		Segments:   len(r.Segments()),
		Retired:    r.Retired,
		Retention:  r.Retention,
	}
}

// Receipt returns the receipt for an outcome of a write to the relation.
func (r *Relation) Receipt(o Outcome) messages.Receipt {
	if o.First == 0 {
		return messages.Receipt{Skipped: o.Skipped}
	}
	return messages.Receipt{First: o.First, Last: o.Last, Time: o.Time.Time(), Cursor: r.Cursor(o.Stamp), Skipped: o.Skipped}
}

func (r *Relation) ahead(seq uint64) error {
	return messages.ErrAhead.Errorf("%q ends at sequence number %d, before %d", r.Name, r.head.Last, seq)
}

// push adds a run to the tail of a relation that no view holds yet.
func (r *Relation) push(run *Run) {
	r.tail = append(r.tail, run)
	r.bytes, r.tailWeight = r.bytes+int64(len(run.Rows.Bytes())), r.tailWeight+run.weight()
	r.head = run.Commits[len(run.Commits)-1]
}
