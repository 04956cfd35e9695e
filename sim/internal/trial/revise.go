package trial

import (
	"errors"
	"fmt"

	"github.com/leatdb/leat/journal"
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
	table := t.Journal.View().Relation(k.Generation)
	if table == nil || table.LoadedState() == nil {
		return
	}
	var revision journal.Revision
	var read []item
	keys, _ := table.Project([]string{"id"})
	scan, err := table.Scan(journal.ScanSpec{Columns: append([]string{messages.SeqColumn}, itemColumns...), Selection: t.itemSelection().Selection})
	for err == nil && !scan.Done() {
		var page *messages.Batch
		page, err = scan.Next()
		for _, row := range decode[struct {
			item
			Seq uint64 `leat:"_leat_seq"`
		}](t, page) {
			read, revision.Seqs = append(read, row.item), append(revision.Seqs, row.Seq)
			row.A++
			key, keyErr := messages.Encode(keys.Schema(), t.limits, encodeItems([]item{row.item}, messages.DeleteRows))
			revised, rowErr := messages.Encode(table.Schema(), t.limits, encodeItems([]item{row.item}, messages.UpdateRows))
			revision.Keys, revision.Rows, err = append(revision.Keys, key), append(revision.Rows, revised), errors.Join(keyErr, rowErr)
		}
	}
	if t.Troubles > 0 && (errors.Is(err, messages.ErrUnavailable) || errors.Is(err, messages.ErrCorrupt)) {
		return // a scan may read a file, and so meet a fault
	}
	if err != nil {
		t.Fail(fmt.Errorf("cannot prepare a revision: %w", err))
		return
	}
	t.localWriter().do(func() {
		t.Store.Revise(table, revision, replySink(func(reply messages.Reply) {
			appended, ok := reply.(*messages.Appended)
			if !ok || appended.Receipt.Last == 0 || t.Down() {
				return
			}
			t.Trace.Count("path: revision stored")
			k.when(appended.Receipt.Last, func() {
				for i, c := range k.history[appended.Receipt.First-1 : appended.Receipt.Last] {
					if c.op != messages.Update || c.old != read[i] || c.row.A != c.old.A+1 {
						t.violate(terms, "a revision of %v made the change %+v", read[i], c)
					}
				}
			})
		}))
	})
}
