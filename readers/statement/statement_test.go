package statement

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat/messages"
)

var scripts = map[string][]string{
	"":                                  nil,
	" ;; -- nothing\n":                  nil,
	"a; b ;c":                           {"a", "b", "c"},
	"\ufeffa;\u00a0b":                   {"a", "b"},
	"a ';''' b; c":                      {"a ';''' b", "c"},
	`a '\'; b`:                          {`a '\'`, "b"},
	`a E'\';'; b`:                       {`a E'\';'`, "b"},
	`date'\'; b`:                        {`date'\'`, "b"},
	`a ";""" ; b`:                       {`a ";"""`, "b"},
	"a $$;$$; b $x$ $$; $x$":            {"a $$;$$", "b $x$ $$; $x$"},
	"a $1; b $name; c$d$; e":            {"a $1", "b $name", "c$d$", "e"},
	"a /* ; /* ; */ ; */ b; /* c */":    {"a /* ; /* ; */ ; */ b"},
	"-- first;\na -- b;\r\n c; -- last": {"a -- b;\r\n c"},
}

func TestSplitEndsStatementsOnlyAtBareSemicolons(t *testing.T) {
	for script, want := range scripts {
		if got, err := Split(script); err != nil || !slices.Equal(got, want) {
			t.Errorf("Split(%q) = %q, %v; want %q", script, got, err, want)
		}
	}
}

func TestSplitRefusesBrokenText(t *testing.T) {
	for script, want := range map[string]string{
		"a;\n é 'b":   "string that starts at line 2, column 4",
		`a e'\'`:      "string",
		"a $x$ b $y$": "string",
		`a "b`:        "quoted name",
		"a /* /* */":  "comment",
		"a \xff":      "UTF-8",
		"a \x00":      "NUL",
	} {
		if _, err := Split(script); !errors.Is(err, messages.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("Split(%q) gave %v; want invalid, with %q", script, err, want)
		}
	}
}

func TestTextOverTheLimitIsTooLarge(t *testing.T) {
	text := "SELECT 1" + strings.Repeat(" ", messages.MaxSQLBytes-8)
	if _, err := Parse(text); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if _, err := Parse(text + " "); !errors.Is(err, messages.ErrTooLarge) {
		t.Errorf("Parse gave %v", err)
	}
	if _, err := Split(text + " "); !errors.Is(err, messages.ErrTooLarge) {
		t.Errorf("Split gave %v", err)
	}
}

func TestTextIsCompleteOnlyAfterABareSemicolon(t *testing.T) {
	for text, want := range map[string]bool{
		"": false, "a": false, "a;": true, "a; -- b": true, "a; b": false,
		"a ';": false, "a; /* b": false, "a -- ;": false, "a $$;": false, "a ';'": false,
	} {
		if got := Complete(text); got != want {
			t.Errorf("Complete(%q) = %v", text, got)
		}
	}
}

var statements = map[string]Statement{
	" select 1 ; -- done": query(1, 9),
	"(FROM r)":            query(0, 8),
	"EXPLAIN FROM r":      Explain{query(8, 14)},

	"ALTER STREAM s ADD key TEXT": alterS(messages.AddColumn{
		Column: messages.Column{Name: "key", Type: messages.Type{Kind: messages.KindText}},
	}),
	"ALTER STREAM s DROP COLUMN IF EXISTS key": alterS(messages.DropColumn{Name: "key", IfExists: true}),
	"ALTER STREAM s TRIM BEFORE 7 FORCE":       alterS(messages.Trim{Before: 7, Force: true}),
	"ALTER STREAM s TRIM BEFORE 1000":          alterS(messages.Trim{Before: 1000}),

	"ALTER STREAM s SET RETENTION INTERVAL 7 DAYS":           alterS(messages.Retain{For: 168 * time.Hour}),
	"alter stream s set retention interval '1' week":         alterS(messages.Retain{For: 168 * time.Hour}),
	"ALTER STREAM s SET RETENTION INTERVAL '1 day 12 hours'": alterS(messages.Retain{For: 36 * time.Hour}),
	"ALTER STREAM s SET RETENTION '90 minutes'":              alterS(messages.Retain{For: 90 * time.Minute}),
	"ALTER STREAM s SET RETENTION NONE":                      alterS(messages.Retain{}),

	"ALTER TRANSFORM t RESUME":                Alter{messages.Transform, "t", messages.Resume{}, false},
	"ALTER MATERIALIZED VIEW v TRIM BEFORE 2": Alter{messages.View, "v", messages.Trim{Before: 2}, false},

	"insert into r values (1)":          Insert{Relation: "r", Query: query(14, 24)},
	"INSERT INTO r (SELECT 1)":          Insert{Relation: "r", Query: query(14, 24)},
	"INSERT INTO r (values) VALUES (1)": Insert{Relation: "r", Columns: []string{"values"}, Query: query(23, 33)},
	"INSERT INTO r BY NAME FROM s":      Insert{Relation: "r", ByName: true, Query: query(22, 28)},
	`INSERT OR IGNORE INTO "a""b" (x, "y") FROM s`: Insert{
		Relation: `a"b`, Columns: []string{"x", "y"}, OrIgnore: true, Query: query(38, 44),
	},
	"INSERT INTO r SELECT s.returning, $returning FROM s": Insert{Relation: "r", Query: query(14, 51)},

	"DROP STREAM Logs":                drop(messages.Stream, "Logs"),
	"drop stream if":                  drop(messages.Stream, "if"),
	"DROP ATTRIBUTE TABLE t RESTRICT": drop(messages.Table, "t"),
	"DROP MATERIALIZED VIEW v":        drop(messages.View, "v"),
	"DROP SUBSCRIPTION s":             drop(messages.Subscription, "s"),
	`drop table if exists "é" cascade`: Define{&messages.Drop{
		Relation: messages.Target{Name: "é"}, Kind: messages.Table, IfExists: true, Cascade: true,
	}},

	"CREATE MATERIALIZED VIEW v AS FROM r; -- all": Define{&messages.CreateView{Name: "v", SQL: "FROM r"}},
	"CREATE OR REPLACE VIEW v (a) AS FROM r": Define{&messages.CreateView{
		Name: "v", SQL: "FROM r", OrReplace: true, Plain: true, Columns: []string{"a"},
	}},
	"CREATE TRANSFORM IF NOT EXISTS t INTO s AS SELECT a FROM r": Define{&messages.CreateTransform{
		Name: "t", Into: "s", SQL: "SELECT a FROM r", IfAbsent: true,
	}},
	"CREATE INDEX i ON r (a, b)": Define{&messages.CreateIndex{
		Name: "i", Relation: messages.Target{Name: "r"}, Columns: []string{"a", "b"},
	}},

	"UPDATE t SET a = 1., b = 2. WHERE c": Revise{
		Table: "t", Alias: "t", Where: "c", Set: []Assignment{{"a", "1.", false}, {"b", "2.", false}},
	},
	"UPDATE t SET a = f(1, 2), b = a IS DISTINCT FROM 1 /* , */ FROM s": Revise{
		Table: "t", Alias: "t", From: "s",
		Set: []Assignment{{"a", "f(1, 2)", false}, {"b", "a IS DISTINCT FROM 1", false}},
	},
	"DELETE FROM t": Revise{Table: "t", Alias: "t"},
	"DELETE FROM t u USING a, b WHERE u.order = $limit": Revise{
		Table: "t", Alias: "u", From: "a, b", Where: "u.order = $limit",
	},

	`CREATE STREAM IF NOT EXISTS "a.b" (key TEXT NOT NULL, n DECIMAL(12, /* cents */ 2) NULL,
		t TIMESTAMP WITH TIME ZONE,)
		IDENTITY (key, t) KEY (key)`: Define{&messages.Create{IfAbsent: true, Definition: messages.Definition{
		Name: "a.b", Kind: messages.Stream, Key: []string{"key"}, Identity: []string{"key", "t"},
		Columns: []messages.Column{
			{Name: "key", Type: messages.Type{Kind: messages.KindText}, NotNull: true},
			{Name: "n", Type: messages.Type{Kind: messages.KindDecimal, Precision: 12, Scale: 2}},
			{Name: "t", Type: messages.Type{Kind: messages.KindTimestampTZ}},
		},
	}}},
}

func query(start, end int) Query { return Query{Range{start, end}} }

func alterS(change messages.Alteration) Statement { return Alter{messages.Stream, "s", change, false} }

func drop(kind messages.RelationKind, name string) Statement {
	return Define{&messages.Drop{Relation: messages.Target{Name: name}, Kind: kind}}
}

func TestParseReadsEachKindOfStatement(t *testing.T) {
	for text, want := range statements {
		if got, err := Parse(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("Parse(%q) = %+v, %v; want %+v", text, got, err, want)
		}
	}
}

var refusals = map[string]string{
	"-- nothing":         "invalid: the SQL text has no statement",
	"SELECT 1; SELECT 2": "invalid: a second statement starts at line 1, column 11",
	"SELEKT 1":           `invalid: expected a query, EXPLAIN`,
	"ſelect 1":           `invalid: expected a query, EXPLAIN`,
	"COPY r TO 'x'":      "invalid: COPY is not allowed: SQL cannot read or write files",
	"set threads = 1":    "invalid: SET is not allowed",
	"INSTALL x":          "invalid: INSTALL is not allowed",
	"ROLLBACK TO a":      "unsupported: ROLLBACK with TO",
	"CREATE THING m()": "invalid: expected STREAM, TABLE, ATTRIBUTE TABLE, VIEW, MATERIALIZED VIEW, TRANSFORM, INDEX " +
		"or SUBSCRIPTION at line 1, column 8",
	"EXPLAIN COPY r": "invalid: expected a query",

	"CREATE TABLE t (a INT PRIMARY KEY, PRIMARY KEY (a))": "invalid: a table has one primary key",
	"CREATE ATTRIBUTE TABLE t (a INT) AXIS (a, b)":        `invalid: expected ")"`,
	"CREATE INDEX ON t (a)":                               "invalid: expected the name of the index",
	"CREATE MATERIALIZED VIEW v AS STREAM SELECT 1":       "invalid: expected a query",
	"ALTER TABLE t RESUME":                                "invalid: expected ADD COLUMN",
	"ALTER TRANSFORM t TRIM BEFORE 1":                     "invalid: expected RESUME at",
	"ALTER MATERIALIZED VIEW v DROP a":                    "invalid: expected RESUME, TRIM BEFORE or",
	"UPDATE t SET a = WHERE b":                            "invalid: expected a value",
	"UPDATE t SET a = 1), (2":                             "invalid: expected the end",
	"DELETE FROM t USING s UNION FROM t":                  "invalid: expected the end",
	"DELETE FROM t WHERE":                                 "invalid: expected a condition",

	"EXPLAIN ANALYZE SELECT 1": "unsupported: EXPLAIN ANALYZE",

	"ALTER STREAM s RENAME a":                        `invalid: expected "TO"`,
	"ALTER STREAM s ALTER COLUMN a SET NOT NULL":     "unsupported: SET NOT NULL",
	"ALTER STREAM s ADD IDENTITY (a)":                "invalid: a stream's identity is fixed",
	"ALTER STREAM s DROP KEY":                        "invalid: a stream's key is fixed",
	"ALTER STREAM s TRIM BEFORE -1":                  "invalid: expected a sequence number",
	"ALTER STREAM s SET RETENTION INTERVAL 1 MONTH":  "invalid: a retention is NONE, or",
	"ALTER STREAM s SET RETENTION INTERVAL 0 DAYS":   "invalid: a retention is NONE, or",
	"ALTER STREAM s SET RETENTION INTERVAL 1.5 DAYS": "invalid: a retention is NONE, or",
	"ALTER STREAM s SET RETENTION '999999 days'":     "invalid: a retention is at most",

	"INSERT INTO r":                           "invalid: expected VALUES or a query, but the statement ends",
	"INSERT INTO other.r VALUES (1)":          "unsupported: a store has no schemas",
	"CREATE STREAM s ()":                      "invalid: expected the name of a column",
	"CREATE STREAM s (a)":                     `invalid: expected the type of column "a"`,
	"CREATE STREAM s (a INT":                  `invalid: expected "," or ")"`,
	"CREATE STREAM s (a WIDGET)":              `invalid: column "a"`,
	"CREATE STREAM s (a INT PRIMARY KEY)":     "invalid: a stream has no primary key",
	"CREATE STREAM s (a INT, KEY (a))":        "invalid: KEY goes after",
	"CREATE STREAM s (a INT) KEY (a) KEY (a)": "invalid: expected the end of the statement",
	"DROP STREAM a, b":                        "unsupported: a DROP of several relations",
}

func TestParseSaysWhyItRefuses(t *testing.T) {
	for text, want := range refusals {
		if _, err := Parse(text); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("Parse(%q) gave %v; want %s", text, err, want)
		}
	}
}

func FuzzSplit(f *testing.F) {
	for script := range scripts {
		f.Add(script)
	}
	f.Fuzz(func(t *testing.T, script string) {
		parts, err := Split(script)
		if err != nil {
			return
		}
		joined := strings.Join(parts, ";") + ";"
		if again, err := Split(joined); err != nil || !slices.Equal(again, parts) || !Complete(joined) {
			t.Errorf("%q splits into %q, and those joined into %q, %v", script, parts, again, err)
		}
	})
}

func FuzzParse(f *testing.F) {
	for text := range statements {
		f.Add(text)
	}
	for text := range refusals {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := Parse(text)
		if _, coded := errors.AsType[*messages.Error](err); coded == (parsed != nil) {
			t.Errorf("Parse(%q) = %v, %v; want a statement or a coded error", text, parsed, err)
		}
	})
}
