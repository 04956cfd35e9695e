package pyiceberg_test

import (
	"archive/zip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	_ "github.com/leatdb/leat/journal/archive/s3"
	"github.com/leatdb/leat/journal/archive/s3/s3test"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// eachBucket runs a test with the URL of an empty archive in a folder, and then on S3.
func eachBucket(t *testing.T, test func(t *testing.T, url string)) {
	python(t)
	t.Run("file", func(t *testing.T) {
		nothing := httptest.NewServer(http.NotFoundHandler())
		defer nothing.Close()
		s3test.Point(t, nothing.URL)
		test(t, "file://"+filepath.ToSlash(t.TempDir()))
	})
	t.Run("s3", func(t *testing.T) { test(t, s3test.Location(t)) })
}

// columns has every type whose segments can be listed as they are.
const columns = `id BIGINT NOT NULL, yes BOOLEAN, small INTEGER, big BIGINT, huge HUGEINT, single FLOAT, double DOUBLE,
	d9 DECIMAL(9,2), d18 DECIMAL(18,3), d38 DECIMAL(38,10), words TEXT, blob BLOB, fixed BYTES(3), uuid UUID, day DATE,
	ts TIMESTAMP, tz TIMESTAMPTZ, clock TIME, span INTERVAL, doc JSON, list INTEGER[], lists TEXT[][],
	point STRUCT(x FLOAT, "a b" STRUCT(doc JSON, span INTERVAL)), tags MAP(TEXT, DECIMAL(5,1)), gone TEXT`

// values is for those columns, by names that the test leaves alone.
const values = `"yes": true, "small": -7, "big": -9223372036854775808, "single": 0.1, "double": "NaN",
	"huge": 170141183460469231731687303715884105727, "d9": "-1234567.89", "d18": "1.005",
	"d38": "-1234567890123456789012345678.0123456789", "blob": "AP8=", "fixed": "AAEC", "day": "1969-12-31",
	"uuid": "123e4567-e89b-12d3-a456-426614174000", "ts": "2024-01-02T03:04:05.000006Z", "clock": "23:59:59.999999",
	"tz": "1901-01-02T03:04:05Z", "span": "1 year -3 days 04:05:06.5", "doc": {"a": [1, null, "é"]},
	"list": [1, null, 3], "lists": [["a"], [], null], "tags": {"k": "1.5", "none": null},
	"point": {"x": 1.5, "a b": {"doc": [true], "span": "2 days"}}`

// relations are named for what sets them apart. Those with a primary key have changes of each kind.
var relations = []struct{ kind, name, more, keys, values string }{
	{kind: "STREAM", name: "plain"},
	{"STREAM", "nanos", ", ns TIMESTAMP_NS", "IDENTITY (id)", `, "ns": "2024-01-02T03:04:05.000000007Z"`},
	{"STREAM", "unsigned", ", u UBIGINT, us UBIGINT[]", "KEY (id)", `, "u": 18446744073709551615, "us": [0, null]`},
	{kind: "TABLE", name: "keyed", more: ", PRIMARY KEY (id)"},
	{kind: "TABLE", name: "keyless"},
}

type scenario struct {
	reader
	lastID int
}

// exec runs statements on each relation, whose kind and name take the places of $kind and $name.
func (s *scenario) exec(sql string) {
	s.Helper()
	for _, r := range relations {
		rig.Need(s.DB.Exec(s.Ctx, strings.NewReplacer("$kind", r.kind, "$name", r.name).Replace(sql)))(s)
	}
}

// add writes a row that has every value, and one that is all NULL, and changes the tables' earlier rows.
func (s *scenario) add(more string, bulk bool) {
	s.Helper()
	s.lastID += 2
	for _, r := range relations {
		rows := messages.JSON(fmt.Appendf(nil, `[{"id": %d, %s%s%s}, {"id": %d}]`,
			s.lastID-1, values, r.values, more, s.lastID))
		if bulk {
			rig.Need(s.DB.Ingest(s.Ctx, r.name, rig.Each([]messages.Rows{rows})))(s)
		} else {
			rig.Need(s.DB.Append(s.Ctx, r.name, rows))(s)
		}
		if r.kind == "TABLE" {
			rig.Need(s.DB.Exec(s.Ctx, "UPDATE "+r.name+" SET big = ? WHERE id % 4 = 1", s.lastID))(s)
			rig.Need(s.DB.Exec(s.Ctx, "DELETE FROM "+r.name+" WHERE id = ?", s.lastID-4))(s)
		}
	}
}

func (s *scenario) describe(name string) leat.Relation {
	return rig.Need(s.DB.Describe(s.Ctx, name))(s)
}

func TestPyicebergGetsLeatsOwnRows(t *testing.T) {
	eachBucket(t, func(t *testing.T, url string) {
		s := &scenario{reader: newReader(t, t.TempDir(), url)}
		for _, r := range relations {
			create := fmt.Sprintf("CREATE %s %s (%s%s) %s", r.kind, r.name, columns, r.more, r.keys)
			rig.Need(s.DB.Exec(s.Ctx, create))(s)
		}
		s.check("its creation")
		s.add(`, "words": "a", "gone": "soon"`, false)
		s.check("an append")
		s.Seal()
		s.add(`, "words": ""`, false)
		s.check("a seal")

		location := s.describe("plain").Iceberg
		s.exec("ALTER $kind $name RENAME words TO said; ALTER $kind $name RENAME gone TO words")
		s.exec(`ALTER $kind $name ALTER small TYPE BIGINT; ALTER $kind $name ALTER single TYPE DOUBLE;
			ALTER $kind $name ALTER d9 TYPE DECIMAL(20,2); ALTER $kind $name ALTER list TYPE BIGINT[];
			ALTER $kind $name ALTER point TYPE STRUCT(w TEXT[], x DOUBLE, "a b" STRUCT(doc JSON, span INTERVAL))`)
		s.add(`, "said": "later"`, false)
		rig.Need(s.DB.Exec(s.Ctx, "ALTER STREAM plain RENAME TO other"))(s)
		rig.Same(s, "the location after a rename", s.describe("other").Iceberg, location)
		s.check("renames and widenings")
		rig.Need(s.DB.Exec(s.Ctx, "ALTER STREAM other RENAME TO plain"))(s)
		s.checkPruning()

		s.exec("ALTER $kind $name DROP words; ALTER $kind $name ADD words BIGINT")
		s.add(`, "words": 5`, true)
		s.check("a dropped column and a bulk commit")
		s.add("", false)
		s.Seal()
		s.add("", false)
		s.Seal()
		s.check("a merge")
		s.exec("ALTER $kind $name ADD level TEXT NOT NULL DEFAULT 'info'")
		s.add(`, "level": "warn"`, false)
		s.check("a column added with a default")
		s.exec("ALTER $kind $name ALTER big TYPE HUGEINT; ALTER $kind $name ALTER d18 TYPE DECIMAL(20,5)")
		s.add("", false)
		s.add("", false)
		s.Seal()
		s.check("widenings that Iceberg lacks")

		s.exec("ERASE FROM $name WHERE id IN (1, 7, 18)")
		s.check("an erasure")
		s.add("", false)
		s.add("", false)
		s.add("", false)
		s.Seal()
		untrimmed := s.scan(s.synced("plain"), request{})
		for _, r := range relations {
			rig.Need(s.DB.Alter(s.Ctx, r.name, messages.Trim{Before: s.describe(r.name).Last - 3}))(s)
		}
		s.check("a trim")
		earlier := s.scan(s.describe("plain"), request{Snapshot: untrimmed.snapshot})
		rig.Same(s, "the snapshot before the trim", earlier, untrimmed)
	})
}

// checkPruning filters "plain", which has two rows in a segment and four in a copy. Every other row is all NULL.
func (s *scenario) checkPruning() {
	s.Helper()
	plain := s.synced("plain")
	all := s.scan(plain, request{}).rows
	third := strings.Trim(string(all[2]["_leat_ts"]), `"Z`) + "+00:00"
	for filter, want := range map[string][2]int{
		"_leat_seq = 2": {1, 1}, "_leat_seq > 6": {0, 0}, "_leat_ts < '" + third + "'": {2, 1},
		"small = -7": {3, 2}, "id > 4": {2, 1}, "said = 'later'": {1, 1}, "day < '1970-01-01'": {3, 2},
	} {
		got := s.scan(plain, request{Filter: filter})
		rig.Same(s, "the rows and files where "+filter, [2]int{len(got.rows), got.files}, want)
	}
}

func (s *scenario) synced(name string) leat.Relation {
	s.Helper()
	s.OK(s.DB.SyncArchive(s.Ctx))
	return s.describe(name)
}

func TestPyicebergReadsAStoreOfTheFirstFormat(t *testing.T) {
	eachBucket(t, func(t *testing.T, url string) {
		dir := t.TempDir()
		fixture := rig.Need(zip.OpenReader("../../journal/testdata/store-v1.zip"))(t)
		defer fixture.Close()
		if err := os.CopyFS(dir, fixture); err != nil {
			t.Fatal(err)
		}
		r := newReader(t, dir, url)
		r.check("its first shipment")
		r.Seal()
		r.check("a seal")
	})
}
