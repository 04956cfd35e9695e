package conformance_test

import (
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// pair is a whole row of the table "pairs", and halfPair one that lacks the column b.
type (
	pair struct {
		ID int64  `leat:"id,primary"`
		A  *int64 `leat:"a"`
		B  string `leat:"b,null"`
	}
	halfPair struct {
		ID int64  `leat:"id,primary"`
		A  *int64 `leat:"a"`
	}
)

func declarePairs(r *rig.Rig, rows ...pair) {
	r.Helper()
	rig.Need(rig.Need(leat.DeclareTable[pair](r.Ctx, r.DB, "pairs"))(r).Insert(r.Ctx, rows))(r)
}

func TestAColumnThatARowLacksKeepsItsValue(t *testing.T) {
	halves := []halfPair{{1, nil}, {2, new(int64(9))}}
	schema := rig.Need(messages.NewSchema(rig.Need(messages.DefinitionOf[halfPair]("pairs"))(t).Columns...))(t)
	batch := rig.Need(messages.Encode(schema, messages.Limits{Row: 100, Commit: 100}, messages.Structs(halves)))(t)
	for name, rows := range map[string]messages.Rows{
		"structs": messages.Structs(halves),
		"maps":    messages.Structs([]leat.Row{{"id": 1, "A": nil}, {"id": 2, "a": 9}}),
		"JSON":    messages.JSON([]byte(`{"a":null,"id":1} {"id":2,"a":9,"b":"x"} {"id":2,"b":null} {"id":2}`)),
		"a batch": batch,
		"Arrow":   messages.Arrow(batch.Arrow()),
	} {
		t.Run(name, func(t *testing.T) {
			rig.EachWay(t, func(r *rig.Rig) {
				declarePairs(r, pair{1, new(int64(1)), "kept"})
				rig.Need(r.DB.Append(r.Ctx, "pairs", rows, leat.As(messages.UpsertRows)))(r)
				r.Reopen()
				holds(r, "pairs", []pair{{1, nil, "kept"}, {2, new(int64(9)), ""}})
			})
		})
	}
}

func TestAnOldHandleKeepsAColumnThatWasAdded(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		old := rig.Need(leat.DeclareTable[halfPair](r.Ctx, r.DB, "pairs"))(r)
		rig.Need(old.Upsert(r.Ctx, []halfPair{{1, nil}}))(r)
		current := rig.Need(leat.MigrateTable[pair](r.Ctx, r.Local, "pairs"))(r)
		rig.Need(current.Upsert(r.Ctx, []pair{{1, nil, "kept"}}))(r)
		rig.Need(old.Update(r.Ctx, []halfPair{{1, new(int64(2))}}))(r)
		holds(r, "pairs", []pair{{1, new(int64(2)), "kept"}})
	})
}

func TestAWriteThatAMigrationOvertakesKeepsTheNewColumn(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		old := rig.Need(leat.DeclareTable[halfPair](r.Ctx, r.DB, "pairs"))(r)
		migrate := func() error {
			current, err := leat.MigrateTable[pair](r.Ctx, r.Local, "pairs")
			if err != nil {
				return err
			}
			return rig.ErrorOf(current.Upsert(r.Ctx, []pair{{1, nil, "kept"}}))
		}
		source := rig.EachThen([]halfPair{{1, new(int64(2))}}, migrate)
		rig.Need(old.Ingest(r.Ctx, source, leat.As(messages.UpsertRows)))(r)
		holds(r, "pairs", []pair{{1, new(int64(2)), "kept"}})
	})
}

func TestALargeIngestKeepsWhatEachRowLacks(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		declarePairs(r, pair{1, new(int64(1)), "kept"}, pair{2, new(int64(2)), "blanked"})
		long := strings.Repeat("x", 100<<10)
		source := func(yield func(messages.Rows, error) bool) {
			for range 200 {
				rows := []leat.Row{{"id": 3, "a": 3, "b": long}, {"id": 1, "a": nil}, {"id": 2, "b": nil}}
				if !yield(messages.Structs(rows), nil) {
					return
				}
			}
			yield(messages.Structs([]leat.Row{{"id": 3, "b": "short"}}), nil)
		}
		rig.Need(r.DB.Ingest(r.Ctx, "pairs", source, leat.As(messages.UpsertRows)))(r)
		holds(r, "pairs", []pair{{1, nil, "kept"}, {2, new(int64(2)), ""}, {3, new(int64(3)), "short"}})
	})
}

func TestKeptColumnsCountTowardsTheRowLimit(t *testing.T) {
	type halves struct {
		ID   int64  `leat:"id,primary"`
		A, B string `leat:",null"`
	}
	rig.EachWay(t, func(r *rig.Rig) {
		table := rig.Need(leat.DeclareTable[halves](r.Ctx, r.DB, "halves"))(r)
		long := strings.Repeat("x", 600)
		rig.Need(table.Insert(r.Ctx, []halves{{ID: 1, A: long}}))(r)
		rows := messages.Structs([]leat.Row{{"id": 1, "b": long}})
		r.Refused(rig.ErrorOf(r.DB.Append(r.Ctx, "halves", rows, leat.As(messages.UpsertRows))), leat.ErrTooLarge)
		holds(r, "halves", []halves{{ID: 1, A: long}})
	}, leat.WithLimits(leat.Limits{Row: 1024}))
}

func TestAFunctionKeepsTheColumnsThatItDoesNotGive(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		declarePairs(r, pair{1, nil, "kept"})
		writeEach(r, "a")
		half := func(c leat.Change[rig.Event]) ([]halfPair, error) { return []halfPair{{1, &c.Row.N}}, nil }
		r.OK(leat.DeclareTransform(r.Ctx, r.DB, "half", "events", "pairs", half))
		holds(r, "pairs", []pair{{1, new(int64(1)), "kept"}})
	})
}

func TestAnUpsertThatClearsAColumnIsNoRepeatOfOneThatLeavesItOut(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		declarePairs(r)
		upsert := func(counter int, row string) (leat.Receipt, error) {
			rows, producer := messages.JSON([]byte(row)), leat.Producer("p", uint64(counter))
			return r.DB.Append(r.Ctx, "pairs", rows, leat.As(messages.UpsertRows), producer)
		}
		rows := []string{`{"id":1}`, `{"id":1,"a":null}`}
		for i, row := range rows {
			rig.Need(upsert(i+1, row))(r)
			r.Reopen()
			r.Refused(rig.ErrorOf(upsert(i+1, rows[1-i])), leat.ErrConflict, "other rows")
			rig.Same(r, "whether it is a repeat", rig.Need(upsert(i+1, row))(r).Duplicate, true)
		}
	})
}
