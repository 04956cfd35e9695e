package leat_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
)

// answers returns what each kind of read says of "events", by the question.
func (r *rig) answers(receipts []leat.Receipt) map[string]any {
	r.Helper()
	replay := func(options ...leat.ReadOption) []leat.Commit[event] {
		return newFollower(r, whole(r.events.Subscribe(r.ctx, options...))).replay()
	}
	type system struct {
		Seq    int64  `leat:"_leat_seq"`
		Commit int64  `leat:"_leat_commit"`
		ID     []byte `leat:"_leat_id"`
	}
	all := map[string]any{
		"scan":   r.scan(),
		"filter": r.scan(leat.Where("n", ">=", 2), leat.Where("n", "<", 5)),
		"replay": replay(leat.FromStart()),
		"system": need(leat.Collect[system](need(r.db.Scan(r.ctx, "events", leat.Columns("_leat_seq", "_leat_commit", "_leat_id")))(r)))(r),
	}
	for _, key := range []string{"a", "b", "c", "absent"} {
		all["get "+key] = need(r.events.Get(r.ctx, key, 2))(r)
		all["last of "+key] = need(r.events.LastSeq(r.ctx, key))(r)
		all["scan of "+key] = r.scan(leat.Key(key))
		all["replay of "+key] = replay(leat.FromStart(), leat.Key(key))
	}
	for i, receipt := range receipts {
		all[fmt.Sprint("after ", i)] = replay(leat.After(receipt.Cursor))
		all[fmt.Sprint("since ", i)] = replay(leat.Since(receipt.Time))
		all[fmt.Sprint("from inside ", i)] = replay(leat.FromSeq(receipt.First + 1))
		all[fmt.Sprint("through inside ", i)] = r.scan(leat.Through(receipt.First + 1))
	}
	return all
}

func TestNoReaderCanTellWhereARowLives(t *testing.T) {
	commits := [][]event{
		eventsOf("a", 1, 3), eventsOf("b", 1, 3), slices.Concat(eventsOf("c", 1, bulkRows), eventsOf("a", 2, 2)),
		eventsOf("b", 2, 4), eventsOf("a", 9, 3), eventsOf("b", 1, bulkRows), eventsOf("c", 1, 3),
	}
	withLocalRig(t, func(r *rig) {
		var receipts []leat.Receipt
		for _, rows := range commits {
			receipts = append(receipts, r.ingest(rows))
		}
		same(r, "segments while all is in the tail", r.describe().Segments, 0)
		want := r.answers(receipts)
		same(r, "the rows", want["scan"].([]event), slices.Concat(commits...))
		same(r, "a duplicate identity", want["get a"].([]event), []event{{"a", 2, nil}, {"a", 2, nil}})
		r.seal()
		same(r, "segments after a seal", r.describe().Segments, 1)
		r.sameAnswers("sealed", r.answers(receipts), want)
		r.reopen()
		r.sameAnswers("reopened", r.answers(receipts), want)
	})
	t.Run("bulk, sealed and tail rows interleaved", func(t *testing.T) {
		withLocalRig(t, func(r *rig) {
			var receipts []leat.Receipt
			for i, rows := range commits {
				receipts = append(receipts, r.ingest(rows))
				if i == 0 {
					r.seal()
				}
			}
			want := r.answers(receipts)
			same(r, "the rows", want["scan"].([]event), slices.Concat(commits...))
			same(r, "the last number of a", want["last of a"].(uint64), receipts[4].Last)
			for i, commit := range want["replay"].([]leat.Commit[event]) {
				same(r, "a commit's place", []any{commit.Last, commit.Time, commit.Cursor}, []any{receipts[i].Last, receipts[i].Time, receipts[i].Cursor})
			}
			r.reopen()
			r.sameAnswers("reopened", r.answers(receipts), want)
			r.seal()
			r.sameAnswers("sealed", r.answers(receipts), want)
		}, smallCommits)
	})
}

func (r *rig) sameAnswers(when string, got, want map[string]any) {
	r.Helper()
	for question := range want {
		same(r, when+": "+question, got[question], want[question])
	}
}

func TestEveryTypeIsExactWhereverItLives(t *testing.T) {
	values := map[string][2]string{
		"BOOLEAN": {"true", "false"}, "INTEGER": {"-2147483648", "2147483647"}, "BIGINT": {"-9223372036854775808", "9007199254740993"},
		"UBIGINT": {"18446744073709551615", "1"}, "FLOAT": {"0.1", `"-Infinity"`}, "DOUBLE": {`"NaN"`, "-0"},
		"DECIMAL(38,2)": {`"-999999999999999999999999999999999999.99"`, `"0.01"`}, "DECIMAL(4,1)": {`"-999.9"`, `"0.0"`},
		"TEXT": {`"a\u0000'\"é"`, `""`}, "BLOB": {`"AAEC"`, `""`}, "BYTES(2)": {`"3q0="`, `"AAA="`},
		"UUID": {`"f23e4567-e89b-12d3-a456-426614174000"`, `"00000000-0000-0000-0000-000000000000"`},
		"DATE": {`"0001-01-01"`, `"9999-12-31"`}, "TIMESTAMP": {`"1969-12-31T23:59:59.999999Z"`, `"9999-12-31T00:00:00Z"`},
		"TIMESTAMPTZ":  {`"1969-12-31T23:59:59.999999Z"`, `"2024-01-02T03:04:05Z"`},
		"TIMESTAMP_NS": {`"1969-12-31T23:59:59.999999999Z"`, `"2024-01-02T03:04:05Z"`},
		"JSON":         {`{"a":[1,null]}`, `""`}, "INTEGER[][]": {"[[1,null],null,[]]", "[]"},
		"STRUCT(a TEXT, b DATE[])": {`{"a":"","b":[]}`, `{"a":null,"b":null}`}, "MAP(TEXT, BIGINT)": {`{"k":null,"":1}`, "{}"},
	}
	withLocalRig(t, func(r *rig) {
		for name, pair := range values {
			need(r.db.Create(r.ctx, leat.Definition{Name: name, Columns: []messages.Column{{Name: "v", Type: need(messages.ParseType(name))(r)}}}))(r)
			few := fmt.Sprintf("{\"v\":%s}\n{\"v\":null}\n{\"v\":%s}\n", pair[0], pair[1])
			many := strings.Repeat(few, bulkRows/2)
			for _, lines := range []string{few, many, few} {
				need(r.db.Ingest(r.ctx, name, each([]messages.Rows{messages.JSON([]byte(lines))})))(r)
			}
			check := func(when string) {
				var got []byte
				for batch, err := range need(r.db.Scan(r.ctx, name))(r).Batches() {
					for i := range need(batch, err)(r).Len() {
						got = append(batch.AppendJSON(got, i), '\n')
					}
				}
				same(r, name+when, string(got), few+many+few)
			}
			check(" as written")
			r.seal()
			r.reopen()
			check(" sealed")
			same(r, "the segments of "+name, need(r.db.Describe(r.ctx, name))(r).Segments, 3)
		}
	}, smallCommits)
}

// heavyEvents returns events of a MiB each.
func heavyEvents(from, count int) []event {
	note, events := strings.Repeat("x", 1<<20), eventsOf("a", from, count)
	for i := range events {
		events[i].Note = &note
	}
	return events
}

func TestAStoreSealsByItself(t *testing.T) {
	withLocalRig(t, func(r *rig) {
		var counts []int
		for round := range 4 {
			r.write(heavyEvents(21*round, 21))
			settle()
			counts = append(counts, r.describe().Segments)
		}
		same(r, "the segments after each half of a tail", counts, []int{0, 1, 1, 2})
		same(r, "a row", need(r.events.Get(r.ctx, "a", 50))(r), heavyEvents(50, 1))
	})
}

func TestAStoreMergesSmallSegmentsByItself(t *testing.T) {
	withLocalRig(t, func(r *rig) {
		var counts []int
		for round := range 4 {
			r.ingest(heavyEvents(10*round, 10))
			settle()
			counts = append(counts, r.describe().Segments)
		}
		same(r, "the segments after each ingest", counts, []int{1, 2, 3, 1})
		same(r, "the files", len(r.files()), 2)
		same(r, "a row", need(r.events.Get(r.ctx, "a", 25))(r), heavyEvents(25, 1))
	})
}

func TestASnapshotKeepsItsFilesUntilItCloses(t *testing.T) {
	withLocalRig(t, func(r *rig) {
		r.write(eventsOf("a", 1, 3))
		r.seal()
		snapshot := need(r.db.Snapshot(r.ctx))(r)
		path := need(snapshot.Files(r.ctx, "events"))(r)[0]
		r.write(eventsOf("a", 4, 3))
		r.alter(messages.Trim{Before: 4})
		r.seal()
		r.recreate()
		settle()
		same(r, "the file is kept", exists(path), true)
		same(r, "the snapshot's rows", need(leat.Collect[event](need(snapshot.Scan(r.ctx, "events"))(r)))(r), eventsOf("a", 1, 3))
		r.ok(snapshot.Close())
		same(r, "the files left, which are the catalog's", len(r.files()), 2*len(need(r.db.Files(r.ctx, "leat_catalog"))(r)))
	})
}
