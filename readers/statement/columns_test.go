package statement_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/statement"
)

func TestConstraintsAndDefaultsComeInAnyOrder(t *testing.T) {
	parsed, err := statement.Parse(`CREATE TABLE t (
		a INT CHECK (a IN (1, 2)) DEFAULT (1) CONSTRAINT k PRIMARY KEY,
		CONSTRAINT pair UNIQUE (a, b),
		b TEXT DEFAULT 'x, NOT NULL' UNIQUE CONSTRAINT n NOT NULL,
		c INT DEFAULT NULL CONSTRAINT positive CHECK (c > 0 OR c IS NULL))`)
	if err != nil {
		t.Fatal(err)
	}
	integer, _ := messages.ParseType("INT")
	text, _ := messages.ParseType("TEXT")
	want := statement.Define{Request: &messages.Create{Definition: messages.Definition{
		Name: "t", Kind: messages.Table, PrimaryKey: []string{"a"},
		Columns: []messages.Column{
			{Name: "a", Type: integer, Default: "(1)"},
			{Name: "b", Type: text, Default: "'x, NOT NULL'", NotNull: true},
			{Name: "c", Type: integer, Default: "NULL"},
		},
		Constraints: []messages.Constraint{
			{Check: "a IN (1, 2)"},
			{Name: "pair", Unique: []string{"a", "b"}},
			{Unique: []string{"b"}},
			{Name: "positive", Check: "c > 0 OR c IS NULL"},
		},
	}}}
	if !reflect.DeepEqual(parsed, want) {
		t.Errorf("got %+v", parsed.(statement.Define).Request)
	}
}

func TestConstraintsAndDefaultsAreAltered(t *testing.T) {
	unique, check := messages.Constraint{Unique: []string{"a"}}, messages.Constraint{Name: "c", Check: "a > 0"}
	for text, want := range map[string]messages.Alteration{
		"ADD UNIQUE (a)":                 messages.AddConstraint{Constraint: unique},
		"ADD CONSTRAINT c CHECK (a > 0)": messages.AddConstraint{Constraint: check},
		"DROP CONSTRAINT IF EXISTS c":    messages.DropConstraint{Name: "c", IfExists: true},
		"ALTER COLUMN a SET DEFAULT -1":  messages.SetDefault{Column: "a", Default: "-1"},
		"ALTER a DROP DEFAULT":           messages.SetDefault{Column: "a"},
	} {
		parsed, err := statement.Parse("ALTER TABLE t " + text)
		if alter, _ := parsed.(statement.Alter); !reflect.DeepEqual(alter.Change, want) {
			t.Errorf("%s: got %+v, %v", text, parsed, err)
		}
	}
}

func TestWhatIsNotSupportedIsRefusedByName(t *testing.T) {
	for text, name := range map[string]string{
		"CREATE TABLE t (a INT NOT NULL REFERENCES u (a))":                  "FOREIGN KEY",
		"CREATE TABLE t (a INT, CONSTRAINT f FOREIGN KEY (a) REFERENCES u)": "FOREIGN KEY",
		"ALTER TABLE t ADD FOREIGN KEY (a) REFERENCES u":                    "FOREIGN KEY",
		"CREATE TABLE t (a TEXT COLLATE NOCASE)":                            "COLLATE",
		"CREATE TABLE t (a INT, b INT GENERATED ALWAYS AS (a + 1))":         "GENERATED",
		"CREATE TABLE t (a INT, b AS (a + 1))":                              "GENERATED",
		"CREATE TABLE t (a INT DEFAULT nextval('s'))":                       "sequence",
		"CREATE TABLE t (a SERIAL)":                                         "sequence",
		"CREATE TABLE t (a INT, UNIQUE (a) DEFERRABLE)":                     "DEFERRABLE",
		"CREATE TABLE t (a INT UNIQUE NULLS NOT DISTINCT)":                  "NULLS NOT DISTINCT",
		"CREATE OR REPLACE TEMP TABLE t (a INT)":                            "TEMP",
		"CREATE SEQUENCE s":                                                 "SEQUENCE",
		"DROP SCHEMA s":                                                     "SCHEMA",
		"CREATE UNIQUE INDEX i ON t (a) WHERE a > 0":                        "partial index",
		"CREATE UNIQUE INDEX i ON t (lower(a))":                             "expression",
		"CREATE INDEX i ON t ((a + 1))":                                     "expression",
		"ALTER TABLE t ADD COLUMN c INT UNIQUE":                             "UNIQUE",
		"ALTER TABLE t ADD PRIMARY KEY (a)":                                 "PRIMARY KEY",
	} {
		_, err := statement.Parse(text)
		if !errors.Is(err, messages.ErrUnsupported) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v, want it to name %s", text, err, name)
		}
	}
}
