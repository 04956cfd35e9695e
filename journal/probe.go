package journal

import (
	"bytes"
	"slices"

	"github.com/leatdb/leat/identity"
	"github.com/leatdb/leat/messages"
)

// probe is a lookup in an index.
type probe struct {
	index     indexKind
	hashes    []uint64        // sorted, distinct
	secondary *secondaryIndex // if set, in place of index
	fallback  *probe          // if set, for the segments that lack the secondary index
}

func newProbe(index indexKind, hashes []uint64) probe {
	slices.Sort(hashes)
	return probe{index: index, hashes: slices.Compact(hashes)}
}

// Index returns "identity", "primary key", "key" or "secondary" if that index finds the rows of a scan
// with the selector, and "" if every row is tried.
func (s *Selector) Index() string {
	switch {
	case s.current && s.exact:
		return "primary key"
	case s.current && s.rowKeys != nil:
		return "key"
	case s.secondary != nil:
		return "secondary"
	case s.current || s.probe.hashes == nil:
		return ""
	}
	return [...]string{byIdentity: "identity", byKey: "key"}[s.probe.index]
}

// IndexName returns the name of the secondary index that [Selector.Index] tells of.
func (s *Selector) IndexName() string {
	if s.secondary == nil {
		return ""
	}
	return s.secondary.Name
}

// Estimate returns how many rows the selector's index proposes, counting no further than
// a limit. It reads no row.
func (r *Relation) Estimate(s *Selector, limit int) (int, error) {
	if s.current { // the rows are in memory, so there is no cost to weigh
		return min(len(s.rowKeys)+len(s.rowHashes), limit), nil
	}
	n := len(r.tailCandidates(s.probe, r.First(), r.head.Last, limit))
	for _, in := range r.Segments() {
		if n >= limit || s.Skips(in) {
			continue
		}
		if !s.probe.serves(in) {
			const scannedPerPicked = 256 // about how many rows cost as much to scan as one does to pick
			n += min(in.File.Rows/scannedPerPicked, limit-n)
		} else {
			seqs, err := in.candidates(s.probe, max(in.First, r.First()), in.Last(), limit-n)
			if n += len(seqs); err != nil {
				return 0, err
			}
		}
	}
	return n, nil
}

// plan finds the narrowest index that covers the selector. The terms are applied
// whatever it finds, so it changes no answer.
func (s *Selector) plan(r *Relation) {
	v := r.Version()
	if s.keys == nil && v.Key != nil {
		s.keys = s.fixed(v, v.Key, r.routingKey())
	}
	if s.current = r.HasRows(); s.current {
		rowKey, key := r.keyNames().RowKey(), r.routingKey()
		s.rowKeys = s.fixed(v, v.rowKey, rowKey)
		if s.exact = s.rowKeys != nil; r.Kind == messages.View || !s.exact && len(key) <= len(rowKey) && slices.Equal(key, rowKey[:len(key)]) {
			s.rowKeys = s.keys
		}
	}
	sums := func(index indexKind, encoded []string) probe {
		var hashes []uint64
		for _, e := range encoded {
			hashes = append(hashes, indexHash(identity.Sum([]byte(e))))
		}
		return newProbe(index, hashes)
	}
	if ids := s.values(idColumn); ids != nil {
		var hashes []uint64
		for _, id := range ids {
			hashes = append(hashes, indexHash(identity.ID(id)))
		}
		s.probe = newProbe(byIdentity, hashes)
	} else if encoded := s.fixed(v, v.Identity, r.Identity); encoded != nil {
		s.probe = sums(byIdentity, encoded)
	} else if s.keys != nil {
		s.probe = sums(r.keyIndex(), s.keys)
	}
	switch index := s.Index(); {
	case index == "":
		s.planSecondary(r, nil)
	case index == "key" && !s.current:
		// One key may have very many rows, which an index on the key and further columns tells apart.
		keyProbe := s.probe
		s.planSecondary(r, r.routingKey())
		if s.secondary != nil {
			s.probe.fallback = &keyProbe
		}
	}
}

// extends reports whether an index has all the named columns, and at least one more.
func (x *secondaryIndex) extends(v *Version, names []string) bool {
	lacks := func(name string) bool { return !slices.Contains(x.Columns, v.ids[v.Schema.Index(name)]) }
	return len(x.Columns) > len(names) && !slices.ContainsFunc(names, lacks)
}

// planSecondary takes the usable index that has the most columns, of those that extend the named ones.
func (s *Selector) planSecondary(r *Relation, names []string) {
	for i, x := range r.Indexes {
		if !x.extends(r.Version(), names) {
			continue
		}
		if tuples := s.tuples(x.Columns); tuples != nil && (s.secondary == nil || len(x.Columns) > len(s.secondary.Columns)) {
			s.secondary, s.rowHashes = &r.Indexes[i], nil
			for _, tuple := range tuples {
				s.rowHashes = append(s.rowHashes, hashOfCells(tuple))
			}
		}
	}
	slices.SortFunc(s.rowHashes, bytes.Compare)
	if s.rowHashes = slices.CompactFunc(s.rowHashes, bytes.Equal); s.secondary == nil || s.current {
		return
	}
	var hashes []uint64
	for _, hash := range s.rowHashes {
		hashes = append(hashes, indexHash(identity.Sum(hash)))
	}
	s.probe = newProbe(byKey, hashes)
	s.probe.secondary = s.secondary
}

// values returns the cells that a term confines a column to, or nil.
func (s *Selector) values(column ColumnID) [][]byte {
	for _, t := range s.terms {
		if t.column.ID == column && equalAsBytes(t.column.Type) && (t.operator == messages.Equal || t.operator == messages.In) {
			return t.cells
		}
	}
	return nil
}

// maxCombinations bounds the keys that lists of values for several columns are multiplied into.
const maxCombinations = 4096

// tuples returns the values that the terms confine some columns to, or nil.
func (s *Selector) tuples(columns []ColumnID) [][][]byte {
	if len(columns) == 0 {
		return nil
	}
	tuples := [][][]byte{nil}
	for _, id := range columns {
		cells := s.values(id)
		if cells == nil || len(tuples)*len(cells) > max(maxCombinations, len(cells)) {
			return nil
		}
		var longer [][][]byte
		for _, tuple := range tuples {
			for _, cell := range cells {
				longer = append(longer, append(slices.Clip(tuple), cell))
			}
		}
		tuples = longer
	}
	return tuples
}

// fixed returns the sorted encodings that the terms confine some columns to, or nil.
func (s *Selector) fixed(v *Version, columns *identity.Columns, names []string) []string {
	ids := make([]ColumnID, len(names))
	for i, name := range names {
		ids[i] = v.ids[v.Schema.Index(name)]
	}
	tuples := s.tuples(ids)
	if tuples == nil {
		return nil
	}
	encoded := make([]string, len(tuples))
	for i, tuple := range tuples {
		encoded[i] = string(columns.AppendCells(nil, tuple...))
	}
	slices.Sort(encoded)
	return slices.Compact(encoded)
}
