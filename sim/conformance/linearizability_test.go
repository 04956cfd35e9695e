package conformance_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/sim/internal/rig"
)

const (
	historyClients = 6
	historyCalls   = 40 // by each client
	historyKeys    = 3
)

type callKind string

const (
	callAppend   callKind = "append"
	callIfSeq    callKind = "append if seq"
	callIfKeySeq callKind = "append if key seq"
	callProduce  callKind = "append as producer"
	callLastSeq  callKind = "last seq"
	callMark     callKind = "mark"
	callDescribe callKind = "describe"
	callScan     callKind = "scan"
	callScanKey  callKind = "scan key"
)

var (
	writeKinds = []callKind{callAppend, callIfSeq, callIfKeySeq, callProduce}
	callKinds  = append([]callKind{callLastSeq, callMark, callDescribe, callScan, callScanKey}, writeKinds...)
)

// historyCall is one call to a stream. Each key has one producer, of the same name.
type historyCall struct {
	kind   callKind
	key    string
	number uint64 // a condition's sequence number, or a producer's counter
	rows   []rig.Event
}

// historyAnswer is what a call returned.
type historyAnswer struct {
	refusal   error  // a bare code
	number    uint64 // a receipt's Last, a refusal's Actual, or the number read
	duplicate bool
	rows      string
}

// streamModel is a stream that takes one call at a time: its commits, in order.
type streamModel []*historyCall

// find returns the rows of the commits that pass a test, and the last sequence number of each.
func (m streamModel) find(keep func(*historyCall) bool) (rows []rig.Event, ends []uint64) {
	seq := uint64(0)
	for _, c := range m {
		seq += uint64(len(c.rows))
		if keep(c) {
			rows, ends = append(rows, c.rows...), append(ends, seq)
		}
	}
	return rows, ends
}

func (m streamModel) answer(c *historyCall) (streamModel, historyAnswer) {
	all, _ := m.find(func(*historyCall) bool { return true })
	ofKey, keyEnds := m.find(func(o *historyCall) bool { return o.key == c.key })
	_, marks := m.find(func(o *historyCall) bool { return o.key == c.key && o.kind == callProduce })
	last := uint64(len(all))
	keyLast := slices.Max(append(keyEnds, 0))
	counter := uint64(len(marks))
	switch {
	case c.kind == callDescribe:
		return m, historyAnswer{number: last}
	case c.kind == callLastSeq:
		return m, historyAnswer{number: keyLast}
	case c.kind == callMark:
		return m, historyAnswer{number: counter}
	case c.kind == callScan:
		return m, historyAnswer{rows: fmt.Sprint(all)}
	case c.kind == callScanKey:
		return m, historyAnswer{rows: fmt.Sprint(ofKey)}
	case c.kind == callIfSeq && c.number != last:
		return m, historyAnswer{refusal: leat.ErrConflict, number: last}
	case c.kind == callIfKeySeq && c.number != keyLast:
		return m, historyAnswer{refusal: leat.ErrConflict, number: keyLast}
	case c.kind == callProduce && c.number <= counter:
		return m, historyAnswer{number: marks[c.number-1], duplicate: true}
	case c.kind == callProduce && c.number > counter+1:
		return m, historyAnswer{refusal: leat.ErrOutOfOrder, number: counter}
	}
	return append(slices.Clip(m), c), historyAnswer{number: last + uint64(len(c.rows))}
}

var sequentialStream = porcupine.Model{
	Init: func() any { return streamModel(nil) },
	Step: func(state, input, answer any) (bool, any) {
		next, want := state.(streamModel).answer(input.(*historyCall))
		return answer == want, next
	},
	Equal: func(a, b any) bool { return slices.Equal(a.(streamModel), b.(streamModel)) },
}

func perform(r *rig.Rig, c *historyCall) (a historyAnswer, err error) {
	var options []leat.WriteOption
	switch c.kind {
	case callDescribe:
		relation, err := r.Events.Describe(r.Ctx)
		return historyAnswer{number: relation.Last}, err
	case callLastSeq:
		a.number, err = r.Events.LastSeq(r.Ctx, c.key)
		return a, err
	case callMark:
		a.number, _, err = r.Events.Mark(r.Ctx, c.key)
		return a, err
	case callScan:
		rows, err := rig.Gather(r.Events.Scan(r.Ctx))
		return historyAnswer{rows: fmt.Sprint(rows)}, err
	case callScanKey:
		rows, err := rig.Gather(r.Events.Scan(r.Ctx, leat.Key(c.key)))
		return historyAnswer{rows: fmt.Sprint(rows)}, err
	case callIfSeq:
		options = append(options, leat.IfSeq(c.number))
	case callIfKeySeq:
		options = append(options, leat.IfKeySeq(c.key, c.number))
	case callProduce:
		options = append(options, leat.Producer(c.key, c.number))
	}
	receipt, err := r.Events.Append(r.Ctx, c.rows, options...)
	if refusal, ok := errors.AsType[*leat.Error](err); ok {
		return historyAnswer{refusal: refusal.Code, number: refusal.Actual}, nil
	}
	return historyAnswer{number: receipt.Last, duplicate: receipt.Duplicate}, err
}

// recordHistory has clients call at once. They share the numbers that they last saw,
// so that conditions and counters are sometimes right, and often raced for.
func recordHistory(r *rig.Rig, seed uint64) []porcupine.Operation {
	var clock atomic.Int64
	var last atomic.Uint64
	var keyLasts, counters [historyKeys]atomic.Uint64
	history := make([]porcupine.Operation, historyClients*historyCalls)
	atOnce(historyClients, func(client int) {
		random := rand.New(rand.NewPCG(seed, uint64(client)))
		for i := client * historyCalls; i < (client+1)*historyCalls; i++ {
			k := random.IntN(historyKeys)
			c := &historyCall{kind: callKinds[random.IntN(len(callKinds))], key: fmt.Sprint("k", k)}
			c.rows = rig.EventsOf(c.key, 10*i, 1+random.IntN(3))
			switch c.kind {
			case callIfSeq:
				c.number = last.Load()
			case callIfKeySeq:
				c.number = keyLasts[k].Load()
			case callProduce:
				c.number = max(counters[k].Load()+random.Uint64N(3), 1)
				c.rows = rig.EventsOf(c.key, -10*int(c.number), 2)
			}
			start := clock.Add(1)
			answer, err := perform(r, c)
			end := clock.Add(1)
			history[i] = porcupine.Operation{ClientId: client, Input: c, Call: start, Output: answer, Return: end}
			switch {
			case err != nil:
				r.Errorf("%+v: %v", c, err)
			case answer.refusal == nil && !answer.duplicate && slices.Contains(writeKinds, c.kind):
				last.Store(answer.number)
				keyLasts[k].Store(answer.number)
				if c.kind == callProduce {
					counters[k].Store(c.number)
				}
			}
		}
	})
	return history
}

func TestConcurrentHistoriesAreLinearizable(t *testing.T) {
	t.Parallel()
	outcomes := map[string]bool{}
	for seed := range uint64(20) {
		history := recordHistory(rig.New(t, t.TempDir()), seed)
		if !porcupine.CheckOperations(sequentialStream, history) {
			slices.SortFunc(history, func(a, b porcupine.Operation) int { return int(a.Call - b.Call) })
			for _, op := range history {
				t.Logf("%d to %d: %+v gave %.200s", op.Call, op.Return, op.Input, fmt.Sprintf("%+v", op.Output))
			}
			t.Fatalf("no order of the calls explains the history of seed %d", seed)
		}
		for _, op := range history {
			answer := op.Output.(historyAnswer)
			outcomes[fmt.Sprint(op.Input.(*historyCall).kind, answer.refusal, answer.duplicate)] = true
		}
	}
	// Each call succeeds, two can conflict, and a producer's can repeat or skip.
	if len(outcomes) != len(callKinds)+4 {
		t.Errorf("the histories reached only %v", outcomes)
	}
}

func TestTheModelRejectsImpossibleHistories(t *testing.T) {
	type history = []porcupine.Operation
	rows := rig.EventsOf("k", 1, 2)
	op := func(from, to int64, kind callKind, number uint64, answer historyAnswer) porcupine.Operation {
		return porcupine.Operation{Call: from, Return: to, Input: &historyCall{kind, "k", number, rows}, Output: answer}
	}
	none, two, four := historyAnswer{}, historyAnswer{number: 2}, historyAnswer{number: 4}
	conflict := historyAnswer{refusal: leat.ErrConflict, number: 2}
	// Each history is wrong in its last answer only, and right with the other.
	for name, c := range map[string]struct {
		history history
		right   historyAnswer
	}{
		"a stale read": {
			history{op(1, 2, callAppend, 0, two), op(3, 4, callDescribe, 0, none)},
			two,
		},
		"a read that goes back": {
			history{op(1, 9, callAppend, 0, two), op(2, 3, callLastSeq, 0, two), op(4, 5, callLastSeq, 0, none)},
			two,
		},
		"a number given twice": {
			history{op(1, 3, callAppend, 0, two), op(2, 4, callAppend, 0, two)},
			four,
		},
		"two winners": {
			history{op(1, 3, callIfKeySeq, 0, two), op(2, 4, callIfKeySeq, 0, four)},
			conflict,
		},
		"a conflict ahead of time": {
			history{op(1, 9, callAppend, 0, two), op(2, 3, callIfSeq, 0, conflict), op(4, 5, callDescribe, 0, none)},
			two,
		},
		"a repeat that is written": {
			history{op(1, 3, callProduce, 1, two), op(2, 4, callProduce, 1, four)},
			historyAnswer{number: 2, duplicate: true},
		},
		"half a commit": {
			history{op(1, 4, callAppend, 0, two), op(2, 3, callScan, 0, historyAnswer{rows: fmt.Sprint(rows[:1])})},
			historyAnswer{rows: fmt.Sprint(rows)},
		},
	} {
		if porcupine.CheckOperations(sequentialStream, c.history) {
			t.Errorf("%s is accepted", name)
		}
		c.history[len(c.history)-1].Output = c.right
		if !porcupine.CheckOperations(sequentialStream, c.history) {
			t.Errorf("%s is rejected once it is put right", name)
		}
	}
}
