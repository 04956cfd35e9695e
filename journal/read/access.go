package read

import (
	"bytes"
	"slices"

	"github.com/leatdb/leat/identity"
	"github.com/leatdb/leat/identity/keys"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/schema"
)

// access is how a selector finds its rows without trying every one.
type access struct {
	// lookup, if it has hashes, proposes every change that can match.
	lookup extent.Lookup

	// The rest is for current rows. keyPrefixes, if set, are sorted, and one starts the key of each row that can match.
	current     bool
	keyPrefixes []string
	wholeKeys   bool

	// Failing those, a user's index has each row that can match under one of some fingerprints.
	index        *catalog.Index
	fingerprints [][]byte
}

// Index returns "identity", "primary key", "key" or "secondary" if that index finds the rows of a scan
// with the selector, and "" if every row is tried.
func (s *Selector) Index() string {
	switch {
	case s.current && s.wholeKeys:
		return "primary key"
	case s.current && s.keyPrefixes != nil:
		return "key"
	case s.index != nil:
		return "secondary"
	case s.current || s.lookup.Hashes == nil:
		return ""
	case s.lookup.Kind == catalog.ByIdentity:
		return "identity"
	}
	return "key"
}

// IndexName returns the name of the secondary index that [Selector.Index] tells of.
func (s *Selector) IndexName() string {
	if s.index == nil {
		return ""
	}
	return s.index.Name
}

// Estimate returns how many of a relation's rows the selector's index proposes, up to a limit. It reads no row.
func (s *Selector) Estimate(set *extent.Set, limit int) (int, error) {
	if s.current { // the rows are in memory, so there is no cost to weigh
		return min(len(s.keyPrefixes)+len(s.fingerprints), limit), nil
	}
	seqs, err := set.Candidates(nil, s.lookup, timeline.Span{From: set.First(), Through: set.Head.Last}, limit)
	if err != nil {
		return 0, err
	}
	n := len(seqs)
	for _, in := range set.Segments() {
		if n >= limit || s.Skips(in) {
			continue
		}
		if !s.lookup.Serves(in) {
			const scannedPerPicked = 256 // about how many rows cost as much to scan as one does to pick
			n += min(in.File.Rows/scannedPerPicked, limit-n)
			continue
		}
		held := timeline.Span{From: max(in.First, set.First()), Through: in.Last()}
		if seqs, err = set.Candidates(in, s.lookup, held, limit-n); err != nil {
			return 0, err
		}
		n += len(seqs)
	}
	return n, nil
}

// chooseAccess finds the narrowest index that covers the selector.
func (s *Selector) chooseAccess(e *catalog.Entry) {
	v := e.Version()
	if s.keys == nil && v.Key != nil {
		s.keys = s.fixedKeys(v, v.Key, e.RoutingKey())
	}
	s.lookup = s.builtInLookup(e)
	s.current = e.HasRows()
	if s.current {
		rowKey, key := e.RowKey(), e.RoutingKey()
		s.keyPrefixes = s.fixedKeys(v, v.RowKey, rowKey)
		s.wholeKeys = s.keyPrefixes != nil
		startsRowKey := len(key) <= len(rowKey) && slices.Equal(key, rowKey[:len(key)])
		if v.RowKey == nil || !s.wholeKeys && startsRowKey {
			s.keyPrefixes = s.keys
		}
	}
	switch index := s.Index(); {
	case index == "":
		s.chooseSecondary(e, nil)
	case index == "key" && !s.current:
		// One key may have very many rows, which an index on the key and further columns tells apart.
		byKey := s.lookup
		s.chooseSecondary(e, e.RoutingKey())
		if s.index != nil {
			s.lookup.Fallback = &byKey
		}
	}
}

func (s *Selector) builtInLookup(e *catalog.Entry) extent.Lookup {
	if ids := s.fixedCells(catalog.IDColumn); ids != nil {
		var hashes []uint64
		for _, id := range ids {
			hashes = append(hashes, catalog.HashID(identity.ID(id)))
		}
		return extent.NewLookup(catalog.ByIdentity, hashes)
	}
	if identities := s.fixedKeys(e.Version(), e.Version().Identity, e.Identity); identities != nil {
		return lookupOf(catalog.ByIdentity, identities)
	}
	return lookupOf(e.KeyIndex(), s.keys)
}

func lookupOf[Key string | []byte](kind catalog.IndexKind, encoded []Key) extent.Lookup {
	var hashes []uint64
	for _, key := range encoded {
		hashes = append(hashes, catalog.HashKey([]byte(key)))
	}
	return extent.NewLookup(kind, hashes)
}

// extends reports whether an index has all the named columns, and at least one more.
func extends(index catalog.Index, v *catalog.Version, names []string) bool {
	lacks := func(name string) bool { return !slices.Contains(index.Columns, v.IDs[v.Schema.Index(name)]) }
	return len(index.Columns) > len(names) && !slices.ContainsFunc(names, lacks)
}

// chooseSecondary takes the usable index that has the most columns, of those that extend the named ones.
func (s *Selector) chooseSecondary(e *catalog.Entry, names []string) {
	var best [][][]byte
	for i, index := range e.Indexes {
		if !extends(index, e.Version(), names) {
			continue
		}
		tuples := s.fixedTuples(index.Columns)
		if tuples != nil && (s.index == nil || len(index.Columns) > len(s.index.Columns)) {
			s.index, best = &e.Indexes[i], tuples
		}
	}
	for _, tuple := range best {
		for i, id := range s.index.Columns {
			column := e.ColumnByID(id)
			tuple[i] = column.Canonical(tuple[i])
		}
		s.fingerprints = append(s.fingerprints, catalog.Fingerprint(tuple))
	}
	slices.SortFunc(s.fingerprints, bytes.Compare)
	s.fingerprints = slices.CompactFunc(s.fingerprints, bytes.Equal)
	if s.index != nil && !s.current {
		s.lookup = lookupOf(catalog.ByKey, s.fingerprints)
		s.lookup.Index = s.index
	}
}

// fixes reports whether the filter passes only cells that are, byte for byte, among its own.
func (f *filter) fixes() bool {
	return (f.operator == messages.Equal || f.operator == messages.In) && schema.EqualAsBytes(f.column.Type)
}

// fixedCells returns the cells that a filter confines a column to, or nil.
func (s *Selector) fixedCells(column catalog.ColumnID) [][]byte {
	for _, f := range s.filters {
		if f.column.ID == column && f.fixes() {
			return f.cells
		}
	}
	return nil
}

// maxCombinations bounds the keys that lists of values for several columns are multiplied into.
const maxCombinations = 4096

// fixedTuples returns the combinations of cells that the filters confine some columns to, or nil.
func (s *Selector) fixedTuples(columns []catalog.ColumnID) [][][]byte {
	if len(columns) == 0 {
		return nil
	}
	tuples := [][][]byte{nil}
	for _, id := range columns {
		cells := s.fixedCells(id)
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

// fixedKeys returns the sorted encodings that the filters confine a key's columns to, or nil.
func (s *Selector) fixedKeys(v *catalog.Version, key *keys.Columns, names []string) []string {
	ids := make([]catalog.ColumnID, len(names))
	for i, name := range names {
		ids[i] = v.IDs[v.Schema.Index(name)]
	}
	var encoded []string
	for _, tuple := range s.fixedTuples(ids) {
		encoded = append(encoded, string(key.AppendCells(nil, tuple...)))
	}
	slices.Sort(encoded)
	return slices.Compact(encoded)
}
