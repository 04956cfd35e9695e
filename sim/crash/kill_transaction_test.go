//go:build unix

package crash_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/sim/internal/rig"
)

// The names of the relations that transactions write. deposits names its producer too.
const (
	killTotals    = "totals"
	killPayments  = "payments"
	killDeposits  = "deposits"
	killReminders = "reminders"
)

var killBank = []string{killTotals, killPayments, killDeposits, killReminders}

// total is how many rows a stream has.
type total struct {
	Stream string `leat:"stream,primary"`
	Count  uint64 `leat:"count"`
}

// entry is a row of any of the streams. A reminder is a copy of its payment.
type entry struct {
	Number uint64    `leat:"number"`
	Due    time.Time `leat:"due"`
}

// storedEntry is an entry with the time of its commit.
type storedEntry struct {
	entry
	Time time.Time `leat:"_leat_ts"`
}

type bank struct {
	totals                        *leat.Table[total]
	payments, deposits, reminders *leat.Stream[entry]
}

func declareBank(ctx context.Context, db *leat.DB) (b bank, err error) {
	var errs [4]error
	b.totals, errs[0] = leat.DeclareTable[total](ctx, db, killTotals)
	b.payments, errs[1] = leat.Declare[entry](ctx, db, killPayments)
	b.deposits, errs[2] = leat.Declare[entry](ctx, db, killDeposits)
	b.reminders, errs[3] = leat.Declare[entry](ctx, db, killReminders)
	return b, errors.Join(errs[:]...)
}

// Of every four payments, one replaces the timer of the payment before it, and one cancels that.
func replacesTimer(payment uint64) bool { return payment%4 == 2 }
func cancelsTimer(payment uint64) bool  { return payment%4 == 0 }

// pay races another worker for each next number, in open transactions that also set timers.
func pay(v *worker) error {
	b, err := declareBank(v.ctx, v.db)
	for err == nil {
		var paid total
		err = v.db.Transact(v.ctx, func(tx *leat.Tx) (err error) {
			paid, _, err = b.totals.In(tx).Get(v.ctx, killPayments)
			paid = total{killPayments, paid.Count + 1}
			return cmp.Or(err, tx.Write(v.ctx, b.payment(paid)...))
		})
		if err == nil {
			v.tell(report{Kind: reportTransacted, Name: killPayments, Number: paid.Count})
		}
	}
	return err
}

func (b bank) payment(paid total) []leat.Write {
	n := paid.Count
	wait := []time.Duration{0, time.Millisecond, 10 * time.Millisecond, 100 * time.Millisecond, time.Hour}[n%5]
	rows := []entry{{n, time.Now().Add(wait).Truncate(time.Microsecond)}}
	timer := n
	if replacesTimer(n) {
		timer--
	}
	writes := []leat.Write{
		b.totals.Upserting([]total{paid}),
		b.payments.Appending(rows),
		b.reminders.Appending(rows, leat.At(rows[0].Due), leat.Timer(fmt.Sprint(timer))),
	}
	if cancelsTimer(n) {
		writes = append(writes, leat.Cancelling(fmt.Sprint(n-1)))
	}
	return writes
}

// deposit commits to a stream and a table as a producer, starting with a repeat.
func deposit(v *worker) error {
	b, err := declareBank(v.ctx, v.db)
	for n := max(v.setup.Counters[killDeposits], 1); err == nil; n++ {
		_, err = v.db.Commit(v.ctx,
			b.totals.Upserting([]total{{killDeposits, n}}),
			b.deposits.Appending([]entry{{Number: n}}, leat.Producer(killDeposits, n)))
		if err == nil {
			v.tell(report{Kind: reportTransacted, Name: killDeposits, Number: n})
		}
	}
	return err
}

// auditBank reads a snapshot, since timers go on firing in the store that is being audited.
func (w *auditor) auditBank(db *leat.DB) {
	rig.Need(declareBank(w.Context(), db))(w)
	snapshot := rig.Need(db.Snapshot(w.Context()))(w)
	defer snapshot.Close()
	entriesOf := func(name string) []storedEntry {
		rows := rig.Need(snapshot.Scan(w.Context(), name, leat.Columns("number", "due", "_leat_ts")))(w)
		return rig.Need(leat.Collect[storedEntry](rows))(w)
	}
	totals := map[string]uint64{}
	for _, row := range rig.Need(leat.Collect[total](rig.Need(snapshot.Scan(w.Context(), killTotals))(w)))(w) {
		totals[row.Stream] = row.Count
	}
	for _, name := range []string{killPayments, killDeposits} {
		entries := entriesOf(name)
		rig.Same(w, "the total of "+name, totals[name], uint64(len(entries)))
		if acknowledged := w.setup.Counters[name]; totals[name] < acknowledged {
			w.Errorf("there are %d %s, and %d were acknowledged", totals[name], name, acknowledged)
		}
		for i, e := range entries {
			rig.Same(w, "a number in "+name, e.Number, uint64(i+1))
		}
	}
	type timer struct{ Due time.Time }
	pending := map[int64]int{}
	for _, row := range rig.Need(leat.Collect[timer](rig.Need(snapshot.Scan(w.Context(), "leat_timers"))(w)))(w) {
		pending[row.Due.UnixMicro()]++
	}
	w.auditTimers(entriesOf(killPayments), entriesOf(killReminders), pending)
}

// auditTimers requires each payment's timer to have fired once or to be pending, unless the next payment ended
// it. pending counts those by when they are due.
func (w *auditor) auditTimers(payments, reminders []storedEntry, pending map[int64]int) {
	fired := map[uint64]time.Time{}
	for _, r := range reminders {
		if _, again := fired[r.Number]; again || r.Time.Before(r.Due) || r.Number > uint64(len(payments)) {
			w.Errorf("the reminder %+v is a repeat (%t), or early, or of no payment", r, again)
		}
		fired[r.Number] = r.Time
	}
	w.figures.timersFired += len(fired)
	for i, p := range payments {
		at, hasFired := fired[p.Number]
		ended := i+1 < len(payments) && (replacesTimer(p.Number+1) || cancelsTimer(p.Number+1))
		switch {
		case ended && at.After(payments[i+1].Time):
			w.Errorf("the timer of payment %d fired after the next one had ended it", p.Number)
		case !ended && !hasFired:
			pending[p.Due.UnixMicro()]--
			w.figures.timersPending++
		}
	}
	for due, extra := range pending {
		if extra != 0 {
			w.Errorf("the timers due at %v are %d more than there should be", time.UnixMicro(due), extra)
		}
	}
}
