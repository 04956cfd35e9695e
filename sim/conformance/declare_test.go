package conformance_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

func declaring[T any](r *rig.Rig, name string) error {
	return rig.ErrorOf(leat.Declare[T](r.Ctx, r.DB, name))
}

// olderEvent is rig.Event before it had a note.
type olderEvent struct {
	Account string `leat:"account,key,identity"`
	N       int64  `leat:"n,identity"`
}

// tick has no key and no identity.
type tick struct{ N int64 }

func TestDeclareAcceptsFurtherNullableColumns(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		noted := rig.Event{Account: "a", N: 1, Note: new("kept")}
		r.Write([]rig.Event{noted})
		older := rig.Need(leat.Declare[olderEvent](r.Ctx, r.DB, "events"))(r)
		rig.Need(older.Append(r.Ctx, []olderEvent{{"a", 2}}))(r)

		want := []olderEvent{{"a", 1}, {"a", 2}}
		rig.Same(r, "scan", rig.Need(rig.Gather(older.Scan(r.Ctx)))(r), want)
		rig.Same(r, "replay", rig.RowsIn(rig.NewFollower(r, older.Subscribe(r.Ctx, leat.FromStart())).Replay()), want)
		rig.Same(r, "lookup", rig.Need(older.Get(r.Ctx, "a", 1))(r), want[:1])
		rig.Same(r, "whole rows", r.Scan(), []rig.Event{noted, {Account: "a", N: 2}})
	})
}

func TestDeclareRefusesAStreamThatDoesNotFitAndAltersNothing(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		type wider struct {
			olderEvent
			Level int32
		}
		r.OK(declaring[tick](r, "ticks"))
		r.OK(declaring[wider](r, "wider"))
		before := rig.Need(r.DB.Relations(r.Ctx))(r)

		r.Refused(declaring[wider](r, "events"), leat.ErrInvalid, `"level"`)
		r.Refused(declaring[olderEvent](r, "wider"), leat.ErrInvalid, `"level"`, "NOT NULL")
		r.Refused(declaring[struct {
			olderEvent
			Note *int64
		}](r, "events"), leat.ErrInvalid, `"note"`, "TEXT", "BIGINT")
		r.Refused(declaring[struct {
			Account string `leat:",key"`
			N       int64
		}](r, "events"), leat.ErrInvalid, "identity", "none")
		r.Refused(declaring[struct {
			N int64 `leat:",identity"`
		}](r, "ticks"), leat.ErrInvalid, "identity", "none")
		r.Refused(declaring[struct {
			N       int64  `leat:",identity"`
			Account string `leat:",key,identity"`
		}](r, "events"), leat.ErrInvalid, "identity", "(n, account)")
		r.Refused(declaring[struct {
			Account string `leat:",key,identity"`
			N       int32  `leat:",identity"`
		}](r, "events"), leat.ErrInvalid, "identity", "INTEGER")
		r.Refused(declaring[struct {
			Account string `leat:",identity"`
			N       int64  `leat:",key,identity"`
		}](r, "events"), leat.ErrInvalid, "key", "(n)")
		rig.Same(r, "relations", rig.Need(r.DB.Relations(r.Ctx))(r), before)
	})
}

func TestDeclareRefusesABadDefinitionAndCreatesNothing(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		r.Refused(declaring[struct {
			X float64 `leat:",identity"`
		}](r, "s"), leat.ErrInvalid, "DOUBLE")
		r.Refused(declaring[struct {
			X []int32 `leat:",key"`
		}](r, "s"), leat.ErrInvalid, `"x"`)
		r.Refused(declaring[struct {
			X *string `leat:",identity,null"`
		}](r, "s"), leat.ErrInvalid, "null")
		r.Refused(declaring[struct {
			X int64 `leat:"_LEAT_x"`
		}](r, "s"), leat.ErrInvalid, "_leat_")
		r.Refused(declaring[struct{ X chan int }](r, "s"), leat.ErrInvalid, "chan")
		r.Refused(declaring[struct{}](r, "s"), leat.ErrInvalid)
		r.Refused(declaring[int](r, "s"), leat.ErrInvalid, "struct")
		r.Refused(declaring[leat.Row](r, "s"), leat.ErrInvalid, "struct")
		r.Refused(declaring[tick](r, ""), leat.ErrInvalid, "name")
		r.Refused(declaring[tick](r, "\xff"), leat.ErrInvalid, "UTF-8")
		r.Refused(declaring[tick](r, strings.Repeat("n", 256)), leat.ErrTooLarge, "255")
		rig.Same(r, "relations", len(rig.Need(r.DB.Relations(r.Ctx))(r)), 1)
	})
}

func TestRacingDeclarationsShareOneGeneration(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		var racers sync.WaitGroup
		for i := range 16 {
			racers.Go(func() {
				ticks, err := leat.Declare[tick](r.Ctx, r.DB, []string{"ticks", "TICKS"}[i%2])
				if err == nil {
					_, err = ticks.Append(r.Ctx, []tick{{1}})
				}
				rig.Same(r, "error", err, nil)
			})
		}
		racers.Wait()
		rig.Same(r, "rows", rig.Need(r.DB.Describe(r.Ctx, "ticks"))(r).Last, 16)
	})
}

func TestUseTakesSomeColumnsOfAStreamThatExists(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		r.Write(rig.EventsOf("a", 7, 1))
		numbers := rig.Need(leat.Use[tick](r.Ctx, r.DB, "events"))(r)
		rig.Same(r, "structs", rig.Need(rig.Gather(numbers.Scan(r.Ctx)))(r), []tick{{7}})
		r.Refused(rig.ErrorOf(numbers.Append(r.Ctx, []tick{{8}})), leat.ErrInvalid, `"account"`)
		dynamic := rig.Need(leat.Use[leat.Row](r.Ctx, r.DB, "events"))(r)
		want := []leat.Row{{"account": "a", "n": int64(7), "note": nil}}
		rig.Same(r, "rows", rig.Need(dynamic.Get(r.Ctx, "a", 7))(r), want)

		r.Refused(rig.ErrorOf(leat.Use[tick](r.Ctx, r.DB, "absent")), leat.ErrNotFound, `"absent"`)
		r.Refused(rig.ErrorOf(leat.Use[struct{ Level int }](r.Ctx, r.DB, "events")), leat.ErrInvalid, `"level"`)
	})
}

func TestUseRefusesAFieldThatCanHoldNoValueOfItsColumn(t *testing.T) {
	type stored struct {
		N    int64
		Text string
		At   time.Time
		Tags []string
		Doc  json.RawMessage
	}
	type loose struct {
		N    sql.Null[float64]
		Text uuid.UUID
		At   *string
		Tags []any
		Doc  bool
	}
	rig.EachWay(t, func(r *rig.Rig) {
		r.OK(declaring[stored](r, "s"))
		rig.Need(leat.Use[stored](r.Ctx, r.DB, "s"))(r)
		rig.Need(leat.Use[loose](r.Ctx, r.DB, "s"))(r)
		rig.Need(leat.Use[struct{ N uint8 }](r.Ctx, r.DB, "s"))(r)
		_, err := leat.Use[struct{ Text *int }](r.Ctx, r.DB, "s")
		r.Refused(err, leat.ErrInvalid, `"text"`, "TEXT", "*int")
		r.Refused(rig.ErrorOf(leat.Use[struct{ N sql.NullTime }](r.Ctx, r.DB, "s")), leat.ErrInvalid, "BIGINT")
		r.Refused(rig.ErrorOf(leat.Use[struct{ At int64 }](r.Ctx, r.DB, "s")), leat.ErrInvalid, "TIMESTAMPTZ")
		r.Refused(rig.ErrorOf(leat.Use[struct{ Tags bool }](r.Ctx, r.DB, "s")), leat.ErrInvalid, "TEXT[]")
	})
}

func TestDeclareIndexCreatesOrChecks(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		writeEach(r, "a", "b")
		r.OK(r.DB.DeclareIndex(r.Ctx, "by_n", "events", "n"))
		r.Reopen()
		r.OK(r.DB.DeclareIndex(r.Ctx, "BY_N", "Events", "N"))
		rig.Same(r, "the rows", r.Scan(leat.Where("n", "=", 2)), rig.EventsOf("b", 2, 1))
		r.OK(declaring[rig.Event](r, "others"))
		r.Refused(r.DB.DeclareIndex(r.Ctx, "by_n", "events", "note"), leat.ErrExists, `"by_n"`)
		r.Refused(r.DB.DeclareIndex(r.Ctx, "by_n", "others", "n"), leat.ErrExists, `"by_n"`)
		r.Refused(r.DB.DeclareIndex(r.Ctx, "others", "events", "n"), leat.ErrExists, `"others"`)
		r.Refused(r.DB.DeclareIndex(r.Ctx, "i", "events"), leat.ErrInvalid)
		r.Refused(r.DB.DeclareIndex(r.Ctx, "i", "events", "absent"), leat.ErrInvalid, `"absent"`)
		r.Refused(r.DB.DeclareIndex(r.Ctx, "i", "absent", "n"), leat.ErrNotFound)
	})
}

func TestANameIsAnyTextAndMatchesWithoutASCIICase(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		files := fmt.Sprint(rig.Need(os.ReadDir(r.Dir))(r))
		names := []string{`../Up "and" 'out';`, "events", "MiXed", strings.Repeat("n", 255), "É", "é"}
		for _, name := range names {
			r.OK(declaring[rig.Event](r, name))
		}
		r.Reopen()
		var listed []string
		for _, relation := range rig.Need(r.DB.Relations(r.Ctx))(r) {
			listed = append(listed, relation.Name)
		}
		rig.Same(r, "names", listed, names)
		rig.Same(r, "files", fmt.Sprint(rig.Need(os.ReadDir(r.Dir))(r)), files)

		rig.Need(r.DB.Append(r.Ctx, "mIxED", messages.JSON([]byte(`{"ACCOUNT":"a","N":1}`))))(r)
		rig.Same(r, "rows", rig.Need(r.DB.Describe(r.Ctx, "MiXed"))(r).Last, 1)
		clash := rig.Need(messages.DefinitionOf[tick]("MIXED"))(r)
		r.Refused(rig.ErrorOf(r.DB.Create(r.Ctx, clash)), leat.ErrExists, `"MiXed"`)
	})
}

func TestChangingWhatWasGivenOrReturnedChangesNothingStored(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		type blob struct {
			Name  string `leat:",key,identity"`
			Parts [][]byte
		}
		spoil := func(d leat.Definition) {
			d.Columns[0].Name, d.Key[0], d.Identity[0] = "spoilt", "spoilt", "spoilt"
			d.Columns[1].Type.Fields[0].Type.Kind = messages.KindText
		}
		given := rig.Need(messages.DefinitionOf[blob]("blobs"))(r)
		created := rig.Need(r.DB.Create(r.Ctx, given))(r)
		spoil(given)
		spoil(created.Definition)
		spoil(rig.Need(r.DB.Describe(r.Ctx, "blobs"))(r).Definition)
		want := rig.Need(messages.DefinitionOf[blob]("blobs"))(r)
		rig.Same(r, "definition", rig.Need(r.DB.Describe(r.Ctx, "blobs"))(r).Definition, want)

		blobs := rig.Need(leat.Declare[blob](r.Ctx, r.DB, "blobs"))(r)
		rows := []blob{{"a", [][]byte{{1}}}}
		rig.Need(blobs.Append(r.Ctx, rows))(r)
		rows[0].Parts[0][0] = 2
		rig.Need(blobs.Get(r.Ctx, "a"))(r)[0].Parts[0][0] = 3
		rig.Same(r, "rows", rig.Need(blobs.Get(r.Ctx, "a"))(r), []blob{{"a", [][]byte{{1}}}})
	})
}
