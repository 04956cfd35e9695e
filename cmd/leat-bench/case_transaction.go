package main

import (
	"cmp"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/leatdb/leat"
)

// transfer is the stream row of a transfer between two accounts.
type transfer struct {
	Payer int64 `leat:"payer,key"`
	Payee int64 `leat:"payee"`
	Cents int64 `leat:"cents"`
}

// transferring is a side on which many clients each make one transfer after another.
func transferring(name string, accounts int, move func(transfer)) side {
	return side{name, func() float64 {
		var done atomic.Int64
		began := time.Now()
		together(manyWriters, func(int) {
			for time.Since(began) < 2*shortestTurn {
				payer := rand.IntN(accounts)
				payee := (payer + 1 + rand.IntN(accounts-1)) % accounts
				move(transfer{int64(payer), int64(payee), 1})
				done.Add(1)
			}
		})
		return float64(done.Load()) / time.Since(began).Seconds()
	}}
}

// transfers has Leat read both accounts in a serializable transaction. SQLite does the arithmetic in its UPDATE.
func transfers(b *bench) {
	count, db, lite := b.rows/100, b.open(), b.sqlite()
	accounts, ledger := b.accounts(db, count, 0, count), must(leat.Declare[transfer](b.ctx, db, "transfers"))
	inLeat := func(t transfer) {
		check(db.Transact(b.ctx, func(tx *leat.Tx) error {
			payer, _, payerErr := accounts.In(tx).Get(b.ctx, t.Payer)
			payee, _, payeeErr := accounts.In(tx).Get(b.ctx, t.Payee)
			if err := cmp.Or(payerErr, payeeErr); err != nil {
				return err
			}
			payer.Balance -= t.Cents
			payee.Balance += t.Cents
			return tx.Write(b.ctx, accounts.Updating([]account{payer, payee}), ledger.Appending([]transfer{t}))
		}))
	}

	lite.fillAccounts(count)
	must(lite.Exec("CREATE TABLE transfers (seq INTEGER PRIMARY KEY, payer INTEGER, payee INTEGER, cents INTEGER)"))
	add := lite.prepare("UPDATE accounts SET balance = balance + ? WHERE id = ?")
	record := lite.prepare("INSERT INTO transfers (payer, payee, cents) VALUES (?, ?, ?)")
	inSQLite := func(update *sql.Stmt) func(transfer) {
		return func(t transfer) {
			tx := must(lite.Begin())
			must(tx.Stmt(update).Exec(-t.Cents, t.Payer))
			must(tx.Stmt(update).Exec(t.Cents, t.Payee))
			must(tx.Stmt(record).Exec(t.Payer, t.Payee, t.Cents))
			check(tx.Commit())
		}
	}

	perSecond := unit{name: "transfers/s"}
	b.compare(perSecond, 7, transferring("leat", count, inLeat), transferring("sqlite", count, inSQLite(add)))
	total := must(leat.Select[int](b.ctx, db, "SELECT sum(balance)::BIGINT FROM accounts"))[0]
	expect("the total of the balances", total, (count-1)*count/2)

	// Here neither side reads a balance: each stores the two that it is given.
	set := lite.prepare("UPDATE accounts SET balance = ? WHERE id = ?")
	knownInLeat := func(t transfer) {
		rows := []account{{t.Payer, "payer", -t.Cents}, {t.Payee, "payee", t.Cents}}
		must(db.Commit(b.ctx, accounts.Updating(rows), ledger.Appending([]transfer{t})))
	}
	b.part("known", func(b *bench) {
		b.compare(perSecond, 7, transferring("leat", count, knownInLeat), transferring("sqlite", count, inSQLite(set)))
	})
}

// timers compares two stores, of which one has a tenth of a history of timers that are not due.
func timers(b *bench) {
	db := b.open()
	waiting, idle := b.leat(db, 1), b.leat(b.open(), 1)
	rows, tomorrow := ready(1), time.Now().Add(24*time.Hour)
	for from := 0; from < b.rows/10; from += batchRows {
		writes := make([]leat.Write, batchRows)
		for i := range writes {
			due := leat.At(tomorrow.Add(time.Duration(rand.IntN(1e9))))
			writes[i] = waiting.streams[0].Appending(rows[(from+i)%len(rows)], due, leat.Timer(fmt.Sprint("t", from+i)))
		}
		must(db.Commit(b.ctx, writes...))
	}
	check(db.Seal(b.ctx))

	w := workload{manyWriters, 1, 1}
	b.compare(rowsPerSecond, 9, w.on(waiting), w.on(labelled{idle, "no-timers"}))
	b.part("lateness", func(b *bench) { lateness(b, db, w.lasting(waiting, latenessLoad)) })
}

// latenessLoad is how long the store is written to while timers fall due.
const latenessLoad = 4 * time.Second

// lateness reports how long after it was due a subscriber has a timer's row, on a store that is busy.
func lateness(b *bench, db *leat.DB, load side) {
	type alarm struct{ Due time.Time }
	const count, apart = 3000, time.Millisecond
	alarms, first := must(leat.Declare[alarm](b.ctx, db, "alarms")), time.Now().Add(500*time.Millisecond)
	writes := make([]leat.Write, count)
	for i := range writes {
		due := first.Add(time.Duration(i) * apart)
		writes[i] = alarms.Appending([]alarm{{due}}, leat.At(due))
	}
	must(db.Commit(b.ctx, writes...))

	var late []float64
	together(2, func(role int) {
		if role == 0 {
			load.turn()
			return
		}
		for commit, err := range alarms.Subscribe(b.ctx, leat.FromStart()) {
			for _, change := range must(commit, err).Changes {
				late = append(late, time.Since(change.Row.Due).Seconds()*1000)
			}
			if len(late) >= count {
				return
			}
		}
	})
	slices.Sort(late)
	if late[0] < 0 {
		check(fmt.Errorf("a timer fired %.3f ms early", -late[0]))
	}
	b.note("the 99th percentile of lateness, against the median")
	b.against(milliseconds, "median", late[count*99/100], late[count/2])
}
