package leat_test

import (
	"context"
	"fmt"

	"github.com/leatdb/leat"
)

func ExampleMigrate() {
	ctx := context.Background()
	db, remove := temporaryStore()
	defer remove()

	old := or(leat.Declare[Entry](ctx, db, "ledger"))
	or(old.Append(ctx, []Entry{{"ann", 500}}))

	type EntryWithMemo struct {
		Account string `leat:"account,key"`
		Cents   int64  `leat:"cents"`
		Memo    string `leat:"memo,null"` // old rows have NULL, which the tag reads as ""
	}
	ledger := or(leat.Migrate[EntryWithMemo](ctx, db, "ledger"))
	or(ledger.Append(ctx, []EntryWithMemo{{"ann", -120, "coffee"}}))

	for entry, err := range ledger.Scan(ctx) {
		fmt.Printf("%+v\n", or(entry, err))
	}
	// Output:
	// {Account:ann Cents:500 Memo:}
	// {Account:ann Cents:-120 Memo:coffee}
}

func ExampleStream_Ingest() {
	ctx := context.Background()
	db, remove := temporaryStore()
	defer remove()

	logs := or(leat.Declare[LogLine](ctx, db, "logs"))
	or(logs.Append(ctx, []LogLine{{"s7", 1, "hello"}}))

	lines := func(yield func(LogLine, error) bool) {
		for n := range int32(10_000) {
			if !yield(LogLine{"s7", n + 1, "hello"}, nil) {
				return
			}
		}
	}
	receipt := or(logs.Ingest(ctx, lines, leat.SkipExisting()))
	fmt.Println(receipt.First, "to", receipt.Last, "skipping", receipt.Skipped)
	// Output: 2 to 10000 skipping 1
}
