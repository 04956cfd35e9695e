package trial

import (
	"errors"
	"fmt"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
)

type replySink func(messages.Reply)

func (f replySink) Deliver(reply messages.Reply, _ bool) { f(reply) }

// revise does what UPDATE … SET a = a + 1 does once DuckDB has read the rows, and sends it
// a while later. If it is stored, no other write to those rows may have been lost.
func (t *trial) revise() {
	k := t.keyedRelation()
	if k == nil || k.Kind != messages.Table || t.Down() {
		return
	}
	relation := t.Journal.State().Relation(k.Generation)
	if relation == nil || relation.Table().Loaded() == nil {
		return
	}
	if t.oneIn(3) {
		t.replace(k, relation)
		return
	}
	revision, were, err := t.prepareIncrement(relation, t.itemSelection())
	damaged := t.Damaged && errors.Is(err, messages.ErrCorrupt)
	if damaged || t.ProcessFaults > 0 && errors.Is(err, messages.ErrUnavailable) {
		return // a scan may read a file, and so meet a fault
	}
	if err != nil {
		t.Fail(fmt.Errorf("cannot prepare a revision: %w", err))
		return
	}
	t.sendRevision(k, relation, revision, func(i int, c change) bool {
		return c.op == messages.Update && c.old == were[i] && c.row.A == c.old.A+1
	})
}

// prepareIncrement returns a revision that adds 1 to a in the selected rows, and those rows as they were.
func (t *trial) prepareIncrement(relation *journal.Relation, s itemSelection) (table.Revision, []item, error) {
	var revision table.Revision
	var were []item
	var errs []error
	ids, err := read.Project(relation.Entry, []string{"id"})
	if err != nil {
		return revision, nil, err
	}
	spec := read.ScanSpec{Columns: numberedColumns, Selection: s.Selection}
	err = scanPages(relation, spec, func(page *messages.Batch) {
		for _, row := range decode[numberedItem](t, page) {
			were = append(were, row.item)
			row.A++
			one := []item{row.item}
			key, keyErr := messages.Encode(ids.Schema(), t.limits, encodeItems(one, messages.DeleteRows))
			revised, rowErr := messages.Encode(relation.Schema(), t.limits, encodeItems(one, messages.InsertRows))
			errs = append(errs, keyErr, rowErr)
			revision.Seqs = append(revision.Seqs, row.Seq)
			revision.Keys = append(revision.Keys, key)
			revision.Rows = append(revision.Rows, revised)
		}
	})
	return revision, were, errors.Join(append(errs, err)...)
}

// replace does what INSERT OR REPLACE does when it leaves the column b out. If it is stored, b
// must be as the write before it left it, even if that write made the row.
func (t *trial) replace(k *keyed, relation *journal.Relation) {
	given := item{Key: keys[0], ID: t.Rand.Int64N(itemIDs), A: 1 + t.Rand.Int64N(99)}
	revision, err := t.prepareReplacement(relation, given)
	if err != nil {
		t.Fail(fmt.Errorf("cannot prepare a replacement: %w", err))
		return
	}
	t.sendRevision(k, relation, revision, func(_ int, c change) bool {
		want := given
		if c.op == messages.Update {
			want.B = c.old.B
		}
		return c.row == want
	})
}

func (t *trial) prepareReplacement(relation *journal.Relation, given item) (table.Revision, error) {
	columns, err := read.Project(relation.Entry, []string{"key", "id", "a"})
	if err != nil {
		return table.Revision{}, err
	}
	row := messages.Row{"key": given.Key, "id": given.ID, "a": given.A}
	rows, err := messages.Encode(columns.Schema(), t.limits, messages.Structs([]messages.Row{row}))
	if err != nil {
		return table.Revision{}, err
	}
	current, err := relation.Table().Current()
	if err != nil {
		return table.Revision{}, err
	}
	return current.Replacement(relation.Version(), rows, rows.Schema().Len())
}

// sendRevision sends one a while later. If it is stored, each of its changes must be right.
func (t *trial) sendRevision(
	k *keyed, relation *journal.Relation, revision table.Revision, right func(int, change) bool,
) {
	t.localWriter().do(func() {
		t.Store.Revise(relation, revision, replySink(func(reply messages.Reply) {
			appended, ok := reply.(*messages.Appended)
			if !ok || appended.Receipt.Last == 0 || t.Down() {
				return
			}
			t.Trace.Count("path: revision stored")
			k.when(appended.Receipt.Last, func() {
				for i, c := range k.history[appended.Receipt.First-1 : appended.Receipt.Last] {
					if !right(i, c) {
						t.violate(terms, "a revision made the change %+v", c)
					}
				}
			})
		}))
	})
}
