package conformance_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// collectAnswers returns what each kind of read says of "events", by the question.
func collectAnswers(r *rig.Rig, receipts []leat.Receipt) map[string]any {
	r.Helper()
	replay := func(options ...leat.ReadOption) []leat.Commit[rig.Event] {
		return rig.NewFollower(r, rig.WholeCommits(r.Events.Subscribe(r.Ctx, options...))).Replay()
	}
	type system struct {
		Seq    int64  `leat:"_leat_seq"`
		Commit int64  `leat:"_leat_commit"`
		ID     []byte `leat:"_leat_id"`
	}
	all := map[string]any{
		"scan":   r.Scan(),
		"filter": r.Scan(leat.Where("n", ">=", 2), leat.Where("n", "<", 5)),
		"replay": replay(leat.FromStart()),
	}
	systemRows := rig.Need(r.DB.Scan(r.Ctx, "events", leat.Columns("_leat_seq", "_leat_commit", "_leat_id")))(r)
	all["system"] = rig.Need(leat.Collect[system](systemRows))(r)
	for _, key := range []string{"a", "b", "c", "absent"} {
		all["get "+key] = rig.Need(r.Events.Get(r.Ctx, key, 2))(r)
		all["last of "+key] = rig.Need(r.Events.LastSeq(r.Ctx, key))(r)
		all["scan of "+key] = r.Scan(leat.Key(key))
		all["replay of "+key] = replay(leat.FromStart(), leat.Key(key))
	}
	for i, receipt := range receipts {
		all[fmt.Sprint("after ", i)] = replay(leat.After(receipt.Cursor))
		all[fmt.Sprint("since ", i)] = replay(leat.Since(receipt.Time))
		all[fmt.Sprint("from inside ", i)] = replay(leat.FromSeq(receipt.First + 1))
		all[fmt.Sprint("through inside ", i)] = r.Scan(leat.Through(receipt.First + 1))
	}
	return all
}

func TestNoReaderCanTellWhereARowLives(t *testing.T) {
	commits := [][]rig.Event{
		rig.EventsOf("a", 1, 3), rig.EventsOf("b", 1, 3),
		slices.Concat(rig.EventsOf("c", 1, rig.BulkRows), rig.EventsOf("a", 2, 2)),
		rig.EventsOf("b", 2, 4), rig.EventsOf("a", 9, 3), rig.EventsOf("b", 1, rig.BulkRows), rig.EventsOf("c", 1, 3),
	}
	rig.Local(t, func(r *rig.Rig) {
		var receipts []leat.Receipt
		for _, rows := range commits {
			receipts = append(receipts, r.Ingest(rows))
		}
		rig.Same(r, "segments while all is in the tail", r.Describe().Segments, 0)
		want := collectAnswers(r, receipts)
		rig.Same(r, "the rows", want["scan"].([]rig.Event), slices.Concat(commits...))
		twice := []rig.Event{{Account: "a", N: 2}, {Account: "a", N: 2}}
		rig.Same(r, "a duplicate identity", want["get a"].([]rig.Event), twice)
		r.Seal()
		rig.Same(r, "segments after a seal", r.Describe().Segments, 1)
		sameAnswers(r, "sealed", collectAnswers(r, receipts), want)
		r.Reopen()
		sameAnswers(r, "reopened", collectAnswers(r, receipts), want)
	})
	t.Run("bulk, sealed and tail rows interleaved", func(t *testing.T) {
		rig.Local(t, func(r *rig.Rig) {
			var receipts []leat.Receipt
			for i, rows := range commits {
				receipts = append(receipts, r.Ingest(rows))
				if i == 0 {
					r.Seal()
				}
			}
			want := collectAnswers(r, receipts)
			rig.Same(r, "the rows", want["scan"].([]rig.Event), slices.Concat(commits...))
			rig.Same(r, "the last number of a", want["last of a"].(uint64), receipts[4].Last)
			for i, commit := range want["replay"].([]leat.Commit[rig.Event]) {
				place := []any{receipts[i].Last, receipts[i].Time, receipts[i].Cursor}
				rig.Same(r, "a commit's place", []any{commit.Last, commit.Time, commit.Cursor}, place)
			}
			r.Reopen()
			sameAnswers(r, "reopened", collectAnswers(r, receipts), want)
			r.Seal()
			sameAnswers(r, "sealed", collectAnswers(r, receipts), want)
		}, rig.SmallCommits)
	})
}

func sameAnswers(r *rig.Rig, when string, got, want map[string]any) {
	r.Helper()
	for question := range want {
		rig.Same(r, when+": "+question, got[question], want[question])
	}
}

func TestEveryTypeIsExactWhereverItLives(t *testing.T) {
	values := map[string][2]string{
		"BOOLEAN":       {"true", "false"},
		"INTEGER":       {"-2147483648", "2147483647"},
		"BIGINT":        {"-9223372036854775808", "9007199254740993"},
		"UBIGINT":       {"18446744073709551615", "1"},
		"FLOAT":         {"0.1", `"-Infinity"`},
		"DOUBLE":        {`"NaN"`, "-0"},
		"DECIMAL(38,2)": {`"-999999999999999999999999999999999999.99"`, `"0.01"`},
		"DECIMAL(4,1)":  {`"-999.9"`, `"0.0"`},
		"TEXT":          {`"a\u0000'\"é"`, `""`},
		"BLOB":          {`"AAEC"`, `""`},
		"BYTES(2)":      {`"3q0="`, `"AAA="`},
		"UUID":          {`"f23e4567-e89b-12d3-a456-426614174000"`, `"00000000-0000-0000-0000-000000000000"`},
		"DATE":          {`"0001-01-01"`, `"9999-12-31"`},
		"TIMESTAMP":     {`"1969-12-31T23:59:59.999999Z"`, `"9999-12-31T00:00:00Z"`},
		"TIMESTAMPTZ":   {`"1969-12-31T23:59:59.999999Z"`, `"2024-01-02T03:04:05Z"`},
		"TIMESTAMP_NS":  {`"1969-12-31T23:59:59.999999999Z"`, `"2024-01-02T03:04:05Z"`},
		"TIME":          {`"24:00:00"`, `"00:00:00.000001"`},
		"INTERVAL":      {`"-1 month 1 day -00:00:00.000001"`, `"00:00:00"`},
		"HUGEINT":       {"-170141183460469231731687303715884105728", "170141183460469231731687303715884105727"},
		"JSON":          {`{"a":[1,null]}`, `""`},

		"INTEGER[][]":              {"[[1,null],null,[]]", "[]"},
		"STRUCT(a TEXT, b DATE[])": {`{"a":"","b":[]}`, `{"a":null,"b":null}`},
		"MAP(TEXT, BIGINT)":        {`{"k":null,"":1}`, "{}"},
	}
	rig.Local(t, func(r *rig.Rig) {
		for name, pair := range values {
			column := messages.Column{Name: "v", Type: rig.Need(messages.ParseType(name))(r)}
			rig.Need(r.DB.Create(r.Ctx, leat.Definition{Name: name, Columns: []messages.Column{column}}))(r)
			few := fmt.Sprintf("{\"v\":%s}\n{\"v\":null}\n{\"v\":%s}\n", pair[0], pair[1])
			many := strings.Repeat(few, rig.BulkRows/2)
			for _, lines := range []string{few, many, few} {
				rig.Need(r.DB.Ingest(r.Ctx, name, rig.Each([]messages.Rows{messages.JSON([]byte(lines))})))(r)
			}
			check := func(when string) {
				var got []byte
				for batch, err := range rig.Need(r.DB.Scan(r.Ctx, name))(r).Batches() {
					for i := range rig.Need(batch, err)(r).Len() {
						got = append(batch.AppendJSON(got, i), '\n')
					}
				}
				rig.Same(r, name+when, string(got), few+many+few)
			}
			check(" as written")
			r.Seal()
			r.Reopen()
			check(" sealed")
			rig.Same(r, "the segments of "+name, rig.Need(r.DB.Describe(r.Ctx, name))(r).Segments, 3)
		}
	}, rig.SmallCommits)
}

// heavyEvents returns events of a MiB each.
func heavyEvents(from, count int) []rig.Event {
	note, events := strings.Repeat("x", 1<<20), rig.EventsOf("a", from, count)
	for i := range events {
		events[i].Note = &note
	}
	return events
}

func TestAStoreSealsByItself(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		var counts []int
		for round := range 4 {
			r.Write(heavyEvents(21*round, 21))
			rig.Settle()
			counts = append(counts, r.Describe().Segments)
		}
		rig.Same(r, "the segments after each half of a tail", counts, []int{0, 1, 1, 2})
		rig.Same(r, "a row", rig.Need(r.Events.Get(r.Ctx, "a", 50))(r), heavyEvents(50, 1))
	})
}

func TestAStoreMergesSmallSegmentsByItself(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		var counts []int
		for round := range 4 {
			r.Ingest(heavyEvents(10*round, 10))
			rig.Settle()
			counts = append(counts, r.Describe().Segments)
		}
		rig.Same(r, "the segments after each ingest", counts, []int{1, 2, 3, 1})
		rig.Same(r, "the files", len(r.Files()), 2)
		rig.Same(r, "a row", rig.Need(r.Events.Get(r.Ctx, "a", 25))(r), heavyEvents(25, 1))
	})
}

func TestASnapshotKeepsItsFilesUntilItCloses(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		r.Write(rig.EventsOf("a", 1, 3))
		r.Seal()
		snapshot := rig.Need(r.DB.Snapshot(r.Ctx))(r)
		path := rig.Need(snapshot.Files(r.Ctx, "events"))(r)[0]
		r.Write(rig.EventsOf("a", 4, 3))
		r.Alter(messages.Trim{Before: 4})
		r.Seal()
		r.Recreate()
		rig.Settle()
		rig.Same(r, "the file is kept", rig.Exists(path), true)
		rows := rig.Need(snapshot.Scan(r.Ctx, "events"))(r)
		rig.Same(r, "the snapshot's rows", rig.Need(leat.Collect[rig.Event](rows))(r), rig.EventsOf("a", 1, 3))
		r.OK(snapshot.Close())
		left := r.Files()
		catalogs := rig.Need(r.DB.Files(r.Ctx, "leat_catalog"))(r)
		rig.Same(r, "the files left, which are the catalog's and their indexes", len(left), 2*len(catalogs))
	})
}
