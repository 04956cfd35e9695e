package journal

import (
	"fmt"
	"testing"

	"github.com/leatdb/leat/messages"
)

func TestAnIndexThatExtendsTheKeyIsPreferredWhereItIsBuilt(t *testing.T) {
	f := newFixture(t)
	for i := range int32(50) {
		f.append(line{"a", i, new(fmt.Sprint(i))}, line{"b", i, new(fmt.Sprint(i))})
	}
	index := func(name string, columns ...string) {
		f.apply(&Derive{
			Definition: messages.Definition{Name: name, Kind: messages.Index},
			Derivation: Derivation{Sources: []uint64{f.relation("logs").Generation()}, Columns: columns},
		})
	}
	selection := messages.Selection{Filters: []messages.Filter{
		{Column: "session", Operator: messages.Equal, Values: []any{"a"}},
		{Column: "body", Operator: messages.Equal, Values: []any{"7"}},
	}}
	wantProposed := func(when string, want int) {
		t.Helper()
		r := f.relation("logs")
		if got := must(r.Estimate(must(r.Select(selection)), 1000)); got != want {
			t.Errorf("%s, %d rows are proposed, want %d", when, got, want)
		}
		if got := scanned(r, ScanSpec{From: 1, Selection: selection}); len(got) != 1 || got[0].Number != 7 {
			t.Errorf("%s, the scan gives %v", when, got)
		}
	}
	index("by_body", "body")
	wantProposed("with an index that lacks the key", 50)
	index("by_both", "body", "session")
	wantProposed("in the tail", 1)
	f.sealAndSweep("logs")
	wantProposed("in a segment that has only the key's index", 50)

	r := f.relation("logs")
	var op Op
	for job := r.Begin(Chore{Span: Span{1, 100}, index: &r.Indexes[1]}, DefaultSizes()); op == nil; {
		op = must(job.Step())
	}
	f.apply(op)
	wantProposed("in a segment that has the index", 1)
}
