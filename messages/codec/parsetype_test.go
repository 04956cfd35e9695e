package codec

import (
	"strings"
	"testing"

	"github.com/leatdb/leat/messages/fault"
)

var typeSpellings = map[string]string{
	"bool": "BOOLEAN", "tinyint": "INTEGER", "USMALLINT": "INTEGER", "uinteger": "BIGINT", "int8": "BIGINT",
	"uint64": "UBIGINT", "int128": "HUGEINT", "real": "FLOAT", "float(25)": "DOUBLE", "double  precision": "DOUBLE",
	"numeric": "DECIMAL(18,3)", "decimal(5)": "DECIMAL(5,0)", " Decimal ( 38 , 38 ) ": "DECIMAL(38,38)",
	"varchar(10)": "TEXT", "character varying(3)": "TEXT", "bytea": "BLOB", "bytes(16)": "BYTES(16)",
	"datetime": "TIMESTAMP", "timestamp_ms": "TIMESTAMP", "timestamp(9)": "TIMESTAMP_NS",
	"timestamp with time zone": "TIMESTAMPTZ", "timestamp without time zone": "TIMESTAMP",
	"time without time zone": "TIME", "interval day to second[]": "INTERVAL[]", "datetime(3)": "TIMESTAMP",
	"national character varying(3)": "TEXT", "nchar(2)": "TEXT",
	"int[][]": "INTEGER[][]", "json array": "JSON[]", "map(string, uuid[])": "MAP(TEXT, UUID[])",
	`row(a date, "b ""c"", d" text)[]`: `STRUCT("a" DATE, "b ""c"", d" TEXT)[]`,
}

func TestParseTypeReadsAliases(t *testing.T) {
	for text, want := range typeSpellings {
		if got, err := ParseType(text); err != nil || got.String() != want {
			t.Errorf("ParseType(%q) = %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestParseTypeRefuses(t *testing.T) {
	for text, says := range map[string]string{
		"": "name of a type", "serial": "no type", "int int": "its end", "int(3)": "parameters", "bytes": "one size",
		"bytes(0)": "size from 1", "decimal(39,0)": "precision", "decimal(2,3)": "scale", "decimal(a)": "a number",
		"int[3]": "fixed size", "struct()": "name of a field", "struct(a int, A int)": "two fields",
		`struct("a int)`: "closing quote", "map(int)": "1 fields", "timestamp_ns with time zone": "its end",
		"time with time zone": "type TIMETZ", "uhugeint": "type UHUGEINT", "enum('a')": "type ENUM",
		"time(3)": "parameters", "interval day to": "its end",
	} {
		_, err := ParseType(text)
		wantError(t, err, fault.ErrInvalid, says)
	}
}

func TestParseTypeBoundsNesting(t *testing.T) {
	must(ParseType("int" + strings.Repeat("[]", MaxNesting)))
	for _, text := range []string{
		"int" + strings.Repeat("[]", MaxNesting+1),
		"int" + strings.Repeat("[]", 100_000),
		strings.Repeat("struct(a ", 100_000),
	} {
		_, err := ParseType(text)
		wantError(t, err, fault.ErrTooLarge, "nests deeper")
	}
}
