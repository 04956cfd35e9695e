package conformance_test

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
	"github.com/leatdb/leat/sim/internal/rig"
)

type wallet struct {
	ID      int64 `leat:"id,primary"`
	Balance int64 `leat:"balance"`
}

func declareWallets(r *rig.Rig) *leat.Table[wallet] {
	r.Helper()
	return rig.Need(leat.DeclareTable[wallet](r.Ctx, r.DB, "wallets"))(r)
}

func TestAFilterSeesARowLeaveAndAKeyHearsOfNoOther(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		wallets := declareWallets(r)
		rig.Need(wallets.Insert(r.Ctx, []wallet{{2, 0}, {10, 0}}))(r)
		rich := rig.NewFollower(r, wallets.Subscribe(r.Ctx, leat.Where("balance", ">", 1000)))
		one := rig.NewFollower(r, wallets.Subscribe(r.Ctx, leat.Key(1)))
		rich.Replay()
		one.Replay()
		synctest.Wait()
		rig.Need(wallets.Delete(r.Ctx, []any{2, 10}))(r)
		for _, balance := range []int64{1001, 999, 1002} {
			rig.Need(wallets.Upsert(r.Ctx, []wallet{{1, balance}}))(r)
		}
		rig.Same(r, "the filter's changes", changesIn(rich.Through(7)), []leat.Change[wallet]{
			{Seq: 5, Op: leat.Insert, Row: wallet{1, 1001}},
			{Seq: 6, Op: leat.Delete, Row: wallet{1, 1001}},
			{Seq: 7, Op: leat.Insert, Row: wallet{1, 1002}},
		})
		rig.Same(r, "the key's rows", rig.RowsIn(one.Through(7)), []wallet{{1, 1001}, {1, 999}, {1, 1002}})
	})
}

func TestARefusedWriteNamesItsRowAndKey(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		wallets := declareWallets(r)
		rig.Need(wallets.Insert(r.Ctx, []wallet{{7, 1}}))(r)
		_, err := wallets.Insert(r.Ctx, []wallet{{8, 1}, {7, 2}})
		conflict := r.Refused(err, leat.ErrConflict, "wallets", "7")
		rig.Same(r, "the row and the key's number", []any{conflict.Row, conflict.Actual}, []any{2, uint64(1)})
		r.Refused(rig.ErrorOf(wallets.Update(r.Ctx, []wallet{{8, 1}})), leat.ErrNotFound, "8")
		r.Refused(rig.ErrorOf(leat.Use[wallet](r.Ctx, r.DB, "wallets")), leat.ErrInvalid, "UseTable")
		r.Refused(r.TryWrite(rig.EventsOf("a", 1, 1), leat.As(messages.UpsertRows)), leat.ErrInvalid)
	})
}

func TestATableKeepsItsRowsWhenItsChangesAgeOut(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		wallets := declareWallets(r)
		churn := make([]wallet, 70_000) // enough for a checkpoint
		for i := range churn {
			churn[i] = wallet{int64(i % 2), int64(i)}
		}
		definition := rig.Need(messages.DefinitionOf[wallet]("wallets"))(r)
		r.OK(r.DB.Drop(r.Ctx, "wallets"))
		source := rig.Each([]messages.Rows{messages.Structs(churn)})
		current := churn[len(churn)-2:]
		create := leat.CreateIfAbsent(definition)
		rig.Need(r.DB.Ingest(r.Ctx, "wallets", source, create, leat.As(messages.UpsertRows)))(r)
		r.Refused(rig.ErrorOf(wallets.Upsert(r.Ctx, churn[:1])), leat.ErrDropped)
		r.OK(r.DB.Seal(r.Ctx))
		before := rig.Need(r.DB.Describe(r.Ctx, "wallets"))(r)

		// With the changes out of reach, only a checkpoint can give the rows.
		files := rig.Need(r.DB.Files(r.Ctx, "wallets"))(r)
		r.Reopen()
		for _, file := range files {
			r.OK(os.Rename(file, file+".away"))
		}
		rig.Same(r, "the rows after a reopen", rig.Need(rig.Gather(declareWallets(r).Scan(r.Ctx)))(r), current)
		for _, file := range files {
			r.OK(os.Rename(file+".away", file))
		}

		rig.Need(r.DB.Alter(r.Ctx, "wallets", messages.Retain{For: time.Minute}))(r)
		time.Sleep(10 * time.Minute) // on the bubble's clock
		r.OK(r.DB.Seal(r.Ctx))
		r.Reopen()
		after := rig.Need(declareWallets(r).Describe(r.Ctx))(r)
		if after.First != before.Last+1 || after.Bytes > before.Bytes/4 {
			r.Errorf("the table went from %+v to %+v", before, after)
		}
		rig.Same(r, "the rows after the trim", rig.Need(rig.Gather(declareWallets(r).Scan(r.Ctx)))(r), current)
		rig.Same(r, "a key's number", rig.Need(declareWallets(r).LastSeq(r.Ctx, 0))(r), before.Last-1)
	})
}

func TestSealingATableOfOnlyInsertsMakesNoCheckpoint(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		rows := make([]wallet, 70_000)
		for i := range rows {
			rows[i].ID = int64(i)
		}
		rig.Need(declareWallets(r).Ingest(r.Ctx, rig.Each(rows)))(r)
		r.Reopen()
		r.OK(r.DB.Seal(r.Ctx))
		files := rig.Need(r.DB.Files(r.Ctx, "wallets"))(r)
		files = append(files, rig.Need(r.DB.Files(r.Ctx, "leat_catalog"))(r)...)
		present := rig.Need(filepath.Glob(filepath.Join(filepath.Dir(files[0]), "*.parquet")))(r)
		rig.Same(r, "the Parquet files", len(present), len(files))
	})
}

func TestAMigratedTableGivesOldRowsTheNewColumns(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		rig.Need(declareWallets(r).Insert(r.Ctx, []wallet{{1, 5}}))(r)
		type named struct {
			ID   int64  `leat:"id,primary"`
			Name string `leat:",null"`
		}
		table := rig.Need(leat.MigrateTable[named](r.Ctx, r.DB, "wallets", leat.Dropping("balance")))(r)
		rig.Need(table.Update(r.Ctx, []named{{1, "ann"}}))(r)
		rig.Same(r, "the update", changesIn(rig.NewFollower(r, table.Subscribe(r.Ctx, leat.FromSeq(2))).Replay()),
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
	rig.EachWay(t, func(r *rig.Rig) {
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
			quotes := rig.Need(leat.Declare[quote](r.Ctx, r.DB, "quotes"))(r)
			rows := make([]quote, 3)
			for j := range rows {
				q := quote{Symbol: owners[random.IntN(3)], Day: random.Int64N(5)}
				merged := want[fmt.Sprint(q.Symbol, " ", q.Day)]
				merged.Symbol, merged.Day = q.Symbol, q.Day
				q.Price, q.Volume = observe(&merged.Price), observe(&merged.Volume)
				rows[j], want[fmt.Sprint(q.Symbol, " ", q.Day)] = q, merged
			}
			rig.Need(quotes.Append(r.Ctx, rows))(r)
			written = append(written, rows...)
			got := map[string]quote{}
			for _, q := range rig.Need(rig.Gather(quotes.Scan(r.Ctx)))(r) {
				got[fmt.Sprint(q.Symbol, " ", q.Day)] = q
			}
			rig.Same(r, "the merged rows", got, want)
			found := rig.Need(quotes.Get(r.Ctx, rows[0].Symbol, rows[0].Day))(r)
			rig.Same(r, "Get", found, []quote{want[fmt.Sprint(rows[0].Symbol, " ", rows[0].Day)]})
			replayed := rig.NewFollower(r, quotes.Subscribe(r.Ctx, leat.FromStart())).Replay()
			rig.Same(r, "the observations", rig.RowsIn(replayed), written)
			switch i % 10 {
			case 3:
				r.OK(r.DB.Seal(r.Ctx))
			case 6:
				r.Reopen()
			case 9:
				rig.Need(r.DB.Alter(r.Ctx, "quotes", messages.Trim{Before: uint64(3*i + 4)}))(r)
				written = nil
			}
		}
	})
}

func TestABackupInsideTheStoreIsRefused(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		dirs := []string{r.Dir, filepath.Join(r.Dir, "a", "b")}
		if link := filepath.Join(r.TempDir(), "link"); os.Symlink(r.Dir, link) == nil {
			dirs = append(dirs, filepath.Join(link, "a"))
		}
		for _, dir := range dirs {
			r.Refused(rig.ErrorOf(r.DB.Backup(r.Ctx, dir)), leat.ErrInvalid, "inside the store")
		}
		rig.Same(r, "something was made", rig.Exists(filepath.Join(r.Dir, "a")), false)
		rig.Need(r.DB.Backup(r.Ctx, filepath.Join(r.Dir, "..", "beside")))(r)
	})
}
