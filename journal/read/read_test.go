package read_test

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/journaltest"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
)

type line = journaltest.Line

func must[T any](value T, err error) T { return journaltest.Must(value, err) }

func filter(column string, operator messages.Operator, values ...any) messages.Filter {
	return messages.Filter{Column: column, Operator: operator, Values: values}
}

// history is what a test has appended, with the end of each row's commit.
type history struct {
	rows []line
	ends []uint64
}

var sessions = []string{"", "a", "ab", "b"}

func (h *history) grow(s *journaltest.Store, r *rand.Rand) {
	var ops []op.Op
	pending := 0
	for range 1 + r.IntN(3) {
		rows := make([]line, 1+r.IntN(6))
		for i := range rows {
			rows[i] = line{Session: sessions[r.IntN(len(sessions))], Number: r.Int32N(8)}
		}
		ops = append(ops, s.Commit("logs", pending, rows...))
		pending += len(rows)
		h.rows = append(h.rows, rows...)
		h.ends = append(h.ends, slices.Repeat([]uint64{uint64(len(h.rows))}, len(rows))...)
	}
	s.Do(ops...)
}

// randomSelection returns a selection, and the same in Go.
func randomSelection(r *rand.Rand) (s messages.Selection, matches func(line) bool) {
	session, number := sessions[r.IntN(len(sessions))], r.Int32N(8)
	switch r.IntN(5) {
	case 0:
		return s, func(line) bool { return true }
	case 1:
		s.Keys = []messages.Key{{session}, {"b"}}
		return s, func(l line) bool { return l.Session == session || l.Session == "b" }
	case 2:
		s.Filters = []messages.Filter{filter("session", "=", session), filter("number", "in", []int32{number, 3})}
		return s, func(l line) bool { return l.Session == session && (l.Number == number || l.Number == 3) }
	case 3:
		s.Keys, s.Filters = []messages.Key{{"a"}}, []messages.Filter{filter("session", "=", session)}
		return s, func(l line) bool { return l.Session == "a" && session == "a" }
	}
	s.Filters = []messages.Filter{filter("number", ">", number)}
	return s, func(l line) bool { return l.Number > number }
}

func (h *history) check(t *testing.T, relation *journal.Relation, r *rand.Rand) {
	t.Helper()
	selection, matches := randomSelection(r)
	from := 1 + r.Uint64N(relation.Head())
	var want history
	for i := from - 1; i < relation.Head(); i++ {
		if matches(h.rows[i]) {
			want.rows, want.ends = append(want.rows, h.rows[i]), append(want.ends, h.ends[i])
		}
	}
	spec := read.ScanSpec{From: from, Selection: selection}
	if got := journaltest.Scan[line](relation, spec); !slices.Equal(got, want.rows) {
		t.Fatalf("a scan of %v from %d gives %v, want %v", selection, from, got, want.rows)
	}
	if got := h.replay(t, relation, spec, r); !reflect.DeepEqual(got, want) {
		t.Fatalf("a replay of %v from %d gives %v, want %v", selection, from, got, want)
	}

	session, last := sessions[r.IntN(len(sessions))], relation.Head()
	for last > 0 && h.rows[last-1].Session != session {
		last--
	}
	if got := must(read.LastSeq(relation.Extents(), must(relation.EncodeKey(messages.Key{session})))); got != last {
		t.Fatalf("the last number of %q is %d, want %d", session, got, last)
	}
}

func (h *history) replay(t *testing.T, relation *journal.Relation, spec read.ScanSpec, r *rand.Rand) (got history) {
	t.Helper()
	selector := must(read.Select(relation.Entry, spec.Selection))
	for page := (read.Page{Position: spec.From - 1}); page.Position < relation.Head(); {
		page = must(read.Replay(relation, selector, page, relation.Head(), r.IntN(2000)))
		if page.Position != h.ends[page.Position-1] {
			t.Fatalf("a page of a replay ends at %d, inside a commit", page.Position)
		}
		for _, step := range page.Steps {
			for i, row := range must(messages.Decode[line](step.Rows)) {
				if row != h.rows[step.Seq(i)-1] {
					t.Fatalf("number %d is replayed as %v", step.Seq(i), row)
				}
				got.rows, got.ends = append(got.rows, row), append(got.ends, step.Last)
			}
		}
	}
	return got
}

func TestReadsThroughIndexesEqualAFilterOfEveryRow(t *testing.T) {
	s, r, h := journaltest.New(t), rand.New(rand.NewPCG(1, 1)), new(history)
	var moments []*journal.Relation
	for round := range 40 {
		h.grow(s, r)
		if round%9 == 8 {
			s.Seal("logs")
		}
		if round%13 == 12 {
			s.Reopen()
			moments = nil
		}
		moments = append(moments, s.Relation("logs"))
		for range 20 {
			h.check(t, moments[r.IntN(len(moments))], r)
		}
	}
}
