package pyiceberg_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// reader is a store, and a Python process that reads its archive.
type reader struct {
	*rig.Rig
	requests io.Writer
	replies  *bufio.Reader
}

// request is what testdata/scan.py takes.
type request struct {
	Location, Filter, Output string
	Snapshot                 int64 // or 0 for the current one
}

// result is what pyiceberg has read, converted exactly to a relation's types.
type result struct {
	rows     []row
	files    int
	snapshot int64
}

func python(t *testing.T) string {
	path := os.Getenv("LEAT_TEST_PYTHON")
	if path == "" {
		t.Skip("it needs pyiceberg: run `make test-archive`")
	}
	return path
}

// newReader opens the store in a directory, and gives it an archive.
func newReader(t *testing.T, dir, url string) reader {
	command := exec.Command(python(t), "testdata/scan.py")
	command.Stderr = t.Output()
	requests, replies := rig.Need(command.StdinPipe())(t), rig.Need(command.StdoutPipe())(t)
	r := reader{&rig.Rig{T: t, Ctx: t.Context()}, requests, bufio.NewReader(replies)}
	r.OK(command.Start())
	t.Cleanup(func() {
		r.OK(requests.Close())
		r.OK(command.Wait())
	})
	r.DB = rig.Need(leat.Open(r.Ctx, dir, leat.WithArchive(leat.Archive{URL: url})))(t)
	t.Cleanup(func() { r.OK(r.DB.Close()) })
	return r
}

// row has the JSON of each column.
type row map[string]json.RawMessage

func (r row) String() string {
	encoded, _ := json.Marshal(r) // it was decoded from JSON
	return string(encoded)
}

func (r reader) rowsOf(batch *messages.Batch) (rows []row) {
	for i := range batch.Len() {
		var decoded row
		r.OK(json.Unmarshal(batch.AppendJSON(nil, i), &decoded))
		rows = append(rows, decoded)
	}
	return rows
}

func (r reader) query(sql string) (rows []row) {
	r.Helper()
	for batch, err := range rig.Need(r.DB.Query(r.Ctx, sql))(r).Batches() {
		r.OK(err)
		rows = append(rows, r.rowsOf(batch)...)
	}
	return rows
}

// columnsOf returns those that a relation's Iceberg table should have, with Leat's types.
func columnsOf(relation leat.Relation) []messages.Column {
	columns := slices.Clone(relation.Columns)
	old := messages.Type{Kind: messages.KindStruct}
	for i, c := range columns {
		columns[i].Default = ""
		old.Fields = append(old.Fields, messages.Field{Name: c.Name, Type: c.Type})
	}
	add := func(name string, t messages.Type) { columns = append(columns, messages.Column{Name: name, Type: t}) }
	number := messages.Type{Kind: messages.KindBigInt}
	if relation.Kind == messages.Table {
		add("_leat_op", messages.Type{Kind: messages.KindText})
		add("_leat_old", old)
	}
	if relation.Kind == messages.Table && len(relation.PrimaryKey) == 0 {
		add("_leat_ended", number)
	}
	if len(relation.Identity) > 0 {
		add("_leat_id", messages.Type{Kind: messages.KindBytes, Size: 16})
	}
	add("_leat_seq", number)
	add("_leat_commit", number)
	add("_leat_ts", messages.Type{Kind: messages.KindTimestampTZ})
	return columns
}

func (r reader) scan(relation leat.Relation, q request) (got result) {
	r.Helper()
	q.Location, q.Output = relation.Iceberg, filepath.Join(r.TempDir(), "rows.arrow")
	r.OK(json.NewEncoder(r.requests).Encode(q))
	rig.Need(fmt.Fscanln(r.replies, &got.files, &got.snapshot))(r)
	file := rig.Need(os.Open(q.Output))(r)
	defer file.Close()
	records := rig.Need(ipc.NewReader(file))(r)
	schema := rig.Need(messages.NewSchema(columnsOf(relation)...))(r)
	rig.Same(r, "the number of columns", records.Schema().NumFields(), schema.Len())
	for records.Next() {
		batch := rig.Need(messages.Encode(schema, messages.Limits{}, messages.Arrow(records.RecordBatch())))(r)
		got.rows = append(got.rows, r.rowsOf(batch)...)
	}
	r.OK(records.Err())
	return got
}

// check compares each relation's Iceberg table with the store.
func (r reader) check(after string) {
	r.Helper()
	r.OK(r.DB.SyncArchive(r.Ctx))
	for _, relation := range rig.Need(r.DB.Relations(r.Ctx))(r) {
		if relation.Derived != nil {
			rig.Same(r, "a view's location", relation.Iceberg, "")
			continue
		}
		what := fmt.Sprintf("%s after %s", relation.Name, after)
		rows := r.scan(relation, request{}).rows
		r.checkStamps(what, relation, rows)
		isStalled := func(d messages.Derived) bool { return d.Into == relation.Name && d.Stalled != "" }
		switch {
		case slices.ContainsFunc(relation.Dependents, isStalled): // SQL refuses to read it
		case relation.Kind == messages.Stream:
			r.checkRows(what, relation, rows)
		case relation.Kind == messages.Table:
			r.checkChanges(what, relation, rows)
		}
	}
}

func (r reader) checkStamps(what string, relation leat.Relation, rows []row) {
	r.Helper()
	var got, want []string
	for _, row := range rows {
		var at time.Time
		op := "insert"
		r.OK(json.Unmarshal(row["_leat_ts"], &at))
		if row["_leat_op"] != nil {
			r.OK(json.Unmarshal(row["_leat_op"], &op))
		}
		got = append(got, fmt.Sprint(string(row["_leat_seq"]), " ", op, " ", at.UnixMicro()))
	}
	for commit, err := range r.DB.Subscribe(r.Ctx, relation.Name, leat.FromStart()) {
		r.OK(err)
		if commit.Marker == messages.CaughtUp {
			break
		}
		for i := 0; commit.Rows != nil && i < commit.Rows.Len(); i++ {
			want = append(want, fmt.Sprint(commit.Seq(i), " ", commit.Op(i), " ", commit.Time.UnixMicro()))
		}
	}
	if relation.Kind == messages.AttributeTable { // its table has the observations, and a subscriber gets their effects
		rig.Same(r, "the number of observations of "+what, uint64(len(got)), relation.Last+1-relation.First)
		return
	}
	rig.Same(r, "the changes of "+what, got, want)
}

func (r reader) checkRows(what string, relation leat.Relation, rows []row) {
	r.Helper()
	system := "_leat_seq, _leat_commit, _leat_ts"
	if len(relation.Identity) > 0 {
		system += ", _leat_id"
	}
	want := r.query(fmt.Sprintf("SELECT *, %s FROM %q ORDER BY _leat_seq", system, relation.Name))
	rig.Same(r, "the number of rows of "+what, len(rows), len(want))
	for i := range min(len(rows), len(want)) {
		rig.Same(r, "a row of "+what, rows[i].String(), want[i].String())
	}
}

// checkChanges undoes them, from a table's current rows back. Each must find the row that it made.
func (r reader) checkChanges(what string, relation leat.Relation, changes []row) {
	r.Helper()
	counts := map[string]int{}
	for _, current := range r.query(fmt.Sprintf("SELECT * FROM %q", relation.Name)) {
		counts[current.String()]++
	}
	for _, change := range slices.Backward(changes) {
		made, old := row{}, row{}
		for _, c := range relation.Columns {
			made[c.Name] = change[c.Name]
		}
		if string(change["_leat_op"]) == `"delete"` {
			counts[made.String()]++
			continue
		}
		counts[made.String()]--
		if counts[made.String()] < 0 {
			r.Fatalf("%s never had the row of %s, but had %q", what, change, slices.Sorted(maps.Keys(counts)))
		}
		if string(change["_leat_op"]) == `"update"` {
			r.OK(json.Unmarshal(change["_leat_old"], &old))
			counts[old.String()]++
		}
	}
	maps.DeleteFunc(counts, func(_ string, n int) bool { return n == 0 })
	if relation.First == 1 {
		rig.Same(r, "the rows before all changes of "+what, counts, map[string]int{})
	}
}
