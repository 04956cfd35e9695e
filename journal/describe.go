package journal

import (
	"cmp"
	"slices"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/messages"
)

// Describe returns what users are told of one of the state's relations, with all that is derived from it.
func (s *State) Describe(r *Relation) messages.Relation {
	described := messages.Relation{
		Definition: r.Definition(),
		Generation: r.Generation(),
		Created:    r.Created().Time(),
		First:      r.First(),
		Last:       r.Head(),
		Cursor:     r.Cursors().After(r.HeadStamp()),
		Bytes:      r.extents.Bytes,
		Segments:   len(r.extents.Segments()),
		Erased:     r.ErasedRows,
		Retired:    r.Retired,
		Retention:  r.Retention,
		Owner:      r.Owner,

		RetentionBytes: r.RetentionBytes,
		Holds:          s.describeHolds(r),
	}
	if folder, url := r.IcebergFolder(), cmp.Or(s.readFrom, s.archive.URL); folder != "" && url != "" {
		described.Iceberg = inArchive(url, folder)
	}
	if r.NameOnly() {
		described.Cursor = ""
	}
	if !r.HasColumns() {
		described.Columns = nil
	}
	if r.Derived != nil {
		described.Derived = new(s.DescribeDerived(r))
	}
	for _, dependent := range s.Dependents(r.Generation()) {
		described.Dependents = append(described.Dependents, s.DescribeDerived(dependent))
	}
	return described
}

// DescribeDerived is the part of [State.Describe] that only a derived relation has.
func (s *State) DescribeDerived(r *Relation) messages.Derived {
	d := messages.Derived{Name: r.Name, Kind: r.Kind, SQL: r.Derived.SQL, Stalled: r.progress.Stalled}
	d.KeepTrimmed = r.KeepsTrimmed()
	if target := s.Relation(r.Derived.Target); r.Kind == messages.Transform && target != nil {
		d.Into = target.Name
	}
	if r.Kind == messages.Index {
		d.Columns = s.indexedColumns(r)
		d.Unique = r.Derived.Unique
	}
	for i, generation := range r.Derived.Sources {
		source := s.Relation(generation)
		if source == nil {
			continue
		}
		position := r.positionIn(i, source)
		if i == 0 {
			d.Position = position
		}
		d.Sources = append(d.Sources, source.Name)
		d.Lag += source.Head() - min(position, source.Head())
		if r.Derived.Selection != nil {
			d.Selection = r.Derived.Selection.Describe(source.Entry)
		}
	}
	if s.BehindTrim(r) {
		d.Stalled = catalog.ErrBehindTrim(r.Name).Message
	}
	if declared := r.Derived.Declared; declared != nil {
		d.Options = new(*declared)
	}
	if r.IsShared() {
		s.describeShared(r, &d)
	}
	return d
}

// positionIn returns how far a derived relation has got in its ith source.
func (r *Relation) positionIn(i int, source *Relation) uint64 {
	switch {
	case r.Kind == messages.PlainView: // it is never behind
		return source.Head()
	case r.Kind == messages.Index:
		return source.Head() - source.extents.Unindexed(r.Generation())
	case r.progress.Covered == nil:
		return source.First() - 1
	}
	return r.progress.Position(i)
}

// indexedColumns returns the current names of an index's columns.
func (s *State) indexedColumns(index *Relation) []string {
	if source := s.Relation(index.Derived.Sources[0]); source != nil {
		for _, x := range source.Indexes {
			if x.Generation == index.Generation() {
				return source.Version().Names(x.Columns)
			}
		}
	}
	return slices.Clone(index.Derived.Columns)
}
