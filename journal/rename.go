package journal

import (
	"slices"

	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// This file lets what was bound before a renaming go on using the names of then.

// rename frees a relation's name and gives it another, in a state that nobody else has.
func (s *State) rename(r *Relation, name string) error {
	if holder, taken := s.names.Get(messages.FoldName(name)); taken && holder != r.Generation() {
		return messages.ErrExists.Errorf("there is already a relation named %q", name)
	}
	s.names = s.names.Copy()
	s.names.Delete(messages.FoldName(r.Name))
	s.names.Set(messages.FoldName(name), r.Generation())
	if len(r.Former) == 0 {
		s.renamed = append(slices.Clip(s.renamed), r.Generation())
	}
	return nil
}

// FindAt is [State.Find] for a name in a query that was bound at a moment. It gives the relation that had the name
// then, whatever that is called now.
func (s *State) FindAt(name string, moment timeline.Moment) (*Relation, error) {
	return s.Find(s.TargetAt(name, moment))
}

// TargetAt returns the target of the relation that had a name at a moment.
func (s *State) TargetAt(name string, moment timeline.Moment) messages.Target {
	for _, generation := range s.renamed {
		if r := s.Relation(generation); r.Created() <= moment && codec.SameName(r.NameAt(moment), name) {
			return r.Target()
		}
	}
	return messages.Target{Name: name}
}

// NamedAt returns the relation with its columns under the names that they had at a moment.
func (r *Relation) NamedAt(moment timeline.Moment) *Relation {
	entry := r.Entry.NamedAt(moment)
	if entry == r.Entry {
		return r
	}
	named := *r
	named.Entry, named.extents.Entry = entry, entry
	return &named
}
