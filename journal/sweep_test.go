package journal_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/journaltest"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/read"
)

// mixed returns a store whose streams a, b and c each got a row in each of 50 transactions.
func mixed(t *testing.T) *journaltest.Store {
	s := journaltest.Open(t, t.TempDir())
	for _, name := range []string{"a", "b", "c"} {
		journaltest.Create[line](s, name)
	}
	for i := range 50 {
		row := lineOf("k", i)
		s.Do(s.Commit("a", 0, row), s.Commit("b", 0, row), s.Commit("c", 0, row))
	}
	return s
}

// logged sweeps what is due, and returns the first sequence number of each of a generation's runs on the disk.
func logged(t *testing.T, s *journaltest.Store, generation uint64) (firsts []uint64) {
	sweep(t, s)
	for _, record := range stored(t, s) {
		_, of, first, _ := journal.DecodeRunKey(record.Key)
		if record.Bucket == disk.Log && of == generation {
			firsts = append(firsts, first)
		}
	}
	return firsts
}

func TestSmallRunsAreSweptOldestFirstOnceTheyOutweighTheTails(t *testing.T) {
	s := mixed(t)
	a, b := s.Relation("a").Generation(), s.Relation("b").Generation()
	s.Seal("a")
	if left := logged(t, s, a); len(left) != 50 {
		t.Fatalf("runs among live ones were swept, all but %v", left)
	}
	s.Seal("b")
	for _, left := range [][]uint64{logged(t, s, a), logged(t, s, b)} {
		if len(left) < 25 || len(left) > 28 || left[0] != uint64(51-len(left)) {
			t.Errorf("the runs left are %v, want about the later half", left)
		}
	}
}

func TestWaitingRunsGo(t *testing.T) {
	for name, then := range map[string]func(*journaltest.Store){
		"when all are asked for": func(s *journaltest.Store) { s.MakeAllDue() },
		"after a reopen":         (*journaltest.Store).Reopen,
		"with their relation": func(s *journaltest.Store) {
			s.Do(&op.Drop{Generation: s.Relation("a").Generation()})
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := mixed(t)
			a := s.Relation("a").Generation()
			s.Seal("a")
			then(s)
			if left := logged(t, s, a); len(left) > 0 {
				t.Errorf("the runs %v are left", left)
			}
			s.Reopen()
			if len(journaltest.Scan[line](s.Relation("b"), read.ScanSpec{})) != 50 {
				t.Error("a neighbour lost rows")
			}
		})
	}
}

func TestALargeRunIsSweptAtOnce(t *testing.T) {
	s := mixed(t)
	s.Do(s.Commit("a", 0, slices.Repeat([]line{lineOf("k", 0)}, 1000)...))
	s.Seal("a")
	if left := logged(t, s, s.Relation("a").Generation()); len(left) != 50 || slices.Contains(left, 51) {
		t.Errorf("the runs left are %v, want the 50 small ones", left)
	}
}

func TestADroppedRelationIsSweptEvenAcrossAReopen(t *testing.T) {
	s := journaltest.New(t)
	for i := range 3 {
		commit := s.Commit("logs", 0, lineOf("secret", i))
		commit.Claim = op.Claim{Producer: "secret", Counter: uint64(i + 1)}
		s.Do(commit)
	}
	s.Do(&op.Drop{Generation: s.Relation("logs").Generation()})
	s.Reopen()
	sweep(t, s)
	s.Reopen()
	for _, record := range stored(t, s) {
		if bytes.Contains(record.Key, []byte("secret")) || bytes.Contains(record.Value, []byte("secret")) {
			t.Errorf("the %s record %q is left", record.Bucket, record.Key)
		}
	}
}
