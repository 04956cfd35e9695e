package leat_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/identity"
	"github.com/leatdb/leat/messages"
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
func (r *rig) declareTimed(afterEach func()) *leat.Stream[timed] {
	stream := need(leat.Declare[timed](r.ctx, r.db, "timed"))(r)
	for n := range 3 {
		row := timed{int64(n), tenthOfMarch.Add(time.Duration(n-1) * time.Microsecond), tenthOfMarch.AddDate(0, 0, n-1)}
		need(stream.Append(r.ctx, []timed{row}))(r)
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
			withRig(t, func(r *rig) {
				stream := r.declareTimed(func() {
					if sealed {
						r.ok(r.db.Seal(r.ctx))
					}
				})
				for _, c := range cases {
					for operator, want := range c.want {
						what := fmt.Sprint(c.column, " ", operator, " ", c.value)
						filter := leat.Where(c.column, operator, c.value)
						same(r, "a scan of "+what, numbersOf(need(gather(stream.Scan(r.ctx, filter)))(r)), want)
						replayed := newFollower(r, stream.Subscribe(r.ctx, leat.FromStart(), filter)).replay()
						same(r, "a subscription to "+what, numbersOf(rowsIn(replayed)), want)
					}
				}
				some := leat.Where("at", "in", []time.Time{tenthOfMarch.Add(-1), tenthOfMarch.Add(time.Microsecond)})
				same(r, "a list", numbersOf(need(gather(stream.Scan(r.ctx, some)))(r)), []int64{2})
			})
		})
	}
}

func TestATimeAsAKeyNeverFindsAnotherTimesRows(t *testing.T) {
	withRig(t, func(r *rig) {
		stream := r.declareTimed(func() {})
		definition := need(stream.Describe(r.ctx))(r).Definition
		for _, day := range []time.Time{
			time.Date(2024, 3, 10, 0, 0, 0, 0, hourAhead), time.Date(2024, 3, 10, 0, 30, 0, 0, hourAhead),
		} {
			same(r, "the rows of a day", numbersOf(need(stream.Get(r.ctx, day))(r)), []int64{1})
			want := need(identity.Of(definition, "2024-03-10"))(r)
			same(r, "its identity", need(identity.Of(definition, day))(r), want)
		}
		r.refused(errorOf(stream.Get(r.ctx, "2024-03-10T12:00:00Z")), leat.ErrInvalid, `"day"`, "time of day")

		finer := tenthOfMarch.Add(1)
		r.refused(errorOf(gather(stream.Scan(r.ctx, leat.Key(finer)))), leat.ErrInvalid, `"at"`, "finer")
		type tick struct {
			At time.Time `leat:"at,primary"`
		}
		table := need(leat.DeclareTable[tick](r.ctx, r.db, "ticks"))(r)
		need(table.Insert(r.ctx, []tick{{tenthOfMarch}}))(r)
		cache := need(table.Cache(r.ctx, 1))(r)
		defer cache.Close()
		_, found, err := cache.Get(r.ctx, tenthOfMarch)
		r.ok(err)
		same(r, "found", found, true)
		_, _, err = cache.Get(r.ctx, finer)
		r.refused(err, leat.ErrInvalid, `"at"`, "finer")
		_, _, err = table.Get(r.ctx, finer)
		r.refused(err, leat.ErrInvalid, `"at"`, "finer")
	})
}
