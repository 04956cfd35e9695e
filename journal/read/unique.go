package read

import (
	"encoding/binary"
	"slices"

	"github.com/leatdb/leat/identity"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// Value stands for a value in one of a stream's unique indexes, as an identity key does for an identity.
// The zero one is that of a row with a NULL there.
type Value identity.ID

func valueOf(x *catalog.Index, encoded []byte) Value {
	if encoded == nil {
		return Value{}
	}
	return Value(identity.Sum(binary.LittleEndian.AppendUint64(encoded, x.Generation)))
}

// Values is the unique values of some rows for a stream. It is immutable, and nil if there are none.
type Values struct {
	entry   *catalog.Entry
	version *catalog.Version
	rows    *messages.Batch
	indexes []*catalog.Index
	values  []Value    // by row, and then by index
	hashes  [][]uint64 // that each index would have them under
}

// ValuesOf returns the values that rows of some version have in a stream's unique indexes.
func ValuesOf(e *catalog.Entry, v *catalog.Version, batch *messages.Batch) *Values {
	if !e.HasUnique() || e.HasRows() || batch.Len() == 0 {
		return nil
	}
	all := &Values{entry: e, version: v, rows: batch, indexes: e.UniqueIndexes()}
	all.values, all.hashes = make([]Value, 0, batch.Len()*len(all.indexes)), make([][]uint64, len(all.indexes))
	scratch := make([]byte, 0, 256)
	var fingerprint [8]byte
	for row := range batch.Len() {
		for i, x := range all.indexes {
			encoded := e.AppendValue(scratch, x, v, rows.Encoded(batch, row))
			all.values = append(all.values, valueOf(x, encoded))
			if encoded != nil {
				binary.LittleEndian.PutUint64(fingerprint[:], catalog.HashValue(encoded))
				all.hashes[i] = append(all.hashes[i], catalog.HashKey(fingerprint[:]))
			}
		}
	}
	return all
}

// Of returns a row's value in each index.
func (all *Values) Of(row int) []Value {
	if all == nil {
		return nil
	}
	return all.values[row*len(all.indexes):][:len(all.indexes)]
}

// Holders returns the sequence number of the row that a stream holds for each of the values that it has one for.
// It may add other values that the stream has.
func (all *Values) Holders(set *extent.Set) (map[Value]uint64, error) {
	if all == nil {
		return nil, nil
	}
	holders := map[Value]uint64{}
	for i, x := range all.indexes {
		if len(all.hashes[i]) == 0 || !set.HasIndex(x.Generation) {
			continue
		}
		s := &Selector{access: access{lookup: extent.NewLookup(catalog.ByKey, slices.Clone(all.hashes[i]))}}
		s.lookup.Index = x
		for r := newReader(set, s, set.First(), set.Head.Last); !r.done(); {
			run, err := r.step()
			if err != nil {
				return nil, err
			}
			for row := 0; run != nil && row < run.Rows.Len(); row++ {
				encoded := set.AppendValue(nil, x, run.Version, rows.Encoded(run.Rows, row))
				holders[valueOf(x, encoded)] = run.Seq(row)
			}
		}
	}
	return holders, nil
}

// Clash is a row's value that another row has.
type Clash struct {
	row    int
	index  *catalog.Index
	holder uint64
}

// FirstTaken returns the first of a row's values that is taken. holder says whether one is, and gives the sequence
// number of the row that has it, or 0 if that is in the same write.
func (all *Values) FirstTaken(row int, holder func(Value) (uint64, bool)) (_ Clash, taken bool) {
	for i, value := range all.Of(row) {
		if value == (Value{}) {
			continue
		}
		if seq, taken := holder(value); taken {
			return Clash{row, all.indexes[i], seq}, true
		}
	}
	return Clash{}, false
}

// Refusal returns the error for a clash, in a write that has some rows before these.
func (all *Values) Refusal(c Clash, before int) *messages.Error {
	return all.entry.ErrTaken(c.index, all.version, rows.Encoded(all.rows, c.row), before+c.row+1, c.holder)
}

// CheckUnique returns a conflict if two of a relation's rows have the same value in an index. The index is one of an
// entry that the relation has, or is about to have. It takes 8 bytes of memory for each row.
func CheckUnique(r Relation, e *catalog.Entry, x *catalog.Index) error {
	var hashes []uint64
	err := eachValue(r, e, x, func(value, _ []byte) error {
		hashes = append(hashes, catalog.HashValue(value))
		return nil
	})
	slices.Sort(hashes)
	for i := 1; i < len(hashes) && err == nil; i++ {
		if hashes[i] == hashes[i-1] {
			err = checkSameHash(r, e, x, hashes[i])
		}
	}
	return err
}

// checkSameHash is CheckUnique for the values that have one hash, which are nearly always equal.
func checkSameHash(r Relation, e *catalog.Entry, x *catalog.Index, hash uint64) error {
	seen := map[string]bool{}
	return eachValue(r, e, x, func(value, row []byte) error {
		if seen[string(value)] {
			return e.ErrRepeated(x, r.Extents().Version(), row)
		}
		if catalog.HashValue(value) == hash {
			seen[string(value)] = true
		}
		return nil
	})
}

// eachValue calls visit with each of a relation's rows that has a value in an index.
func eachValue(r Relation, e *catalog.Entry, x *catalog.Index, visit func(value, row []byte) error) error {
	v, scratch := r.Extents().Version(), make([]byte, 0, 256)
	for scan := ScanSelected(r, new(Selector)); !scan.Done(); {
		page, err := scan.Next()
		for i := 0; err == nil && i < page.Len(); i++ {
			row := rows.Encoded(page, i)
			if value := e.AppendValue(scratch, x, v, row); value != nil {
				err = visit(value, row)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
