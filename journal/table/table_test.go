package table_test

import (
	"errors"
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/compact"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/journaltest"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
)

type account struct {
	ID      int64 `leat:"id,primary"`
	Balance int64
}

type accountKey struct{ ID int64 }

func must[T any](value T, err error) T { return journaltest.Must(value, err) }

// edit returns an editor for the next commit to "accounts".
func edit(s *journaltest.Store) *table.Editor {
	r := s.Relation("accounts")
	return table.NewEditor(r.Entry, must(r.Table().Current()))
}

func apply[T any](s *journaltest.Store, e *table.Editor, action messages.Action, rows ...T) error {
	return e.Apply(journaltest.Encode(s.Relation("accounts").Version().Input(action), rows...), action, false)
}

// commit stores an editor's changes, and with them its rows if cached is set.
func commit(s *journaltest.Store, e *table.Editor, cached bool) {
	r := s.Relation("accounts")
	changes := &op.Append{Generation: r.Generation(), First: r.Head() + 1, Rows: op.BatchRows(r.Version(), e.Take())}
	var edits []journal.Edited
	if cached {
		edits = append(edits, journal.Edited{Edit: e.Finish()})
	}
	must(s.Append(s.Entry(changes), edits))
}

func TestTheRowsAtEachCommitAreTheSameWithOrWithoutTheCache(t *testing.T) {
	s, random := journaltest.Open(t, t.TempDir()), rand.New(rand.NewPCG(1, 2))
	journaltest.Create[account](s, "accounts")
	type placed struct {
		account
		Time time.Time `leat:"_leat_ts"`
	}
	model, history := map[int64]placed{}, map[uint64]map[int64]placed{}
	for round := range int64(100) {
		s.Now += 10
		e, id := edit(s), random.Int64N(6)
		var err error
		if _, exists := model[id]; exists && random.IntN(3) == 0 {
			delete(model, id)
			err = apply(s, e, messages.DeleteRows, accountKey{id})
		} else {
			model[id] = placed{account{id, round}, s.Now.Time()}
			err = apply(s, e, messages.UpsertRows, account{id, round})
		}
		if err != nil {
			t.Fatal(err)
		}
		commit(s, e, random.IntN(2) == 0)
		history[s.Relation("accounts").Head()] = maps.Clone(model)

		sizes := extent.DefaultSizes()
		sizes.CheckpointRows = 20
		if task, due := compact.FileTask(s.Relation("accounts"), sizes, false, new(compact.Damage)); due {
			s.Do(s.Finish("accounts", task, sizes))
		}
		if round%30 == 29 {
			s.Reopen()
		}
		for _, seq := range []uint64{uint64(round) + 1, 1 + random.Uint64N(uint64(round)+1)} {
			spec := read.ScanSpec{Columns: []string{"id", "balance", "_leat_ts"}, Through: seq}
			got := map[int64]placed{}
			for _, row := range journaltest.Scan[placed](s.Relation("accounts"), spec) {
				got[row.ID] = row
			}
			if !maps.Equal(got, history[seq]) {
				t.Fatalf("after change %d the rows are %v, want %v", seq, got, history[seq])
			}
		}
	}
	if len(s.Relation("accounts").Extents().Checkpoints) == 0 {
		t.Error("no checkpoint was made")
	}
}

func TestAnEditorRefusesWhatItsActionForbids(t *testing.T) {
	s := journaltest.Open(t, t.TempDir())
	journaltest.Create[account](s, "accounts")
	for action, code := range map[messages.Action]messages.Code{
		messages.InsertRows: messages.ErrConflict,
		messages.UpdateRows: messages.ErrNotFound,
	} {
		e := edit(s)
		if err := apply(s, e, messages.InsertRows, account{ID: 1}); err != nil {
			t.Fatal(err)
		}
		if err := apply(s, e, action, account{ID: 1}, account{ID: 2}); !errors.Is(err, code) {
			t.Errorf("action %d gives %v, want %s", action, err, code)
		}
	}
}
