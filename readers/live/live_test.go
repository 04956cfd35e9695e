package live

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type reading struct {
	ID    int64    `leat:"id,primary"`
	Level *float64 `leat:"level"`
	Value *float64 `leat:"value"`
	Label *string  `leat:"label"`
}

// grouped returns a plan over an empty table of readings, by level.
func grouped(t *testing.T, memory int64, states ...[]byte) (*Incremental, error) {
	relation := must(new(journal.State).Blank(must(must(messages.DefinitionOf[reading]("readings")).Checked())))
	plan := must(NewIncremental(Source{Relation: relation}, Grouping{
		Input: Projection{Columns: []string{"id", "level", "value", "label"}},
		Keys:  []string{"level"},
		Aggregates: []Aggregate{
			{"n", Count, ""}, {
				"total", Sum, "value",
			}, {"ids", Avg, "id"}, {"least", Min, "value"}, {"last", Max, "label"},
		},
	}, Result{Memory: memory}))
	t.Cleanup(plan.Close)
	return plan, plan.Restore(states...)
}

func commitOf(op messages.Op, rows ...reading) *messages.Commit {
	schema := must(messages.NewSchema(must(messages.DefinitionOf[reading]("readings")).Columns...))
	return &messages.Commit{
		Rows: must(messages.Encode(schema, messages.Limits{}, messages.Structs(rows))),
		Ops:  slices.Repeat([]messages.Op{op}, len(rows)), First: 1,
	}
}

func spell(c messages.Commit) string {
	var changes []any
	for i := range c.Rows.Len() {
		changes = append(changes, c.Op(i), c.Rows.Values(i))
	}
	return fmt.Sprint(changes)
}

func TestEqualFloatsShareAGroupThatShowsASpellingItHas(t *testing.T) {
	plan := must(grouped(t, 0))
	zero, negativeZero := reading{ID: 1, Level: new(0.0)}, reading{ID: 3, Level: new(math.Copysign(0, -1))}
	nans := []reading{{ID: 1, Level: new(math.NaN())}, {ID: 3, Level: new(math.Copysign(math.NaN(), -1))}}
	for _, step := range []struct {
		source *messages.Commit
		want   string
	}{
		{commitOf(messages.Insert, negativeZero, zero), "[insert [0 2 <nil> 2 <nil> <nil>]]"},
		{commitOf(messages.Delete, zero), "[update [-0 1 <nil> 3 <nil> <nil>]]"},
		{commitOf(messages.Delete, negativeZero), "[delete [-0 1 <nil> 3 <nil> <nil>]]"},
		{commitOf(messages.Insert, nans...), "[insert [NaN 2 <nil> 2 <nil> <nil>]]"},
	} {
		if got := spell(must(plan.Apply(t.Context(), step.source))); got != step.want {
			t.Errorf("got %s, want %s", got, step.want)
		}
	}
}

func TestGroupsRestoredFromTheirStatesGoOnAlike(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	floats := []*float64{
		nil, new(0.0), new(math.Copysign(0, -1)), new(0.1), new(-1e300), new(5e-324), new(math.Inf(1)), new(math.NaN()),
	}
	plan, stored := must(grouped(t, 0)), map[GroupKey][]byte{}
	var rows []reading
	for id := range int64(400) {
		row := reading{id, floats[random.IntN(4)], floats[random.IntN(len(floats))], new(fmt.Sprint(random.IntN(9)))}
		source := commitOf(messages.Insert, row)
		if i := random.IntN(30); i < len(rows) {
			source = commitOf(messages.Delete, rows[i])
			rows = slices.Delete(rows, i, i+1)
		} else {
			rows = append(rows, row)
		}
		var states [][]byte
		for _, state := range stored {
			if state != nil {
				states = append(states, state)
			}
		}
		restored := must(grouped(t, 0, states...))
		got := spell(must(restored.Apply(t.Context(), source)))
		want := spell(must(plan.Apply(t.Context(), source)))
		if got != want || len(plan.Touched()) != 1 {
			t.Fatalf("change %d touched %d groups: got %s, want %s", id, len(plan.Touched()), got, want)
		}
		stored[plan.Touched()[0]] = plan.State(plan.Touched()[0])
	}
}

func TestADamagedStateIsAnErrorOrAResultButNeverAPanic(t *testing.T) {
	plan := must(grouped(t, 0))
	rows := []reading{{1, new(1.0), new(0.1), new("é")}, {2, new(1.0), new(7.0), nil}}
	must(plan.Apply(t.Context(), commitOf(messages.Insert, rows...)))
	state := plan.State(plan.Touched()[0])
	for i := range state {
		if _, err := grouped(t, 0, state[:i]); !errors.Is(err, messages.ErrCorrupt) {
			t.Errorf("a state cut at %d gave %v", i, err)
		}
		for bit := range 8 {
			damaged := slices.Clone(state)
			damaged[i] ^= 1 << bit
			restored, err := grouped(t, 0, damaged)
			if err == nil {
				_, _, err = restored.Next(t.Context())
			}
			if err != nil && !errors.Is(err, messages.ErrCorrupt) {
				t.Errorf("bit %d of byte %d gave %v", bit, i, err)
			}
		}
	}
}

func TestGroupsKeepToTheirMemoryAndGiveItBack(t *testing.T) {
	plan := must(grouped(t, 10_000))
	var rows []reading
	for id := range int64(100) {
		rows = append(rows, reading{ID: id, Level: new(float64(id)), Value: new(1.0)})
		must(plan.Apply(t.Context(), commitOf(messages.Insert, rows[id])))
		must(plan.Apply(t.Context(), commitOf(messages.Delete, rows[id])))
	}
	if _, err := plan.Apply(t.Context(), commitOf(messages.Insert, rows...)); !errors.Is(err, messages.ErrTooLarge) {
		t.Errorf("got %v, want too_large", err)
	}
}

func TestAFloatSumIsTheExactOneRounded(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var s sum
	var values []float64
	exact := new(big.Rat)
	for range 2000 {
		x, sign := math.Ldexp(random.NormFloat64(), random.IntN(2090)-1080), int64(1)
		if i := random.IntN(8); i < len(values) {
			x, sign = values[i], -1
			values = slices.Delete(values, i, i+1)
		} else {
			values = append(values, x)
		}
		s.addFloat(x, sign)
		exact.Add(exact, new(big.Rat).SetFloat64(x*float64(sign)))
		if want, _ := exact.Float64(); s.float() != want {
			t.Fatalf("the sum of %v is %v, and not %v", values, want, s.float())
		}
	}
}

func TestASumCarriesDigitsThatFillUp(t *testing.T) {
	for _, sign := range []int64{1, -1} {
		var s sum
		for range 9 {
			s.bump(0, sign*digitLimit)
		}
		if want := new(big.Int).Lsh(big.NewInt(9*sign), 61); s.integer().Cmp(want) != 0 {
			t.Errorf("got %v, want %v", s.integer(), want)
		}
	}
}
