//go:build cgo

package leat_test

import (
	"context"
	"fmt"

	"github.com/leatdb/leat"
)

func ExampleSelect() {
	ctx := context.Background()
	db, remove := temporaryStore()
	defer remove()

	or(db.Exec(ctx, `
		CREATE STREAM ledger (account TEXT, cents BIGINT) KEY (account);
		INSERT INTO ledger VALUES ('a', 100), ('b', 5), ('a', -30)`))

	type balance struct {
		Account string
		Cents   int64
	}
	const balances = "SELECT account, sum(cents) AS cents FROM ledger GROUP BY 1 ORDER BY 1"
	fmt.Println(or(leat.Select[balance](ctx, db, balances)))
	fmt.Println(or(leat.Select[int](ctx, db, "SELECT max(_leat_seq) FROM ledger WHERE account = ?", "b")))
	// Output:
	// [{a 70} {b 5}]
	// [2]
}
