//go:build cgo

package readers_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/leatdb/leat"
)

const (
	offsetText   = "2024-03-10T23:30:00.123456789-05:00"
	offsetObject = `{"timestamp":"` + offsetText + `"}`
)

// openWithJSONTimes has two rows with one object. The first has its clock's time in v, and the second its instant.
func openWithJSONTimes(t *testing.T, kind string) *leat.DB {
	t.Helper()
	db := open(t, "CREATE STREAM s (id INT, v "+kind+" NOT NULL, j JSON) KEY (v)")
	for i, text := range []string{"2024-03-10 23:30:00.123456789", offsetText} {
		exec(t, db, "INSERT INTO s VALUES (?, '"+text+"'::"+kind+", ?)", i+1, json.RawMessage(offsetObject))
	}
	return db
}

func TestATimeInJSONKeepsItsOffset(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"TIMESTAMP", "TIMESTAMP_NS"} {
		t.Run(kind, func(t *testing.T) {
			db := openWithJSONTimes(t, kind)
			spell := strings.NewReplacer("#", kind, "@", offsetObject).Replace
			for _, time := range []string{
				`from_json(j, '{"timestamp":"#"}').timestamp`,
				`from_json_strict(j, '"STRUCT(timestamp #)"').timestamp`,
				`json_transform(json_array(j), '[{"timestamp":"#","other":"NULL"}]')[1].timestamp`,
				`json_transform_strict(j::TEXT, json_object('timestamp', '#')).timestamp`,
				`(j.from_json('{"timestamp":"#"}')).timestamp`,
				`from_json(structure := '{"timestamp":"#"}', json := j).timestamp`,
				`(j::STRUCT(timestamp #)).timestamp`,
				`('@'::JSON::STRUCT(timestamp #)).timestamp`,
				`(j::TEXT::STRUCT(timestamp #)).timestamp`,
				`TRY_CAST(j AS MAP(TEXT, #))['timestamp']`,
				`(json_extract(j, '$.*')::#[])[1]`,
				`(json_array(j.timestamp)::#[1])[1]`,
				`({a: j.timestamp}::STRUCT(a #)).a`,
				`coalesce(j.other, j.timestamp)::#`,
				`(SELECT j.timestamp)::#`,
				`to_json(j ->> 'timestamp')::#`,
			} {
				expectIDs(t, db, "v = "+spell(time), "2")
			}
			expectIDs(t, db, "v = from_json(j, ?).timestamp", "2", spell(`{"timestamp":"#"}`))
			expectIDs(t, db, spell("v = (?::STRUCT(timestamp #, n SMALLINT)).timestamp"), "2",
				json.RawMessage(`{"n":1,"timestamp":"`+offsetText+`"}`))
			expectIDs(t, db, spell("v = coalesce(?, NULL)::#"), "2", json.RawMessage(`"`+offsetText+`"`))
			expect(t, db, spell("SELECT unnest([j.timestamp])::# = v AS same FROM s ORDER BY id"), "same: false; true")
			expect(t, db, spell("SELECT id FROM s WHERE (SELECT any_value(j) FROM s).timestamp::# = v"), "id: 2")
			expect(t, db, spell("SELECT COLUMNS(*)::# = '"+offsetText+"'::# FROM (SELECT j.timestamp AS at FROM s)"),
				"at: true; true")
		})
	}
}

func TestReadingTimesFromJSONKeepsNamesTypesAndFailures(t *testing.T) {
	t.Parallel()
	db := openWithJSONTimes(t, "TIMESTAMP")
	expect(t, db, `SELECT from_json('"2024-03-10 01:00+01"', '"DATETIME"')`,
		`from_json('"2024-03-10 01:00+01"', '"DATETIME"'): 2024-03-10T00:00:00Z`)
	expect(t, db, `SELECT typeof(from_json('{}', '{"a":["TIMESTAMP_MS"],"b":"TIMESTAMPTZ"}')) AS t`,
		"t: STRUCT(a TIMESTAMP_MS[], b TIMESTAMP WITH TIME ZONE)")
	expect(t, db, `SELECT ('["1960-01-01 01:00:00.9+01"]'::JSON::TIMESTAMP_S[])[1] AS t`, "t: 1960-01-01T00:00:00Z")
	expect(t, db, "SELECT j.timestamp::DATETIME(9) AS t FROM s WHERE id = 1", "t: 2024-03-11T04:30:00.123456789Z")
	expect(t, db, `SELECT from_json('["x"]', '["TIMESTAMP"]')[1] AS a, TRY_CAST('["x"]'::JSON AS TIMESTAMP[])[1] AS b`,
		"a b: NULL NULL")
	refused(t, db, `SELECT from_json_strict('["soon"]', '["TIMESTAMP"]')`, leat.ErrInvalid, "soon")
	refused(t, db, "SELECT from_json(j, j) FROM s", leat.ErrInvalid, "constant")
	expect(t, db, `SELECT '"INT"' AS shape, from_json('1', shape) AS n`, `shape n: "INT" 1`)
	refused(t, db, `SELECT '"TIMESTAMP"' AS shape, from_json(j.timestamp, shape) FROM s`, leat.ErrInvalid,
		"write the structure in the call")
	refused(t, db, "SELECT cast_to_type(j.timestamp, v) FROM s", leat.ErrInvalid, "write the cast with its type")
	expect(t, db, "SELECT id FROM s WHERE v = cast_to_type(j ->> 'timestamp', v)", "id: 2")
}

func TestAViewOfTimesInJSONKeepsTheirOffsets(t *testing.T) {
	t.Parallel()
	db := openWithJSONTimes(t, "TIMESTAMP")
	exec(t, db, `CREATE MATERIALIZED VIEW times AS
		SELECT from_json(j, '{"timestamp":"TIMESTAMP"}').timestamp AS t, count(*) AS n FROM s GROUP BY 1`)
	exec(t, db, "INSERT INTO s SELECT * FROM s WHERE id = 1")
	expect(t, db, "FROM times", "t n: 2024-03-11T04:30:00.123456Z 3")
}
