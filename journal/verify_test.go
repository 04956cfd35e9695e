package journal

import (
	"slices"
	"testing"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// A run with a good checksum can still be wrong, if the code that wrote it was.
func TestVerifyFindsRunsThatDoNotFit(t *testing.T) {
	for problem, place := range map[string]func(logs, other *Relation) (first uint64, at Moment){
		"the rows are missing":                          func(logs, _ *Relation) (uint64, Moment) { return 3, logs.head.Time + 1 },
		"the rows are stored twice":                     func(logs, _ *Relation) (uint64, Moment) { return 1, logs.head.Time + 1 },
		"the commit's time is not after the one before": func(logs, _ *Relation) (uint64, Moment) { return 2, logs.head.Time },
		"a commit's time is after the store's last":     func(_, other *Relation) (uint64, Moment) { return 2, other.head.Time + 1 },
		`the commit has the time of one in "other"`:     func(_, other *Relation) (uint64, Moment) { return 2, other.head.Time },
	} {
		f := openFixture(t, t.TempDir())
		f.create("other")
		f.create("logs")
		f.append(line{"a", 1, nil})
		f.now += 100
		f.apply(f.commit("other", 0, line{"a", 1, nil}))

		logs, h := f.relation("logs"), f.View().head
		run := *logs.tail[0]
		first, at := place(logs, f.relation("other"))
		run.number, run.First, run.Commits = h.run+1, first, []Stamp{{Last: first, Time: at}}
		edits := []edit{{disk.Log, runKey(run.number, logs.generation, run.First), run.appendTo(nil)}}
		if err := f.disk.Update(func(tx disk.Tx) error { return commit(tx, &h, edits) }); err != nil {
			t.Fatal(err)
		}
		f.close()

		report, err := Verify(t.Context(), f.dir)
		wantCode(t, err, messages.ErrCorrupt)
		seq := min(first, 2)
		if want := []messages.Damage{{File: "leat.db", Relation: "logs", First: seq, Last: seq, Problem: problem}}; !slices.Equal(report.Damage, want) {
			t.Errorf("got %v, want %v", report.Damage, want)
		}
	}
}

func TestVerifyNamesTheRelationOfADamagedCatalogEntry(t *testing.T) {
	f := newFixture(t)
	f.append(line{"a", 1, nil})
	wantCode(t, f.tamper(edit{disk.State, stateKey(entryRecord, 2), []byte("not what it was")}), messages.ErrCorrupt)
	report, err := Verify(t.Context(), f.dir)
	wantCode(t, err, messages.ErrCorrupt)
	want := []messages.Damage{{File: "leat.db", Relation: "logs", Problem: "the catalog entry of generation 2 fails its checksum"}}
	if !slices.Equal(report.Damage, want) {
		t.Errorf("got %v, want %v", report.Damage, want)
	}
}
