package leat_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/leatdb/leat"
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
