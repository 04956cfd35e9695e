package conformance_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// atOnce calls do from n goroutines that start together, and waits for all.
func atOnce(n int, do func(i int)) {
	var racers sync.WaitGroup
	start := make(chan struct{})
	for i := range n {
		racers.Go(func() {
			<-start
			do(i)
		})
	}
	close(start)
	racers.Wait()
}

// oneOf64Wins races writes to the account "a" on one condition, and returns the winner's number.
// If piled is set, they all reach the stream before it decides any.
func oneOf64Wins(r *rig.Rig, condition leat.WriteOption, piled bool) uint64 {
	r.Helper()
	if piled {
		time.AfterFunc(time.Second, stall(r)) // the bubble's clock moves once they all wait
	}
	before := r.Scan(leat.Key("a"))
	var receipts [64]leat.Receipt
	var errs [64]error
	atOnce(64, func(i int) { receipts[i], errs[i] = r.Events.Append(r.Ctx, rig.EventsOf("a", i, 1), condition) })
	var winners []rig.Event
	var seq uint64
	for i, err := range errs {
		if err == nil {
			winners, seq = append(winners, rig.EventsOf("a", i, 1)...), receipts[i].Last
		}
	}
	if len(winners) != 1 {
		r.Fatalf("%d writes won", len(winners))
	}
	for _, err := range errs {
		if err != nil {
			rig.Same(r, "the number that a loser is told", r.Refused(err, leat.ErrConflict).Actual, seq)
		}
	}
	rig.Same(r, "rows", r.Scan(leat.Key("a")), append(before, winners...))
	return seq
}

func TestOneOf64WritesOnTheRelationsNumberWins(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		for seq := range uint64(6) {
			rig.Same(r, "the winner's number", oneOf64Wins(r, leat.IfSeq(seq), seq >= 3), seq+1)
			if seq%2 == 1 {
				r.Reopen()
			}
		}
	})
}

func TestOneOf64WritesOnAKeysNumberWinsWhileOtherKeysAreWritten(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		var seq uint64
		for round := range 6 {
			var others sync.WaitGroup
			others.Go(func() {
				for n := range 5 {
					rig.Same(r, "another key's write", r.TryWrite(rig.EventsOf("b", n, 2)), nil)
				}
			})
			seq = oneOf64Wins(r, leat.IfKeySeq("a", seq), round >= 3)
			others.Wait()
			if round%2 == 1 {
				r.Reopen() // so that the key's number has to come from storage
			}
		}
	})
}

func TestAWriteCanGuardSeveralKeys(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		r.Write([]rig.Event{{Account: "a", N: 1}, {Account: "b", N: 1}, {Account: "a", N: 2}, {Account: "c", N: 1}})
		transfer := []rig.Event{{Account: "a", N: 3}, {Account: "b", N: 2}}
		miss := func(says string, actual uint64, conditions ...leat.WriteOption) {
			r.Helper()
			rig.Same(r, "actual", r.Refused(r.TryWrite(transfer, conditions...), leat.ErrConflict, says).Actual, actual)
		}
		miss("b", 2, leat.IfKeySeq("a", 3), leat.IfKeySeq("b", 4))
		miss("is 3, not 0", 3, leat.IfKeySeq("a", 0), leat.IfKeySeq("b", 2))
		miss("never", 0, leat.IfKeySeq("never", 1))
		miss("events", 4, leat.IfKeySeq("a", 3), leat.IfSeq(3))
		receipt := r.Write(transfer,
			leat.IfKeySeq("a", 3), leat.IfKeySeq("b", 2), leat.IfKeySeq("never", 0), leat.IfSeq(4))
		rig.Same(r, "number", receipt.First, 5)
	})
}

func TestRetryingOnConflictLosesNoUpdate(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		const writers, each = 8, 8
		atOnce(writers, func(i int) {
			account, seen := fmt.Sprint(i%2), uint64(0)
			for won := 0; won < each; {
				rows := rig.EventsOf(account, int(seen), 1)
				receipt, err := r.Events.Append(r.Ctx, rows, leat.IfKeySeq(account, seen))
				miss, coded := errors.AsType[*leat.Error](err)
				switch {
				case coded && miss.Code == leat.ErrConflict:
					seen = miss.Actual
				case err != nil:
					r.Error(err)
					return
				default:
					seen = receipt.Last
					won++
				}
			}
		})
		previous := map[string]int64{}
		for i, row := range r.Scan() {
			rig.Same(r, "the number that a row was written on", row.N, previous[row.Account])
			previous[row.Account] = int64(i + 1)
		}
		rig.Same(r, "rows", r.Last(), writers*each)
	})
}

func TestTheIdentityIsTheKeyOfAStreamWithoutOne(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		type pair struct {
			A string `leat:",identity"`
			B string `leat:",identity"`
		}
		pairs := rig.Need(leat.Declare[pair](r.Ctx, r.DB, "pairs"))(r)
		rig.Need(pairs.Append(r.Ctx, []pair{{"ab", "c"}, {"a", "bc"}}))(r)
		rig.Need(pairs.Append(r.Ctx, []pair{{"ab", "c"}}, leat.IfKeySeq(messages.Key{"ab", "c"}, 1)))(r)
		replayed := rig.NewFollower(r, pairs.Subscribe(r.Ctx, leat.FromStart(), leat.Key("a", "bc"))).Replay()
		rig.Same(r, "rows", rig.RowsIn(replayed), []pair{{"a", "bc"}})
		r.Refused(rig.ErrorOf(pairs.Append(r.Ctx, nil, leat.IfKeySeq("ab", 0))), leat.ErrInvalid)
	})
}

func TestTermsThatCannotApplyAreRefused(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		ticks := rig.Need(leat.Declare[tick](r.Ctx, r.DB, "ticks"))(r)
		r.Refused(rig.ErrorOf(ticks.Append(r.Ctx, []tick{{1}}, leat.IfKeySeq(1, 0))), leat.ErrInvalid, "key")
		r.Refused(rig.ErrorOf(ticks.Append(r.Ctx, []tick{{1}}, leat.SkipExisting())), leat.ErrInvalid, "identity")
		one := rig.EventsOf("a", 1, 1)
		r.Refused(r.TryWrite(one, leat.IfKeySeq(nil, 0)), leat.ErrInvalid, "account")
		r.Refused(r.TryWrite(one, leat.IfKeySeq(true, 0)), leat.ErrInvalid, "account")
		r.Refused(r.TryWrite(one, leat.Producer("p", 0)), leat.ErrInvalid, "from 1")
		r.Refused(r.TryWrite(one, leat.Producer("", 1)), leat.ErrInvalid, "name")
		r.Refused(r.TryWrite(one, leat.Producer("\xff", 1)), leat.ErrInvalid, "UTF-8")
		r.Refused(r.TryWrite(one, leat.Producer(string(make([]byte, 256)), 1)), leat.ErrTooLarge, "255")
		rig.Same(r, "rows", r.Last()+rig.Need(ticks.Describe(r.Ctx))(r).Last, 0)
	})
}
