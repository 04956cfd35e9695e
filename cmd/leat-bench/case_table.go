package main

import (
	"database/sql"
	"fmt"
	"math/rand/v2"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

type account struct {
	ID      int64  `leat:"id,primary"`
	Owner   string `leat:"owner"`
	Balance int64  `leat:"balance"`
}

func accountOf(id, balance int) account {
	return account{int64(id), fmt.Sprint("owner ", id%5000), int64(balance)}
}

// accounts makes some changes to a new table, going round its rows, in commits of up to a million.
func (b *bench) accounts(db *leat.DB, rows, first, changes int) *leat.Table[account] {
	const commit = 1_000_000
	table := must(leat.DeclareTable[account](b.ctx, db, "accounts"))
	for from, end := first, first+changes; from < end; from += commit {
		must(table.Ingest(b.ctx, func(yield func(account, error) bool) {
			for i := from; i < min(from+commit, end); i++ {
				if !yield(accountOf(i%rows, i), nil) {
					return
				}
			}
		}, leat.As(messages.UpsertRows)))
	}
	return table
}

// fillAccounts gives SQLite the table that [bench.accounts] first gives Leat.
func (s *sqlite) fillAccounts(rows int) {
	must(s.Exec(`CREATE TABLE accounts (id INTEGER PRIMARY KEY, owner TEXT NOT NULL, balance INTEGER NOT NULL);
		WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < ?)
		INSERT INTO accounts SELECT i, 'owner ' || (i % 5000), i FROM n`, rows))
}

func upserts(b *bench) {
	rows := b.rows / 10
	table, lite := b.accounts(b.open(), rows, 0, rows), b.sqlite()
	lite.fillAccounts(rows)
	upsert := lite.prepare("INSERT INTO accounts VALUES (?, ?, ?) " +
		"ON CONFLICT DO UPDATE SET owner = excluded.owner, balance = excluded.balance")
	compareUpserts(b, table, lite, upsert,
		func(i int) account { return accountOf(rand.IntN(rows), i) },
		func(a account) []any { return []any{a.ID, a.Owner, a.Balance} })
}

// compareUpserts has each side commit batches of new rows. values gives a row's parameters for SQLite's statement.
func compareUpserts[T any](
	b *bench, table *leat.Table[T], lite *sqlite, upsert *sql.Stmt, newRow func(i int) T, values func(T) []any,
) {
	upserting := func(name string, commit func([]T)) side {
		batch := make([]T, batchRows)
		return rate(name, func() int {
			for i := range batch {
				batch[i] = newRow(i)
			}
			commit(batch)
			return len(batch)
		})
	}
	b.compare(rowsPerSecond, 9, upserting("leat", func(batch []T) { must(table.Upsert(b.ctx, batch)) }),
		upserting("sqlite", func(batch []T) {
			tx := must(lite.Begin())
			statement := tx.Stmt(upsert)
			for _, row := range batch {
				must(statement.Exec(values(row)...))
			}
			check(tx.Commit())
		}))
}

type user struct {
	ID      int64  `leat:"id,primary"`
	Email   string `leat:"email,unique"`
	Balance int64  `leat:"balance"`
}

// uniqueUpserts gives every row that it upserts another unique value, so that each changes the index too.
func uniqueUpserts(b *bench) {
	rows := b.rows / 10
	userOf := func(id, change int) user { return user{int64(id), fmt.Sprint(id, ".", change, "@example.com"), 0} }
	table, lite := must(leat.DeclareTable[user](b.ctx, b.open(), "users")), b.sqlite()
	must(table.Ingest(b.ctx, func(yield func(user, error) bool) {
		for id := range rows {
			if !yield(userOf(id, 0), nil) {
				return
			}
		}
	}))
	must(lite.Exec(`CREATE TABLE users (id INTEGER PRIMARY KEY, email TEXT NOT NULL UNIQUE, balance INTEGER NOT NULL);
		WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < ?)
		INSERT INTO users SELECT i, i || '.0@example.com', 0 FROM n`, rows))
	upsert := lite.prepare("INSERT INTO users VALUES (?, ?, ?) " +
		"ON CONFLICT (id) DO UPDATE SET email = excluded.email, balance = excluded.balance")
	changes := 0
	changed := func(int) user {
		changes++
		return userOf(rand.IntN(rows), changes)
	}
	compareUpserts(b, table, lite, upsert, changed, func(u user) []any { return []any{u.ID, u.Email, u.Balance} })
}

func selectBehindHistory(b *bench) {
	rows := b.rows / 100
	querying := func(name string, changes int) side {
		db := b.open()
		b.accounts(db, rows, b.rows-changes, changes)
		check(db.Seal(b.ctx))
		return timing(name, func() {
			total := must(leat.Select[int](b.ctx, db, "SELECT sum(balance)::BIGINT FROM accounts"))[0]
			expect("the total", total, (2*b.rows-rows-1)*rows/2)
		})
	}
	b.compare(milliseconds, 7, querying("leat", b.rows), querying("no-history", rows))
}
