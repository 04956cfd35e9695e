package extent_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/journaltest"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

type line = journaltest.Line

func must[T any](value T, err error) T { return journaltest.Must(value, err) }

func TestCommitsAreFoundByNumberAndTimeWhereverTheyAre(t *testing.T) {
	s := journaltest.New(t)
	for i := range timeline.Moment(4) {
		s.Now = 2000 + 10*i
		s.Write(line{}, line{}, line{})
		if i == 1 {
			s.Seal("logs")
		}
	}
	set := s.Relation("logs").Extents()
	for seq := uint64(1); seq <= 12; seq++ {
		commit := (seq + 2) / 3
		want := timeline.Stamp{Last: 3 * commit, Time: 1990 + 10*timeline.Moment(commit)}
		if got := must(set.CommitOf(seq)); got != want {
			t.Errorf("row %d is in the commit %v, want %v", seq, got, want)
		}
		if got := must(set.Floor(seq)); got != seq/3*3 {
			t.Errorf("the last whole commit by row %d ends at %d", seq, got)
		}
		if got := must(set.LastAt(want.Time - 1)); got != want.Last-3 {
			t.Errorf("the last row before moment %d is %d", want.Time, got)
		}
	}
}

func TestAFileStaysForAsLongAsAPinnedStateListsIt(t *testing.T) {
	s := journaltest.New(t)
	s.Write(line{})
	tooEarly := s.Pin()
	defer tooEarly.Unpin()
	s.Seal("logs")
	pinned := s.Pin()
	s.Do(&op.Drop{Generation: s.Relation("logs").Generation()})
	left := func() int {
		if err := s.Files().Collect(nil); err != nil {
			t.Fatal(err)
		}
		return len(must(s.Disk.Files().List()))
	}
	if n := left(); n != 2 {
		t.Errorf("%d files are left while the state is pinned", n)
	}
	pinned.Unpin()
	if n := left(); n != 0 {
		t.Errorf("%d files are left once only an earlier state is", n)
	}
}

func FuzzRun(f *testing.F) {
	entry := must(catalog.NewEntry(2, catalog.NewRecord(must(must(messages.DefinitionOf[line]("logs")).Checked()), 1)))
	rows := journaltest.Encode(entry.Version(), line{Session: "a"}, line{Number: 2, Body: new("x")}, line{})
	commits := []timeline.Stamp{{Last: 5, Time: 10}, {Last: 7, Time: 11}}
	f.Add(uint64(5), (&extent.Run{Version: entry.Version(), Rows: rows, First: 5, Commits: commits}).AppendRecord(nil))
	f.Fuzz(func(t *testing.T, first uint64, data []byte) {
		run, err := extent.DecodeRun(entry, first, data)
		if err != nil {
			return
		}
		for row := range must(messages.Decode[line](run.Rows)) {
			if last := run.Commits[len(run.Commits)-1].Last; run.Seq(row) > last {
				t.Errorf("the row numbered %d is in none of the commits %v", run.Seq(row), run.Commits)
			}
		}
		again, err := extent.DecodeRun(entry, first, run.AppendRecord(nil))
		if err != nil || !slices.Equal(again.Commits, run.Commits) ||
			!bytes.Equal(again.Rows.Bytes(), run.Rows.Bytes()) {
			t.Errorf("%+v reads back as %+v, %v", run, again, err)
		}
	})
}
