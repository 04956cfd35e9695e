//go:build linux

package crash_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

// This file judges what the clients of a cluster were told. Every call is about one key, and calls are linearizable if
// those of each key are, so each key is checked alone. The clients keep moving to new keys, which keeps that quick.

// posting is a row of the clients' stream. Only a producer's repeats share an id.
type posting struct {
	Key string `leat:"account,key"`
	ID  string `leat:"id"`
}

// balance is a row of their table. It counts a key's transactions.
type balance struct {
	Key   string `leat:"account,primary"`
	Total int64  `leat:"total"`
}

type callKind string

const (
	callAppend   callKind = "append"
	callAppendIf callKind = "append if"
	callProduce  callKind = "produce"
	callTransact callKind = "transact"
	callLastSeq  callKind = "last seq"
	callMark     callKind = "mark"
	callBalance  callKind = "balance"
	callScan     callKind = "scan"
	callSQL      callKind = "sql"
)

var (
	writeCalls = []callKind{callAppend, callAppendIf, callProduce, callTransact}
	readCalls  = []callKind{callLastSeq, callMark, callBalance, callScan, callSQL}
)

// keyCall is one call, with its answer.
type keyCall struct {
	client     string
	began, end time.Duration
	kind       callKind
	row        posting // a read has only the key
	given      uint64  // a condition's sequence number, or a producer's counter

	refusal   messages.Code
	number    uint64 // what a read found, a refusal's Actual, or the key's last sequence number that a transaction read
	total     uint64 // the balance that a transaction read
	seq       uint64 // of the row that a write stored
	duplicate bool
}

// keyState is a key in a store that takes one call at a time.
type keyState struct{ last, rows, mark, total uint64 }

// keptReceipts is how many of a producer's writes can be repeated.
const keptReceipts = 64

// step reports whether a call's answer fits the state, and returns the next state.
func (s keyState) step(c *keyCall) (bool, keyState) {
	switch {
	case c.kind == callLastSeq:
		return c.number == s.last, s
	case c.kind == callMark:
		return c.number == s.mark, s
	case c.kind == callBalance:
		return c.number == s.total, s
	case c.kind == callScan, c.kind == callSQL:
		return c.number == s.rows, s
	case c.refusal == leat.ErrOutcomeUnknown: // a producer's write, whose row this call or another stored
		if c.given != s.mark+1 {
			return true, s
		}
	case c.kind == callAppendIf && c.given != s.last:
		return c.refusal == leat.ErrConflict && c.number == s.last, s
	case c.kind == callProduce && c.given <= s.mark:
		return c.duplicate || c.refusal == leat.ErrConflict && s.mark-c.given >= keptReceipts, s
	case c.kind == callProduce && c.given > s.mark+1:
		return c.refusal == leat.ErrOutOfOrder && c.number == s.mark, s
	case c.refusal != "" || c.duplicate:
		return false, s
	}
	fits := c.seq > s.last
	switch c.kind {
	case callProduce:
		s.mark++
	case callTransact:
		fits = fits && c.number == s.last && c.total == s.total
		s.total++
	}
	s.last, s.rows = c.seq, s.rows+1
	return fits, s
}

var sequentialKey = porcupine.Model{
	Init: func() any { return keyState{} },
	Step: func(state, call, _ any) (bool, any) { return state.(keyState).step(call.(*keyCall)) },
}

var errNotLinearizable = errors.New("no order of the calls explains their answers")

// checkHistory judges the calls, given the stream as it was in the end.
func checkHistory(calls []keyCall, final []posting) error {
	seqs := map[posting]uint64{}
	for i, row := range final {
		if seqs[row] != 0 {
			return fmt.Errorf("%v is stored twice, at %d and %d", row, seqs[row], i+1)
		}
		seqs[row] = uint64(i + 1)
	}
	unexplained, byKey := maps.Clone(seqs), map[string][]porcupine.Operation{}
	for _, c := range calls {
		stored := seqs[c.row]
		switch {
		case !slices.Contains(writeCalls, c.kind):
		case c.refusal == leat.ErrUnavailable, c.refusal == leat.ErrOutcomeUnknown && stored == 0:
			continue
		case c.refusal == leat.ErrOutcomeUnknown: // it took effect at some time after it began
			delete(unexplained, c.row)
			c.seq, c.end = stored, math.MaxInt64
			if c.kind != callProduce {
				c.refusal = ""
			}
		case c.refusal == "":
			delete(unexplained, c.row)
			if stored == 0 || cmp.Or(c.seq, stored) != stored { // a transaction has no receipt
				return fmt.Errorf("%+v was acknowledged, and its row is at %d, where 0 is nowhere", c, stored)
			}
			c.seq = stored
		}
		call := porcupine.Operation{Input: &c, Call: int64(c.began), Return: int64(c.end)}
		byKey[c.row.Key] = append(byKey[c.row.Key], call)
	}
	for row, seq := range unexplained {
		return fmt.Errorf("%v is stored at %d, though no write of it can have succeeded", row, seq)
	}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		if err := checkKey(byKey[key]); err != nil {
			return fmt.Errorf("the key %s: %w", key, err)
		}
	}
	return nil
}

func checkKey(calls []porcupine.Operation) error {
	result, info := porcupine.CheckOperationsVerbose(sequentialKey, calls, time.Minute)
	switch result {
	case porcupine.Ok:
		return nil
	case porcupine.Unknown:
		return fmt.Errorf("porcupine ran out of time on %d calls", len(calls))
	}
	var longest []int
	for _, order := range info.PartialLinearizations()[0] {
		if len(order) > len(longest) {
			longest = order
		}
	}
	var state keyState
	for _, i := range longest {
		_, state = state.step(calls[i].Input.(*keyCall))
	}
	var first *keyCall
	for i, call := range calls {
		if c := call.Input.(*keyCall); !slices.Contains(longest, i) && (first == nil || c.end < first.end) {
			first = c
		}
	}
	return fmt.Errorf("%w: the longest reaches %+v, and leaves out %+v", errNotLinearizable, state, first)
}

func TestAClustersWrongHistoriesAreRejected(t *testing.T) {
	key, a, b := posting{Key: "k"}, posting{"k", "a"}, posting{"k", "b"}
	first := keyCall{began: 1, end: 2, kind: callProduce, given: 1, row: a, seq: 1}
	// Each history has that write, then a call with a wrong answer or the right one.
	for name, c := range map[string]struct {
		wrong, right keyCall
		final        []posting
	}{
		"a stale read": {
			keyCall{kind: callLastSeq, row: key}, keyCall{kind: callLastSeq, row: key, number: 1}, []posting{a},
		},
		"a lost write": {
			keyCall{kind: callAppend, row: b, seq: 2},
			keyCall{kind: callAppend, row: b, refusal: leat.ErrOutcomeUnknown}, []posting{a},
		},
		"a write that was said to have failed": {
			keyCall{kind: callAppend, row: b, refusal: leat.ErrUnavailable},
			keyCall{kind: callAppend, row: b, refusal: leat.ErrOutcomeUnknown}, []posting{a, b},
		},
		"a condition that is ignored": {
			keyCall{kind: callAppendIf, row: b, seq: 2},
			keyCall{kind: callAppendIf, row: b, seq: 2, given: 1}, []posting{a, b},
		},
		"a repeat that is not known as one": {
			keyCall{kind: callProduce, row: a, given: 1, seq: 1},
			keyCall{kind: callProduce, row: a, given: 1, seq: 1, duplicate: true}, []posting{a},
		},
		"a transaction on an old state": {
			keyCall{kind: callTransact, row: b}, keyCall{kind: callTransact, row: b, number: 1}, []posting{a, b},
		},
	} {
		c.wrong.began, c.wrong.end, c.right.began, c.right.end = 3, 4, 3, 4
		if checkHistory([]keyCall{first, c.wrong}, c.final) == nil {
			t.Errorf("%s is accepted", name)
		}
		if err := checkHistory([]keyCall{first, c.right}, c.final); err != nil {
			t.Errorf("%s is rejected once it is put right: %v", name, err)
		}
	}
}
