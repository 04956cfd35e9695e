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

// editOf returns a write to the table, so its producer's mark tells all that it must hold.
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
func editTable(v *victim) error {
	table, err := leat.DeclareTable[slot](v.ctx, v.db, killTable)
	for counter := max(v.plan.Counters[killTable], 1); err == nil; counter++ {
		var receipt leat.Receipt
		if rows, deletes := editOf(counter); deletes {
			var keys []any
			for _, row := range rows {
				keys = append(keys, row.ID)
			}
			receipt, err = table.Delete(v.ctx, keys, leat.Producer(killTable, counter))
		} else {
			receipt, err = table.Ingest(v.ctx, rig.Each(rows), leat.As(messages.UpsertRows), leat.Producer(killTable, counter))
		}
		if err != nil {
			break
		}
		v.tell(report{Kind: reportEdited, Number: counter})
		if counter%7 == 0 && !receipt.Duplicate && receipt.Last > 0 {
			if _, err = v.db.Alter(v.ctx, killTable, messages.Trim{Before: receipt.Last + 1}); err == nil {
				err = v.db.Seal(v.ctx, killTable)
			}
		}
	}
	return err
}

func (w *witness) auditTable(db *leat.DB) {
	acknowledged := w.plan.Counters[killTable]
	table, err := leat.UseTable[slot](w.Context(), db, killTable)
	if errors.Is(err, leat.ErrNotFound) && acknowledged == 0 {
		return
	}
	mark, _, err := rig.Need(table, err)(w).Mark(w.Context(), killTable)
	if err != nil || mark < acknowledged || mark > acknowledged+1 {
		w.Errorf("the table's mark is %d (%v), and %d was acknowledged", mark, err, acknowledged)
	}
	got, want, changes := map[int64]string{}, map[int64]string{}, uint64(0)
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
