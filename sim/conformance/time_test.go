package conformance_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/identity"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

type timed struct {
	N   int64
	At  time.Time `leat:"at,key"`
	Day time.Time `leat:"day,identity,type=DATE"`
}

var (
	tenthOfMarch = time.Date(2024, 3, 10, 0, 0, 0, 0, time.UTC)
	hourAhead    = time.FixedZone("", 3600)
)

// declareTimed makes the rows 0, 1 and 2, which are a microsecond and a day apart. Row 1 is of the tenth of March.
func declareTimed(r *rig.Rig, afterEach func()) *leat.Stream[timed] {
	stream := rig.Need(leat.Declare[timed](r.Ctx, r.DB, "timed"))(r)
	for n := range 3 {
		row := timed{int64(n), tenthOfMarch.Add(time.Duration(n-1) * time.Microsecond), tenthOfMarch.AddDate(0, 0, n-1)}
		rig.Need(stream.Append(r.Ctx, []timed{row}))(r)
		afterEach()
	}
	return stream
}

func numbersOf(rows []timed) (numbers []int64) {
	for _, row := range rows {
		numbers = append(numbers, row.N)
	}
	return numbers
}

func TestAFilterComparesATimeExactly(t *testing.T) {
	exactly := map[messages.Operator][]int64{
		"=": {1}, "in": {1}, "!=": {0, 2}, "<": {0}, "<=": {0, 1}, ">": {2}, ">=": {1, 2},
	}
	justAfter := map[messages.Operator][]int64{
		"=": nil, "in": nil, "!=": {0, 1, 2}, "<": {0, 1}, "<=": {0, 1}, ">": {2}, ">=": {2},
	}
	cases := []struct {
		column string
		value  any
		want   map[messages.Operator][]int64
	}{
		{"at", tenthOfMarch.In(hourAhead), exactly},
		{"at", tenthOfMarch.Add(1), justAfter},
		{"at", messages.Literal("2024-03-10T00:00:00.0000005Z"), justAfter},
		{"at", "2024-03-10T00:00:00.000000000001Z", justAfter},
		{"day", time.Date(2024, 3, 10, 0, 0, 0, 0, hourAhead), exactly},
		{"day", messages.Literal("2024-03-10T00:00:00+01:00"), exactly},
		{"day", time.Date(2024, 3, 10, 0, 30, 0, 0, hourAhead), justAfter},
		{"day", messages.Literal("2024-03-10T23:30:00-05:00"), justAfter},
	}
	for name, sealed := range map[string]bool{"recent": false, "sealed": true} {
		t.Run(name, func(t *testing.T) {
			rig.EachWay(t, func(r *rig.Rig) {
				stream := declareTimed(r, func() {
					if sealed {
						r.OK(r.DB.Seal(r.Ctx))
					}
				})
				for _, c := range cases {
					for operator, want := range c.want {
						what := fmt.Sprint(c.column, " ", operator, " ", c.value)
						filter := leat.Where(c.column, operator, c.value)
						scanned := rig.Need(rig.Gather(stream.Scan(r.Ctx, filter)))(r)
						rig.Same(r, "a scan of "+what, numbersOf(scanned), want)
						replayed := rig.NewFollower(r, stream.Subscribe(r.Ctx, leat.FromStart(), filter)).Replay()
						rig.Same(r, "a subscription to "+what, numbersOf(rig.RowsIn(replayed)), want)
					}
				}
				some := leat.Where("at", "in", []time.Time{tenthOfMarch.Add(-1), tenthOfMarch.Add(time.Microsecond)})
				rig.Same(r, "a list", numbersOf(rig.Need(rig.Gather(stream.Scan(r.Ctx, some)))(r)), []int64{2})
			})
		})
	}
}

func TestATimeAsAKeyNeverFindsAnotherTimesRows(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		stream := declareTimed(r, func() {})
		definition := rig.Need(stream.Describe(r.Ctx))(r).Definition
		for _, day := range []time.Time{
			time.Date(2024, 3, 10, 0, 0, 0, 0, hourAhead), time.Date(2024, 3, 10, 0, 30, 0, 0, hourAhead),
		} {
			rig.Same(r, "the rows of a day", numbersOf(rig.Need(stream.Get(r.Ctx, day))(r)), []int64{1})
			want := rig.Need(identity.Of(definition, "2024-03-10"))(r)
			rig.Same(r, "its identity", rig.Need(identity.Of(definition, day))(r), want)
		}
		r.Refused(rig.ErrorOf(stream.Get(r.Ctx, "2024-03-10T12:00:00Z")), leat.ErrInvalid, `"day"`, "time of day")

		finer := tenthOfMarch.Add(1)
		r.Refused(rig.ErrorOf(rig.Gather(stream.Scan(r.Ctx, leat.Key(finer)))), leat.ErrInvalid, `"at"`, "finer")
		type tick struct {
			At time.Time `leat:"at,primary"`
		}
		table := rig.Need(leat.DeclareTable[tick](r.Ctx, r.DB, "ticks"))(r)
		rig.Need(table.Insert(r.Ctx, []tick{{tenthOfMarch}}))(r)
		cache := rig.Need(table.Cache(r.Ctx, 1))(r)
		defer cache.Close()
		_, found, err := cache.Get(r.Ctx, tenthOfMarch)
		r.OK(err)
		rig.Same(r, "found", found, true)
		_, _, err = cache.Get(r.Ctx, finer)
		r.Refused(err, leat.ErrInvalid, `"at"`, "finer")
		_, _, err = table.Get(r.Ctx, finer)
		r.Refused(err, leat.ErrInvalid, `"at"`, "finer")
	})
}
