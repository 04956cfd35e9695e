package read_test

import (
	"fmt"
	"testing"

	"github.com/leatdb/leat/journal/compact"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/journaltest"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
)

func TestAnIndexThatExtendsTheKeyIsPreferredWhereItIsBuilt(t *testing.T) {
	s := journaltest.New(t)
	for i := range int32(50) {
		body := new(fmt.Sprint(i))
		s.Write(line{Session: "a", Number: i, Body: body}, line{Session: "b", Number: i, Body: body})
	}
	selection := messages.Selection{Filters: []messages.Filter{filter("session", "=", "a"), filter("body", "=", "7")}}
	wantProposed := func(when string, want int) {
		t.Helper()
		r := s.Relation("logs")
		if got := must(must(read.Select(r.Entry, selection)).Estimate(r.Extents(), 1000)); got != want {
			t.Errorf("%s, %d rows are proposed, want %d", when, got, want)
		}
		if got := journaltest.Scan[line](r, read.ScanSpec{Selection: selection}); len(got) != 1 || got[0].Number != 7 {
			t.Errorf("%s, the scan gives %v", when, got)
		}
	}
	s.CreateIndex("by_body", "logs", "body")
	wantProposed("with an index that lacks the key", 50)
	s.CreateIndex("by_both", "logs", "body", "session")
	wantProposed("in the tail", 1)
	s.Seal("logs")
	wantProposed("in a segment that has only the key's index", 50)

	for range 2 {
		task, _ := compact.FileTask(s.Relation("logs"), extent.DefaultSizes(), false, new(compact.Damage))
		s.Do(s.Finish("logs", task, extent.DefaultSizes()))
	}
	wantProposed("in a segment that has the index", 1)
}
