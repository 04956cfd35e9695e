//go:build cgo

package conformance_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/files"
	"github.com/leatdb/leat/sim/internal/rig"
)

func TestAValueHasOneOutcomeOnEveryPath(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		r.Write(rig.EventsOf("the one row that transforms read", 1, 1))
		for _, spelled := range slices.Sorted(maps.Keys(edges)) {
			column := messages.Column{Name: "v", Type: rig.Need(messages.ParseType(spelled))(r)}
			for _, e := range edges[spelled] {
				rig.Need(r.DB.Create(r.Ctx, leat.Definition{Name: "target", Columns: []messages.Column{column}}))(r)
				trial := &edgeTrial{Rig: r, edge: e, column: column}
				trial.writeByEveryPath()
				trial.compareByEveryPath("recent")
				if r.Way == rig.Opened && trial.stored > 0 { // where rows are kept makes no difference to a client
					r.OK(r.DB.Seal(r.Ctx, "target"))
					trial.compareByEveryPath("sealed")
				}
				r.OK(r.DB.Drop(r.Ctx, "target"))
			}
		}
	})
}

// edgeTrial sends one value to the stream "target", which has one column.
type edgeTrial struct {
	*rig.Rig
	edge
	column messages.Column
	stored int // rows so far
}

func (t *edgeTrial) disagree(path string, got, want any) {
	t.Errorf("%s, %q by %s: got %v, want %v", t.column.Type, fmt.Sprint(t.values[0].value), path, got, want)
}

func (t *edgeTrial) writeByEveryPath() {
	if t.json != "" {
		t.append("JSON", messages.JSON([]byte(`{"v":`+t.json+`}`)))
		t.insert("a SQL literal", "VALUES ("+t.sql+")")
		t.insert("a long list of SQL literals", "VALUES ("+t.sql+")"+strings.Repeat(", ("+t.sql+")", 20))
		t.insert("a selected SQL literal", "SELECT "+t.sql)
		t.transform()
	}
	if t.text != "" {
		t.check("CSV", t.ingestCSV())
	}
	for _, v := range t.goValues() {
		of := fmt.Sprintf(" of a %T", v.value)
		t.append("a Row"+of, messages.Structs([]leat.Row{{"v": v.value}}))
		t.append("a struct"+of, messages.Structs([]struct{ V any }{{v.value}}))
		t.insert("a SQL parameter"+of, "VALUES (?)", v.value)
		if v.typ != "" {
			t.append("Arrow"+of, messages.Arrow(t.arrowOf(v)))
		}
	}
}

func (t *edgeTrial) goValues() []goValue {
	if t.text == "" {
		return t.values
	}
	return append(slices.Clip(t.values), goValue{value: messages.Literal(t.text)})
}

func (t *edgeTrial) append(path string, rows messages.Rows) {
	t.check(path, rig.ErrorOf(t.DB.Append(t.Ctx, "target", rows)))
}

func (t *edgeTrial) insert(path, source string, params ...any) {
	t.check(path, rig.ErrorOf(t.DB.Exec(t.Ctx, "INSERT INTO target "+source, params...)))
}

// transform takes a stall for a refusal: it is how a transform refuses a row.
func (t *edgeTrial) transform() {
	_, err := t.DB.Exec(t.Ctx, "CREATE TRANSFORM copy INTO target AS SELECT "+t.sql+" AS v FROM events")
	if err == nil {
		_, err = t.read()
		rig.Need(t.DB.Exec(t.Ctx, "DROP TRANSFORM copy"))(t)
	}
	if errors.Is(err, leat.ErrStalled) {
		err = leat.ErrInvalid.Errorf("%v", err)
	}
	t.check("a transform", err)
}

func (t *edgeTrial) ingestCSV() error {
	path := filepath.Join(t.TempDir(), "edge.csv")
	// The byte-order mark says that the file is UTF-8.
	t.OK(os.WriteFile(path, []byte("\ufeffv\n\""+strings.ReplaceAll(t.text, `"`, `""`)+"\"\n"), 0o600))
	set, err := files.Open(t.Ctx, []string{path}, nil, files.Options{Decimal: files.DecimalPoint})
	if err != nil {
		return err
	}
	defer set.Close()
	return rig.ErrorOf(t.DB.Ingest(t.Ctx, "target", set.Rows(t.Ctx, rig.Need(messages.NewSchema(t.column))(t))))
}

// arrowOf returns a value as an array of its own type, which for a time has its zone.
func (t *edgeTrial) arrowOf(v goValue) arrow.RecordBatch {
	schema := rig.Need(messages.NewSchema(messages.Column{Name: "v", Type: rig.Need(messages.ParseType(v.typ))(t)}))(t)
	rows := messages.Structs([]leat.Row{{"v": v.value}})
	record := rig.Need(messages.Encode(schema, messages.Limits{}, rows))(t).Arrow()
	at, isTime := v.value.(time.Time)
	if !isTime {
		return record
	}
	times := record.Column(0)
	zoned := &arrow.TimestampType{Unit: times.DataType().(*arrow.TimestampType).Unit, TimeZone: at.Format("-07:00")}
	times = array.MakeFromData(array.NewData(zoned, 1, times.Data().Buffers(), nil, 0, 0))
	return array.NewRecordBatch(arrow.NewSchema([]arrow.Field{{Name: "v", Type: zoned}}, nil), []arrow.Array{times}, 1)
}

// read returns the stream's values as text.
func (t *edgeTrial) read(options ...leat.ScanOption) ([]messages.Literal, error) {
	rows, err := t.DB.Scan(t.Ctx, "target", options...)
	if err != nil {
		return nil, err
	}
	return leat.Collect[messages.Literal](rows)
}

// check compares the outcome of a write, and the rows that it added, with the edge's.
func (t *edgeTrial) check(path string, err error) {
	added := rig.Need(t.read())(t)[t.stored:]
	t.stored += len(added)
	switch {
	case err == nil && slices.Equal(slices.Compact(added), []messages.Literal{messages.Literal(t.want)}):
	case errors.Is(err, leat.ErrInvalid) && len(added) == 0 && t.want == refusal:
	default:
		t.disagree(path, fmt.Sprintf("%q and the error %v", added, err), t.want)
	}
}

// compareByEveryPath checks that a value finds the rows that it wrote, unless it is a time that was rounded down.
// A filter must refuse what a write does, or else find nothing. SQL may compare values of any two types.
func (t *edgeTrial) compareByEveryPath(where string) {
	want := map[messages.Operator]int{"=": t.stored, "<": 0}
	if t.isRoundedTime() {
		want = map[messages.Operator]int{"=": 0, "<": t.stored}
	}
	for operator, count := range want {
		for _, v := range t.goValues() {
			path := fmt.Sprintf("%s with a %T on %s rows", operator, v.value, where)
			found, err := t.read(leat.Where("v", operator, v.value))
			if len(found) != count || (err != nil && (t.want != refusal || !errors.Is(err, leat.ErrInvalid))) {
				t.disagree("the filter "+path, fmt.Sprint(len(found), " rows and the error ", err), count)
			}
			if t.want != refusal {
				t.count("the parameter "+path, count, operator, "?", v.value)
			}
		}
		if t.want != refusal && t.sql != "" {
			t.count(fmt.Sprintf("%s with a literal on %s rows", operator, where), count, operator, t.sql)
		}
	}
}

func (t *edgeTrial) isRoundedTime() bool {
	given, isTime := t.values[0].value.(time.Time)
	stored, err := time.Parse(time.RFC3339Nano, t.want)
	if t.column.Type.Kind == messages.KindDate {
		stored, err = time.ParseInLocation(time.DateOnly, t.want, given.Location())
	}
	return isTime && err == nil && stored.Before(given)
}

// count compares in SQL. There a number or a list has a type of its own, so it is cast to a column that is less
// precise or has other elements.
func (t *edgeTrial) count(path string, want int, operator messages.Operator, operand string, params ...any) {
	if t.column.Type.Kind == messages.KindFloat || (t.column.Type.Kind == messages.KindList && params == nil) {
		operand = fmt.Sprintf("CAST(%s AS %s)", operand, t.column.Type)
	}
	query := fmt.Sprintf("SELECT count(*) FROM target WHERE v %s %s", operator, operand)
	got, err := leat.Select[int](t.Ctx, t.DB, query, params...)
	if err != nil || got[0] != want {
		t.disagree(path, fmt.Sprint(got, " and the error ", err), want)
	}
}
