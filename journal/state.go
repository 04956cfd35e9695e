package journal

import (
	"cmp"
	"iter"
	"slices"

	"github.com/tidwall/btree"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/suggest"
)

// State is the whole store at one moment. It is immutable. States share structure, so an entry
// costs nothing for the relations that it does not touch.
type State struct {
	counters
	epochs    timeline.Epochs
	epochOpen bool // the last epoch began since the store was opened, and so may go on

	names      *btree.Map[string, uint64] // generations, by folded name
	relations  *btree.Map[uint64, *Relation]
	derived    []uint64 // the generations of the derived relations, oldest first
	maintained []uint64 // those of them that are views and transforms
	renamed    []uint64 // those that have had another name
	tailWeight int64

	tickets        *btree.Map[uint64, *clientTickets] // by client
	ticketsExpired timeline.Moment                    // the last use of any client whose tickets have expired

	archive  catalog.Archive
	clock    timeline.Moment // see [State.Clock]
	reached  timeline.Moment // 0 unless it is a follower's: see [Following]
	readFrom string          // the URL of the archive that a follower has its files from, if any

	files    *extent.FileStore
	listing  *extent.Listing
	erasedAt uint64   // see [State.ErasedAt]
	overlay  *Overlay // set only in a state that is made for one read

	// These are set by [State.Narrowed].
	scope *Scope
	whole *State
}

// counters is what every entry may move on.
type counters struct {
	entries        uint64          // that the store has applied in format 2 or later
	moment         timeline.Moment // of the last commit
	lastGeneration uint64
	lastRun        uint64          // the number of the last run written to the log
	erased         timeline.Moment // see [State.Erased]
}

func emptyState(files *extent.FileStore) *State {
	const degree = 8
	return &State{
		names:     btree.NewMap[string, uint64](degree),
		relations: btree.NewMap[uint64, *Relation](degree),
		tickets:   btree.NewMap[uint64, *clientTickets](degree),
		files:     files,
		listing:   files.FirstListing(),
	}
}

// insert adds a relation to a state that nobody else has, and that has its own names.
func (s *State) insert(r *Relation) {
	s.relations.Set(r.Generation(), r)
	// A user's relation from format 1 may have the name of leat_timers, and keeps it.
	_, taken := s.names.Get(messages.FoldName(r.Name))
	if !r.Hidden && (!taken || r.Generation() != catalog.TimersGeneration) {
		s.names.Set(messages.FoldName(r.Name), r.Generation())
	}
	if r.Derived != nil {
		s.derived = append(slices.Clip(s.derived), r.Generation())
	}
	if len(r.Former) > 0 {
		s.renamed = append(slices.Clip(s.renamed), r.Generation())
	}
	if r.Maintained() {
		s.maintained = append(slices.Clip(s.maintained), r.Generation())
	}
}

// delete undoes insert.
func (s *State) delete(r *Relation) {
	s.relations.Delete(r.Generation())
	if !r.Hidden {
		s.names.Delete(messages.FoldName(r.Name))
	}
	isIt := func(generation uint64) bool { return generation == r.Generation() }
	if len(r.Former) > 0 {
		s.renamed = slices.DeleteFunc(slices.Clone(s.renamed), isIt)
	}
	if r.Derived != nil {
		s.derived = slices.DeleteFunc(slices.Clone(s.derived), isIt)
		s.maintained = slices.DeleteFunc(slices.Clone(s.maintained), isIt)
	}
}

// Moment returns the time of the last commit.
func (s *State) Moment() timeline.Moment { return s.moment }

// Entries returns a count that each entry raises by one.
func (s *State) Entries() uint64 { return s.entries }

// LastGeneration returns that of the last relation that was created.
func (s *State) LastGeneration() uint64 { return s.lastGeneration }

// InEpoch reports whether an epoch is the store's last.
func (s *State) InEpoch(id uint64) bool {
	return len(s.epochs) > 0 && s.epochs[len(s.epochs)-1].ID == id
}

// TailWeight returns about how much memory the tails of all relations take.
func (s *State) TailWeight() int64 { return s.tailWeight }

// Relation returns a generation, or nil if it was dropped.
func (s *State) Relation(generation uint64) *Relation {
	if s.overlay != nil && s.overlay.Relations[generation] != nil {
		return s.overlay.Relations[generation]
	}
	r, _ := s.relations.Get(generation)
	return r
}

// Find returns the relation with rows that target names.
func (s *State) Find(target messages.Target) (*Relation, error) {
	r, err := s.Lookup(target)
	if err != nil {
		return nil, err
	}
	if r.Kind == messages.PlainView {
		return nil, messages.ErrInvalid.Errorf("the view %q has no rows of its own, only a query: "+
			"read it with SELECT, follow it with STREAM SELECT, or make a materialized view", r.Name)
	}
	if r.NameOnly() {
		return nil, messages.ErrInvalid.Errorf("the %s %q has no rows of its own", r.Kind, r.Name)
	}
	if err := cmp.Or(s.scope.CheckRead(r), s.unreadable(r.Generation())); err != nil {
		return nil, err
	}
	return r, nil
}

// Lookup returns whatever target names. With a generation, that may be by a name that the relation had before.
func (s *State) Lookup(target messages.Target) (*Relation, error) {
	generation, ok := s.names.Get(messages.FoldName(target.Name))
	switch {
	case target.Generation != 0 && target.Generation != generation:
		if r := s.shown(target.Generation); r != nil && len(r.Former) > 0 && r.Spelling(target.Name) != "" {
			return r, nil
		}
		return nil, catalog.ErrDropped(target.Name)
	case !ok:
		hint := suggest.Hint(target.Name, s.namesNear(target.Name))
		return nil, messages.ErrNotFound.Errorf("there is no relation named %.300q%s", target.Name, hint)
	}
	return s.Relation(generation), nil
}

// namesNear returns some names on each side of one. Each creation looks for a name that is
// absent, so a miss must not cost more in a store of many relations.
func (s *State) namesNear(name string) []string {
	const eachSide = 100
	var names []string
	for _, walk := range []func(string, func(string, uint64) bool){s.names.Descend, s.names.Ascend} {
		most := len(names) + eachSide
		walk(messages.FoldName(name), func(_ string, generation uint64) bool {
			names = append(names, s.Relation(generation).Name)
			return len(names) < most
		})
	}
	return names
}

// Relations yields the relations with rows that users created, by name.
func (s *State) Relations() iter.Seq[*Relation] {
	return func(yield func(*Relation) bool) {
		for r := range s.Listed() {
			if !r.NameOnly() && !yield(r) {
				return
			}
		}
	}
}

// Listed is Relations with the plain views among them.
func (s *State) Listed() iter.Seq[*Relation] {
	return func(yield func(*Relation) bool) {
		s.names.Scan(func(_ string, generation uint64) bool {
			r := s.Relation(generation)
			return r.IsSystem() || !r.HasColumns() || yield(r)
		})
	}
}

// Generations returns those of every relation, leat_catalog and the hidden ones included.
func (s *State) Generations() []uint64 { return s.relations.Keys() }

// Heaviest returns the relation with the largest tail.
func (s *State) Heaviest() *Relation {
	return slices.MaxFunc(s.relations.Values(), func(a, b *Relation) int {
		return cmp.Compare(a.extents.TailWeight, b.extents.TailWeight)
	})
}

// Blank returns a relation as it would be just after its creation, so that its first commit can be
// prepared before that.
func (s *State) Blank(checked messages.Definition) (*Relation, error) {
	entry, err := catalog.NewEntry(0, catalog.NewRecord(checked, 0))
	if err != nil {
		return nil, err
	}
	return newRelation(entry, s.files), nil
}

func (s *State) segments() []*extent.Segment {
	var all []*extent.Segment
	for _, r := range s.relations.Values() {
		all = append(all, r.extents.AllSegments()...)
	}
	return all
}

// FileNames returns the names of all the files that the state lists.
func (s *State) FileNames() []string {
	var names []string
	for _, segment := range s.segments() {
		names = append(names, segment.File.Files()...)
	}
	return names
}
