package leat_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

func ExampleTable_Cache() {
	type Price struct {
		Item  string `leat:"item,primary"`
		Cents int64
	}
	check := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "prices")
	defer os.RemoveAll(dir)
	db, err := leat.Open(ctx, dir)
	check(err)
	defer db.Close()
	prices, err := leat.DeclareTable[Price](ctx, db, "prices")
	check(err)

	cache, err := prices.Cache(ctx, 10_000)
	check(err)
	defer cache.Close()
	fmt.Println(cache.Get(ctx, "tea"))

	_, err = prices.Upsert(ctx, []Price{{"tea", 250}})
	check(err)
	check(cache.Sync(ctx)) // to read one's own write
	fmt.Println(cache.Get(ctx, "tea"))
	// Output:
	// { 0} false <nil>
	// {tea 250} true <nil>
}

func cacheOf[T any](r *rig, table *leat.Table[T], size int) *leat.Cache[T] {
	r.Helper()
	cache := need(table.Cache(r.ctx, size))(r)
	r.Cleanup(cache.Close)
	return cache
}

// cachedRow returns nil if there is no row.
func cachedRow[T any](r *rig, cache *leat.Cache[T], key ...any) *T {
	r.Helper()
	row, found, err := cache.Get(r.ctx, key...)
	r.ok(err)
	if !found {
		return nil
	}
	return &row
}

// inMemory reports whether the cache has a key: with a context that has ended, it cannot read the table.
func inMemory[T any](r *rig, cache *leat.Cache[T], key ...any) bool {
	ended, cancel := context.WithCancel(r.ctx)
	cancel()
	_, _, err := cache.Get(ended, key...)
	return err == nil
}

func TestACacheFollowsEachKindOfChange(t *testing.T) {
	withRig(t, func(r *rig) {
		wallets := r.wallets()
		need(wallets.Insert(r.ctx, []wallet{{2, 20}}))(r)
		cache := cacheOf(r, wallets, 10)
		same(r, "an old row", cachedRow(r, cache, 2), &wallet{2, 20})
		same(r, "before the insert", cachedRow(r, cache, 1), nil)
		need(wallets.Insert(r.ctx, []wallet{{1, 10}}))(r)
		r.ok(cache.Sync(r.ctx))
		same(r, "after the insert", cachedRow(r, cache, "1"), &wallet{1, 10})
		need(wallets.Update(r.ctx, []wallet{{1, 11}}))(r)
		synctest.Wait()
		same(r, "after the update, with no Sync", cachedRow(r, cache, int32(1)), &wallet{1, 11})
		need(wallets.Delete(r.ctx, []any{1}))(r)
		r.ok(cache.Sync(r.ctx))
		same(r, "after the delete", cachedRow(r, cache, 1), nil)
		same(r, "the other row is in memory", inMemory(r, cache, 2), true)

		for _, key := range [][]any{{}, {nil}, {"x"}, {1, 2}} {
			_, _, err := cache.Get(r.ctx, key...)
			r.refused(err, leat.ErrInvalid)
		}
		r.refused(errorOf(wallets.Cache(r.ctx, 0)), leat.ErrInvalid, "size")
	})
}

func TestACacheForgetsTheKeyUsedLongestAgo(t *testing.T) {
	withRig(t, func(r *rig) {
		cache := cacheOf(r, r.wallets(), 2)
		for _, id := range []int{1, 2, 1, 3} {
			cachedRow(r, cache, id)
		}
		same(r, "in memory", []bool{inMemory(r, cache, 1), inMemory(r, cache, 3), inMemory(r, cache, 2)}, []bool{true, true, false})
	})
}

func TestACacheNeedsNoKeyFieldsAndSharesNoMemory(t *testing.T) {
	type file struct {
		Owner string `leat:",primary,key"`
		Name  string `leat:",primary"`
		Body  []byte
	}
	type body struct{ Body []byte }
	withRig(t, func(r *rig) {
		files := need(leat.DeclareTable[file](r.ctx, r.db, "files"))(r)
		bodies := cacheOf(r, need(leat.UseTable[body](r.ctx, r.db, "files"))(r), 10)
		rows := cacheOf(r, need(leat.UseTable[leat.Row](r.ctx, r.db, "files"))(r), 10)
		for _, text := range []string{"one", "two"} {
			need(files.Upsert(r.ctx, []file{{"ada", "notes", []byte(text)}}))(r)
			r.ok(bodies.Sync(r.ctx))
			cachedRow(r, bodies, "ada", "notes").Body[0] = '!'
			same(r, "the body", cachedRow(r, bodies, messages.Key{"ada", "notes"}), &body{[]byte(text)})
		}
		r.ok(rows.Sync(r.ctx))
		cachedRow(r, rows, "ada", "notes")
		need(r.db.Alter(r.ctx, "files", messages.DropColumn{Name: "body"}))(r)
		synctest.Wait()
		same(r, "after a migration", cachedRow(r, rows, "ada", "notes"), &leat.Row{"owner": "ada", "name": "notes"})
	})
}

func TestACacheThatCannotFollowItsTableSaysSo(t *testing.T) {
	withRig(t, func(r *rig) {
		for _, end := range []struct {
			code error
			do   func(*leat.Cache[wallet])
		}{
			{leat.ErrClosed, (*leat.Cache[wallet]).Close},
			{leat.ErrDropped, func(*leat.Cache[wallet]) { r.ok(r.db.Drop(r.ctx, "wallets")) }},
			{leat.ErrClosed, func(*leat.Cache[wallet]) { r.ok(r.close()) }},
		} {
			cache := cacheOf(r, r.wallets(), 10)
			cachedRow(r, cache, 1)
			end.do(cache)
			synctest.Wait()
			_, _, err := cache.Get(r.ctx, 1)
			r.refused(err, end.code)
			r.refused(cache.Sync(r.ctx), end.code)
		}
	})
}

// pausing is a context that calls a function during a read under it: after the
// moment that the read sees, and before its caller has them.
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
	withRig(t, func(r *rig) {
		wallets := r.wallets()
		need(wallets.Insert(r.ctx, []wallet{{1, 10}}))(r)
		cache := cacheOf(r, wallets, 10)
		loaded, _, err := cache.Get(&pausing{Context: r.ctx, pause: func() {
			need(wallets.Update(r.ctx, []wallet{{1, 11}}))(r)
			r.ok(cache.Sync(r.ctx))
		}}, 1)
		r.ok(err)
		same(r, "the overtaken load", loaded, wallet{1, 10})
		same(r, "the next", cachedRow(r, cache, 1), &wallet{1, 11})
	})
}

func TestCachedRowsNeverGoBackAndIncludeSyncedWrites(t *testing.T) {
	t.Parallel()
	r := newRig(t, t.TempDir())
	wallets := r.wallets()
	cache := cacheOf(r, wallets, 2)
	reading, stop := context.WithCancel(r.ctx)
	var readers sync.WaitGroup
	defer readers.Wait()
	defer stop()
	for range 2 {
		readers.Go(func() {
			var seen [3]int64
			for i := 0; reading.Err() == nil; i++ {
				w, _, err := cache.Get(r.ctx, i/4%3)
				if err != nil || w.Balance < seen[i/4%3] {
					t.Errorf("got %v and the error %v, after %v", w, err, seen)
					return
				}
				seen[i/4%3] = w.Balance
			}
		})
	}
	for i := range int64(200) {
		need(wallets.Upsert(r.ctx, []wallet{{i % 3, i}}))(r)
		r.ok(cache.Sync(r.ctx))
		same(r, "the row just written", cachedRow(r, cache, i%3), &wallet{i % 3, i})
	}
}
