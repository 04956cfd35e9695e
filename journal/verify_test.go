package journal_test

import (
	"slices"
	"testing"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/journaltest"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// A run with a good checksum can still be wrong, if the code that wrote it was.
func TestVerifyFindsRunsThatDoNotFit(t *testing.T) {
	const logsTime, otherTime = 2000, 3000
	for problem, commit := range map[string]timeline.Stamp{
		"the rows are missing":                          {Last: 3, Time: logsTime + 1},
		"the rows are stored twice":                     {Last: 1, Time: logsTime + 1},
		"the commit's time is not after the one before": {Last: 2, Time: logsTime},
		"a commit's time is after the store's last":     {Last: 2, Time: otherTime + 1},
	} {
		s := journaltest.Open(t, t.TempDir())
		journaltest.Create[line](s, "other")
		journaltest.Create[line](s, "logs")
		s.Now = logsTime
		s.Write(lineOf("a", 1))
		s.Now = otherTime
		s.Do(s.Commit("other", 0, lineOf("a", 1)))

		logs := s.Relation("logs")
		run := *logs.Extents().Tail()[0]
		run.First, run.Commits = commit.Last, []timeline.Stamp{commit}
		key := journal.RunKey(run.Number+100, logs.Generation(), run.First)
		if err := s.StoreAnyway(journal.Record{Bucket: disk.Log, Key: key, Value: run.AppendRecord(nil)}); err != nil {
			t.Fatal(err)
		}
		seq := min(run.First, 2)
		wantDamage(t, s, messages.Damage{File: "leat.db", Relation: "logs", First: seq, Last: seq, Problem: problem})
	}
}

func TestVerifyNamesTheRelationOfADamagedCatalogEntry(t *testing.T) {
	s := journaltest.New(t)
	s.Write(lineOf("a", 1))
	spoiled := journal.Record{Bucket: disk.State, Key: journal.EntryKey(2), Value: []byte("not what it was")}
	wantCode(t, tamper(t, s, spoiled), messages.ErrCorrupt)
	const problem = "the catalog entry of generation 2 fails its checksum"
	wantDamage(t, s, messages.Damage{File: "leat.db", Relation: "logs", Problem: problem})
}

func TestVerifyFindsRowsThatBreakAUniqueConstraint(t *testing.T) {
	s := journaltest.New(t)
	s.Alter("logs", messages.AddConstraint{Constraint: messages.Constraint{Name: "one", Unique: []string{"session"}}})
	s.Write(lineOf("a", 1), lineOf("a", 2)) // which no sequencer has seen
	const problem = `"logs" has several rows with "session" = "a", which breaks the unique constraint "one"`
	wantDamage(t, s, messages.Damage{File: "leat.db", Relation: "logs", Problem: problem})
}

func wantDamage(t *testing.T, s *journaltest.Store, want messages.Damage) {
	t.Helper()
	s.Close()
	report, err := journal.Verify(t.Context(), s.Dir)
	wantCode(t, err, messages.ErrCorrupt)
	if !slices.Equal(report.Damage, []messages.Damage{want}) {
		t.Errorf("got %v, want %v", report.Damage, want)
	}
}
