package read

import (
	"slices"

	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/table"
)

// Own is what an open transaction has written to one relation, numbered on from the relation's head. Reads lay it
// over the relation, so that no cache which others share ever has it. It is immutable, and nil if there is nothing.
type Own struct {
	Runs []*extent.Run
	Rows *table.Rows // a table's current rows after the runs; nil for other relations
}

// Last returns the number of its last row.
func (o *Own) Last() uint64 { return o.Runs[len(o.Runs)-1].Last() }

// LastSeq returns the last number that it gives an encoded routing key, or 0.
func (o *Own) LastSeq(key string) (last uint64) {
	if o == nil {
		return 0
	}
	for _, run := range o.Runs {
		run.Version.EachKey(run.Rows, func(row int, other []byte) {
			if string(other) == key {
				last = run.Seq(row)
			}
		})
	}
	return last
}

// Over returns some current rows with its changes made to them.
func (o *Own) Over(stored *table.Rows) *table.Rows {
	switch {
	case o == nil:
		return stored
	case o.Rows != nil:
		return o.Rows
	}
	return stored.After(o.Runs)
}

// rowKeys returns those of the current rows that it changes.
func (o *Own) rowKeys() []string {
	var keys []string
	for _, run := range o.Runs {
		keys = slices.AppendSeq(keys, table.ChangedKeys(run))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Replaced returns the sequence numbers of a relation's current rows that it replaces or deletes.
func (o *Own) Replaced(t table.Table) ([]uint64, error) {
	stored, err := t.Current()
	if err != nil {
		return nil, err
	}
	var seqs []uint64
	for _, key := range o.rowKeys() {
		if row, exists := stored.Get(key); exists {
			seqs = append(seqs, row.Seq)
		}
	}
	return seqs, nil
}

// ownReader reads a stream, and then a transaction's own rows in it.
type ownReader struct {
	*reader
	left []*extent.Run
}

func (r *ownReader) done() bool { return r.reader.done() && len(r.left) == 0 }

func (r *ownReader) work() int {
	if r.reader.done() {
		return 1
	}
	return r.reader.work()
}

func (r *ownReader) step() (*extent.Run, error) {
	if !r.reader.done() {
		return r.reader.step()
	}
	run := r.left[0]
	r.left = r.left[1:]
	if run.Last() < r.next {
		return nil, nil
	}
	return r.selector.Apply(run.Slice(max(run.First, r.next), run.Last())), nil
}
