package leat_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

type wallet struct {
	ID      int64 `leat:"id,primary"`
	Balance int64 `leat:"balance"`
}

func (r *rig) wallets() *leat.Table[wallet] {
	r.Helper()
	return need(leat.DeclareTable[wallet](r.ctx, r.db, "wallets"))(r)
}

func TestAFilterSeesARowLeaveAndAKeyHearsOfNoOther(t *testing.T) {
	withRig(t, func(r *rig) {
		wallets := r.wallets()
		need(wallets.Insert(r.ctx, []wallet{{2, 0}, {10, 0}}))(r)
		rich, one := newFollower(r, wallets.Subscribe(r.ctx, leat.Where("balance", ">", 1000))), newFollower(r, wallets.Subscribe(r.ctx, leat.Key(1)))
		rich.replay()
		one.replay()
		synctest.Wait()
		need(wallets.Delete(r.ctx, []any{2, 10}))(r)
		for _, balance := range []int64{1001, 999, 1002} {
			need(wallets.Upsert(r.ctx, []wallet{{1, balance}}))(r)
		}
		same(r, "the filter's changes", changesIn(rich.through(7)), []leat.Change[wallet]{
			{Seq: 5, Op: leat.Insert, Row: wallet{1, 1001}}, {Seq: 6, Op: leat.Delete, Row: wallet{1, 1001}}, {Seq: 7, Op: leat.Insert, Row: wallet{1, 1002}},
		})
		same(r, "the key's rows", rowsIn(one.through(7)), []wallet{{1, 1001}, {1, 999}, {1, 1002}})
	})
}

func TestARefusedWriteNamesItsRowAndKey(t *testing.T) {
	withRig(t, func(r *rig) {
		wallets := r.wallets()
		need(wallets.Insert(r.ctx, []wallet{{7, 1}}))(r)
		conflict := r.refused(errorOf(wallets.Insert(r.ctx, []wallet{{8, 1}, {7, 2}})), leat.ErrConflict, "wallets", "7")
		same(r, "the row and the key's number", []any{conflict.Row, conflict.Actual}, []any{2, uint64(1)})
		r.refused(errorOf(wallets.Update(r.ctx, []wallet{{8, 1}})), leat.ErrNotFound, "8")
		r.refused(errorOf(leat.Use[wallet](r.ctx, r.db, "wallets")), leat.ErrInvalid, "UseTable")
		r.refused(r.tryWrite(eventsOf("a", 1, 1), leat.As(messages.UpsertRows)), leat.ErrInvalid)
	})
}

func TestATableKeepsItsRowsWhenItsChangesAgeOut(t *testing.T) {
	withRig(t, func(r *rig) {
		wallets := r.wallets()
		churn := make([]wallet, 70_000) // enough for a checkpoint
		for i := range churn {
			churn[i] = wallet{int64(i % 2), int64(i)}
		}
		definition := need(messages.DefinitionOf[wallet]("wallets"))(r)
		r.ok(r.db.Drop(r.ctx, "wallets"))
		need(r.db.Ingest(r.ctx, "wallets", each([]messages.Rows{messages.Structs(churn)}), leat.CreateIfAbsent(definition), leat.As(messages.UpsertRows)))(r)
		r.refused(errorOf(wallets.Upsert(r.ctx, churn[:1])), leat.ErrDropped)
		r.ok(r.db.Seal(r.ctx))
		before := need(r.db.Describe(r.ctx, "wallets"))(r)

		// With the changes out of reach, only a checkpoint can give the rows.
		files := need(r.db.Files(r.ctx, "wallets"))(r)
		r.reopen()
		for _, file := range files {
			r.ok(os.Rename(file, file+".away"))
		}
		same(r, "the rows after a reopen", need(gather(r.wallets().Scan(r.ctx)))(r), churn[len(churn)-2:])
		for _, file := range files {
			r.ok(os.Rename(file+".away", file))
		}

		need(r.db.Alter(r.ctx, "wallets", messages.Retain{For: time.Minute}))(r)
		time.Sleep(10 * time.Minute) // on the bubble's clock
		r.ok(r.db.Seal(r.ctx))
		r.reopen()
		after := need(r.wallets().Describe(r.ctx))(r)
		if after.First != before.Last+1 || after.Bytes > before.Bytes/4 {
			r.Errorf("the table went from %+v to %+v", before, after)
		}
		same(r, "the rows after the trim", need(gather(r.wallets().Scan(r.ctx)))(r), churn[len(churn)-2:])
		same(r, "a key's number", need(r.wallets().LastSeq(r.ctx, 0))(r), before.Last-1)
	})
}

func TestSealingATableOfOnlyInsertsMakesNoCheckpoint(t *testing.T) {
	withRig(t, func(r *rig) {
		rows := make([]wallet, 70_000)
		for i := range rows {
			rows[i].ID = int64(i)
		}
		need(r.wallets().Ingest(r.ctx, each(rows)))(r)
		r.reopen()
		r.ok(r.db.Seal(r.ctx))
		files := need(r.db.Files(r.ctx, "wallets"))(r)
		files = append(files, need(r.db.Files(r.ctx, "leat_catalog"))(r)...)
		same(r, "the Parquet files", len(need(filepath.Glob(filepath.Join(filepath.Dir(files[0]), "*.parquet")))(r)), len(files))
	})
}

func TestAMigratedTableGivesOldRowsTheNewColumns(t *testing.T) {
	withRig(t, func(r *rig) {
		need(r.wallets().Insert(r.ctx, []wallet{{1, 5}}))(r)
		type named struct {
			ID   int64  `leat:"id,primary"`
			Name string `leat:",null"`
		}
		table := need(leat.MigrateTable[named](r.ctx, r.db, "wallets", leat.Dropping("balance")))(r)
		need(table.Update(r.ctx, []named{{1, "ann"}}))(r)
		same(r, "the update", changesIn(newFollower(r, table.Subscribe(r.ctx, leat.FromSeq(2))).replay()),
			[]leat.Change[named]{{Seq: 2, Op: leat.Update, Row: named{1, "ann"}, Old: &named{ID: 1}}})
	})
}

type quote struct {
	Symbol string `leat:"symbol,entity"`
	Day    int64  `leat:"day,axis"`
	Price  *int64
	Volume *int64
}

func TestAnAttributeTableMergesLateRowsAndCorrections(t *testing.T) {
	withRig(t, func(r *rig) {
		random := rand.New(rand.NewPCG(1, 0))
		observe := func(latest **int64) *int64 {
			if random.IntN(2) == 0 {
				return nil
			}
			*latest = new(random.Int64())
			return *latest
		}
		var written []quote
		want := map[string]quote{}
		for i := range 60 {
			quotes := need(leat.Declare[quote](r.ctx, r.db, "quotes"))(r)
			rows := make([]quote, 3)
			for j := range rows {
				q := quote{Symbol: owners[random.IntN(3)], Day: random.Int64N(5)}
				merged := want[fmt.Sprint(q.Symbol, " ", q.Day)]
				merged.Symbol, merged.Day = q.Symbol, q.Day
				q.Price, q.Volume = observe(&merged.Price), observe(&merged.Volume)
				rows[j], want[fmt.Sprint(q.Symbol, " ", q.Day)] = q, merged
			}
			need(quotes.Append(r.ctx, rows))(r)
			written = append(written, rows...)
			got := map[string]quote{}
			for _, q := range need(gather(quotes.Scan(r.ctx)))(r) {
				got[fmt.Sprint(q.Symbol, " ", q.Day)] = q
			}
			same(r, "the merged rows", got, want)
			same(r, "Get", need(quotes.Get(r.ctx, rows[0].Symbol, rows[0].Day))(r), []quote{want[fmt.Sprint(rows[0].Symbol, " ", rows[0].Day)]})
			same(r, "the observations", rowsIn(newFollower(r, quotes.Subscribe(r.ctx, leat.FromStart())).replay()), written)
			switch i % 10 {
			case 3:
				r.ok(r.db.Seal(r.ctx))
			case 6:
				r.reopen()
			case 9:
				need(r.db.Alter(r.ctx, "quotes", messages.Trim{Before: uint64(3*i + 4)}))(r)
				written = nil
			}
		}
	})
}

func TestABackupInsideTheStoreIsRefused(t *testing.T) {
	withRig(t, func(r *rig) {
		dirs := []string{r.dir, filepath.Join(r.dir, "a", "b")}
		if link := filepath.Join(r.TempDir(), "link"); os.Symlink(r.dir, link) == nil {
			dirs = append(dirs, filepath.Join(link, "a"))
		}
		for _, dir := range dirs {
			r.refused(errorOf(r.db.Backup(r.ctx, dir)), leat.ErrInvalid, "inside the store")
		}
		same(r, "something was made", exists(filepath.Join(r.dir, "a")), false)
		need(r.db.Backup(r.ctx, filepath.Join(r.dir, "..", "beside")))(r)
	})
}
