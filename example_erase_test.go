package leat_test

import (
	"context"
	"fmt"

	"github.com/leatdb/leat"
)

func ExampleDB_Erase() {
	ctx := context.Background()
	db, remove := temporaryStore()
	defer remove()

	ledger := or(leat.Declare[Entry](ctx, db, "ledger"))
	or(ledger.Append(ctx, []Entry{{"ann", 500}, {"bob", 70}, {"ann", -120}}))

	erased, err := db.Erase(ctx, "ledger", leat.Key("ann"))
	fmt.Println(erased, err)
	// Output: 2 <nil>
}
