package journal_test

import (
	"reflect"
	"slices"
	"testing"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/compact"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/journaltest"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

func withKey(session string) read.ScanSpec {
	return read.ScanSpec{Selection: messages.Selection{Keys: []messages.Key{{session}}}}
}

func TestAStateNeverChanges(t *testing.T) {
	s := journaltest.New(t)
	s.Write(lineOf("a", 1))
	before := s.Relation("logs")
	s.Write(lineOf("a", 2))
	s.Do(&op.Drop{Generation: before.Generation()})
	for _, spec := range []read.ScanSpec{{}, withKey("a")} {
		if got := journaltest.Scan[line](before, spec); !slices.Equal(got, []line{lineOf("a", 1)}) {
			t.Errorf("the old state holds %v", got)
		}
	}
}

func TestTwoEntriesAppliedToOneStateGiveTwoStates(t *testing.T) {
	s := journaltest.New(t)
	produce := func(session string, counter uint64) op.Entry {
		commit := s.Commit("logs", 0, lineOf(session, 0))
		commit.Claim = op.Claim{Producer: "p", Counter: counter, Digest: uint64(session[0])}
		return s.Entry(commit)
	}
	for counter := range uint64(3) {
		must(s.Append(produce("first", counter+1), nil))
	}
	generation, before := s.Relation("logs").Generation(), s.State().Records()
	steps := map[string]*journal.Step{}
	for _, session := range []string{"a", "b"} {
		steps[session] = journal.Apply(s.State(), produce(session, 4), nil)
	}
	for session, step := range steps {
		r := step.Next.Relation(generation)
		got := journaltest.Scan[line](r, withKey(session))
		if len(got) != 1 || r.Mark("p")[3].Digest != uint64(session[0]) {
			t.Errorf("after the commit of %q its key has %v, and the mark is %v", session, got, r.Mark("p"))
		}
		again := journal.Apply(s.State(), produce(session, 4), nil)
		if !reflect.DeepEqual(again.Records, step.Records) {
			t.Errorf("the commit of %q gives other records the second time", session)
		}
	}
	if !reflect.DeepEqual(s.State().Records(), before) {
		t.Error("the state that they were applied to has changed")
	}
}

func TestMomentsRiseWhateverTheClockDoes(t *testing.T) {
	s := journaltest.New(t)
	journaltest.Create[line](s, "other")
	last := s.State().Moment()
	for i, now := range []timeline.Moment{5000, 5000, 10, 9000, -3} {
		s.Now = now
		for _, result := range s.Do(s.Commit("logs", 0, lineOf("a", i)), s.Commit("other", 0, lineOf("b", i))) {
			if want := max(now, last+1); result.Time != want {
				t.Fatalf("with the clock at %d, a commit after %d has the moment %d", now, last, result.Time)
			}
			last = result.Time
		}
		s.Reopen()
	}
}

func TestAnOperationThatDoesNotFitChangesNothingAndStopsNothing(t *testing.T) {
	s := journaltest.New(t)
	s.Write(lineOf("a", 1), lineOf("a", 2))
	logs, sizes := s.Relation("logs"), extent.DefaultSizes()
	task, _ := compact.TailTask(logs.Extents(), sizes, logs.Head())
	sealed := s.Finish("logs", task, sizes)
	s.Do(sealed)

	commit := func(spoil func(*op.Append)) *op.Append {
		o := s.Commit("logs", 0, lineOf("b", 1))
		spoil(o)
		return o
	}
	other := logs.Definition()
	other.Name = "other"
	const gone = 99
	for name, misfit := range map[string]op.Op{
		"a gap in the numbers":        commit(func(o *op.Append) { o.First++ }),
		"a relation that is gone":     commit(func(o *op.Append) { o.Generation = gone }),
		"a gap in a producer's count": commit(func(o *op.Append) { o.Claim = op.Claim{Producer: "p", Counter: 2} }),
		"another version":             commit(func(o *op.Append) { o.Rows.Version++ }),
		"malformed rows":              commit(func(o *op.Append) { o.Rows = op.Rows{Data: []byte{9}} }),
		"a stream's progress":         commit(func(o *op.Append) { o.Advance = &op.Advance{Generation: 1} }),
		"a slot that no client has": &op.Ticketed{
			Op: commit(func(*op.Append) {}), Ticket: op.Ticket{Slot: op.TicketSlots},
		},
		"a name that is taken":         &op.Create{Definition: logs.Definition()},
		"a bad first commit":           &op.Create{Definition: other, Initial: commit(func(*op.Append) {})},
		"a trim beyond the head":       &op.Alter{Generation: logs.Generation(), Trimmed: timeline.Stamp{Last: 3}},
		"a migration that loses a key": &op.Alter{Generation: logs.Generation(), Columns: logs.History[0].Columns[1:]},
		"dropping leat_catalog":        &op.Drop{Generation: catalog.StreamGeneration},
		"an index on nothing":          &op.Derive{Definition: messages.Definition{Name: "x", Kind: messages.Index}},
		"acknowledging a stream":       &op.Acknowledge{Generation: logs.Generation()},
		"stalling a stream":            &op.Stall{Generation: logs.Generation()},
		"a checkpoint of a stream":     &op.AddCheckpoint{Generation: logs.Generation()},
		"a file for no index":          &op.AddIndexFile{Generation: logs.Generation(), First: 1},
		"a seal that was done":         sealed,
	} {
		next := s.Commit("logs", 0, lineOf("c", 1))
		with := journal.Apply(s.State(), s.Entry(misfit, next), nil)
		without := journal.Apply(s.State(), s.Entry(next), nil)
		if with.Results[0].Refusal == nil || with.Results[1].Refusal != nil {
			t.Errorf("%s: the results are %+v", name, with.Results)
		}
		if !reflect.DeepEqual(with.Records, without.Records) ||
			!reflect.DeepEqual(with.Next.Records(), without.Next.Records()) {
			t.Errorf("%s leaves a trace", name)
		}
	}

	must(s.Append(s.Entry(sealed), nil))
	s.Write(lineOf("a", 3))
	s.Reopen()
	if got := journaltest.Scan[line](s.Relation("logs"), read.ScanSpec{}); len(got) != 3 {
		t.Errorf("after a seal was repeated the rows are %v", got)
	}
}
