//go:build unix

package crash_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// killTable names the table, and its producer.
const killTable = "slots"

type slot struct {
	ID   int64  `leat:"id,primary"`
	Body string `leat:"body"`
}

// editOf returns the table's write that has a counter. As that depends on nothing else, the producer's mark
// tells all that the table must hold.
func editOf(counter uint64) (rows []slot, deletes bool) {
	random := rand.New(rand.NewPCG(counter, 0))
	repeats := 1
	if counter%10 == 0 { // so that some go above the commit limit
		repeats = killCommitLimit / 8
	}
	for range 1 + random.IntN(6) {
		rows = append(rows, slot{random.Int64N(20), strings.Repeat(fmt.Sprintf("%04d", counter), repeats)})
	}
	return rows, counter%3 == 0
}

// editTable upserts and deletes. At times it trims every change, which leaves the rows in a checkpoint alone.
func editTable(v *worker) error {
	table, err := leat.DeclareTable[slot](v.ctx, v.db, killTable)
	if err != nil {
		return err
	}
	for counter := max(v.setup.Counters[killTable], 1); ; counter++ {
		receipt, err := sendEdit(v, table, counter)
		if err != nil {
			return err
		}
		v.tell(report{Kind: reportEdited, Number: counter})
		if counter%7 != 0 || receipt.Duplicate || receipt.Last == 0 {
			continue
		}
		if _, err := v.db.Alter(v.ctx, killTable, messages.Trim{Before: receipt.Last + 1}); err != nil {
			return err
		}
		if err := v.db.Seal(v.ctx, killTable); err != nil {
			return err
		}
	}
}

func sendEdit(v *worker, table *leat.Table[slot], counter uint64) (leat.Receipt, error) {
	producer := leat.Producer(killTable, counter)
	rows, deletes := editOf(counter)
	if !deletes {
		return table.Ingest(v.ctx, rig.Each(rows), leat.As(messages.UpsertRows), producer)
	}
	var keys []any
	for _, row := range rows {
		keys = append(keys, row.ID)
	}
	return table.Delete(v.ctx, keys, producer)
}

func (w *auditor) auditTable(db *leat.DB) {
	acknowledged := w.setup.Counters[killTable]
	table, err := leat.UseTable[slot](w.Context(), db, killTable)
	if errors.Is(err, leat.ErrNotFound) && acknowledged == 0 {
		return
	}
	mark, _, err := rig.Need(table, err)(w).Mark(w.Context(), killTable)
	if err != nil || mark < acknowledged || mark > acknowledged+1 {
		w.Errorf("the table's mark is %d (%v), and %d was acknowledged", mark, err, acknowledged)
	}
	got, want := map[int64]string{}, map[int64]string{}
	var changes uint64
	for counter := range mark {
		rows, deletes := editOf(counter + 1)
		for _, row := range rows {
			if _, there := want[row.ID]; there || !deletes {
				changes++
			}
			want[row.ID] = row.Body
			if deletes {
				delete(want, row.ID)
			}
		}
	}
	for _, row := range rig.Need(rig.Gather(table.Scan(w.Context())))(w) {
		got[row.ID] = row.Body
	}
	rig.Same(w, "the table's rows", got, want)
	rig.Same(w, "the table's last number", rig.Need(table.Describe(w.Context()))(w).Last, changes)
}
