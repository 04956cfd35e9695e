package conformance_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

func cacheOf[T any](r *rig.Rig, table *leat.Table[T], size int) *leat.Cache[T] {
	r.Helper()
	cache := rig.Need(table.Cache(r.Ctx, size))(r)
	r.Cleanup(cache.Close)
	return cache
}

// cachedRow returns nil if there is no row.
func cachedRow[T any](r *rig.Rig, cache *leat.Cache[T], key ...any) *T {
	r.Helper()
	row, found, err := cache.Get(r.Ctx, key...)
	r.OK(err)
	if !found {
		return nil
	}
	return &row
}

// inMemory reports whether the cache has a key: with a context that has ended, it cannot read the table.
func inMemory[T any](r *rig.Rig, cache *leat.Cache[T], key ...any) bool {
	ended, cancel := context.WithCancel(r.Ctx)
	cancel()
	_, _, err := cache.Get(ended, key...)
	return err == nil
}

func TestACacheFollowsEachKindOfChange(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		wallets := declareWallets(r)
		rig.Need(wallets.Insert(r.Ctx, []wallet{{2, 20}}))(r)
		cache := cacheOf(r, wallets, 10)
		rig.Same(r, "an old row", cachedRow(r, cache, 2), &wallet{2, 20})
		rig.Same(r, "before the insert", cachedRow(r, cache, 1), nil)
		rig.Need(wallets.Insert(r.Ctx, []wallet{{1, 10}}))(r)
		r.OK(cache.Sync(r.Ctx))
		rig.Same(r, "after the insert", cachedRow(r, cache, "1"), &wallet{1, 10})
		rig.Need(wallets.Update(r.Ctx, []wallet{{1, 11}}))(r)
		synctest.Wait()
		rig.Same(r, "after the update, with no Sync", cachedRow(r, cache, int32(1)), &wallet{1, 11})
		rig.Need(wallets.Delete(r.Ctx, []any{1}))(r)
		r.OK(cache.Sync(r.Ctx))
		rig.Same(r, "after the delete", cachedRow(r, cache, 1), nil)
		rig.Same(r, "the other row is in memory", inMemory(r, cache, 2), true)

		for _, key := range [][]any{{}, {nil}, {"x"}, {1, 2}} {
			_, _, err := cache.Get(r.Ctx, key...)
			r.Refused(err, leat.ErrInvalid)
		}
		r.Refused(rig.ErrorOf(wallets.Cache(r.Ctx, 0)), leat.ErrInvalid, "size")
	})
}

func TestACacheForgetsTheKeyUsedLongestAgo(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		cache := cacheOf(r, declareWallets(r), 2)
		for _, id := range []int{1, 2, 1, 3} {
			cachedRow(r, cache, id)
		}
		held := []bool{inMemory(r, cache, 1), inMemory(r, cache, 3), inMemory(r, cache, 2)}
		rig.Same(r, "in memory", held, []bool{true, true, false})
	})
}

func TestACacheNeedsNoKeyFieldsAndSharesNoMemory(t *testing.T) {
	type file struct {
		Owner string `leat:",primary,key"`
		Name  string `leat:",primary"`
		Body  []byte
	}
	type body struct{ Body []byte }
	rig.EachWay(t, func(r *rig.Rig) {
		files := rig.Need(leat.DeclareTable[file](r.Ctx, r.DB, "files"))(r)
		bodies := cacheOf(r, rig.Need(leat.UseTable[body](r.Ctx, r.DB, "files"))(r), 10)
		rows := cacheOf(r, rig.Need(leat.UseTable[leat.Row](r.Ctx, r.DB, "files"))(r), 10)
		for _, text := range []string{"one", "two"} {
			rig.Need(files.Upsert(r.Ctx, []file{{"ada", "notes", []byte(text)}}))(r)
			r.OK(bodies.Sync(r.Ctx))
			cachedRow(r, bodies, "ada", "notes").Body[0] = '!'
			rig.Same(r, "the body", cachedRow(r, bodies, messages.Key{"ada", "notes"}), &body{[]byte(text)})
		}
		r.OK(rows.Sync(r.Ctx))
		cachedRow(r, rows, "ada", "notes")
		rig.Need(r.DB.Alter(r.Ctx, "files", messages.DropColumn{Name: "body"}))(r)
		synctest.Wait()
		rig.Same(r, "after a migration", cachedRow(r, rows, "ada", "notes"), &leat.Row{"owner": "ada", "name": "notes"})
	})
}

func TestACacheThatCannotFollowItsTableSaysSo(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		for _, end := range []struct {
			code error
			do   func(*leat.Cache[wallet])
		}{
			{leat.ErrClosed, (*leat.Cache[wallet]).Close},
			{leat.ErrDropped, func(*leat.Cache[wallet]) { r.OK(r.DB.Drop(r.Ctx, "wallets")) }},
			{leat.ErrClosed, func(*leat.Cache[wallet]) { r.OK(r.Close()) }},
		} {
			cache := cacheOf(r, declareWallets(r), 10)
			cachedRow(r, cache, 1)
			end.do(cache)
			synctest.Wait()
			_, _, err := cache.Get(r.Ctx, 1)
			r.Refused(err, end.code)
			r.Refused(cache.Sync(r.Ctx), end.code)
		}
	})
}

// pausing is a context that calls a function in the middle of a read that uses it: after the
// moment that the read sees, and before the read's caller has the rows.
type pausing struct {
	context.Context
	began bool
	pause func()
}

// Done is first called once the request has been sent.
func (p *pausing) Done() <-chan struct{} {
	if !p.began {
		p.began = true
		p.pause()
	}
	return p.Context.Done()
}

func TestALoadThatAnUpdateOvertakesLeavesNoStaleRow(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		wallets := declareWallets(r)
		rig.Need(wallets.Insert(r.Ctx, []wallet{{1, 10}}))(r)
		cache := cacheOf(r, wallets, 10)
		loaded, _, err := cache.Get(&pausing{Context: r.Ctx, pause: func() {
			synctest.Wait() // a follower takes the read's moment only once it has heard from its leader
			rig.Need(wallets.Update(r.Ctx, []wallet{{1, 11}}))(r)
			r.OK(cache.Sync(r.Ctx))
		}}, 1)
		r.OK(err)
		rig.Same(r, "the overtaken load", loaded, wallet{1, 10})
		rig.Same(r, "the next", cachedRow(r, cache, 1), &wallet{1, 11})
	})
}

func TestCachedRowsNeverGoBackAndIncludeSyncedWrites(t *testing.T) {
	t.Parallel()
	r := rig.New(t, t.TempDir())
	wallets := declareWallets(r)
	cache := cacheOf(r, wallets, 2)
	reading, stop := context.WithCancel(r.Ctx)
	var readers sync.WaitGroup
	defer readers.Wait()
	defer stop()
	for range 2 {
		readers.Go(func() {
			var seen [3]int64
			for i := 0; reading.Err() == nil; i++ {
				w, _, err := cache.Get(r.Ctx, i/4%3)
				if err != nil || w.Balance < seen[i/4%3] {
					t.Errorf("got %v and the error %v, after %v", w, err, seen)
					return
				}
				seen[i/4%3] = w.Balance
			}
		})
	}
	for i := range int64(200) {
		rig.Need(wallets.Upsert(r.Ctx, []wallet{{i % 3, i}}))(r)
		r.OK(cache.Sync(r.Ctx))
		rig.Same(r, "the row just written", cachedRow(r, cache, i%3), &wallet{i % 3, i})
	}
}
