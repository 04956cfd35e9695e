package files

import (
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat/messages"
)

// column returns a file, and the rows that it should give, whose column v has the values between bars.
func column(delimiter, values, want string) (ingest, string) {
	start := "\nr" + delimiter + `"`
	return csvOf("k" + delimiter + "v" + start + strings.ReplaceAll(values, "|", `"`+start) + `"`),
		`{"k":"r","v":` + strings.ReplaceAll(want, "|", `} {"k":"r","v":`) + "}"
}

func TestUsualSpellingsGiveTheirValues(t *testing.T) {
	for _, c := range []struct{ delimiter, values, kind, want string }{
		{",", "1,234|1,234,567|7", "BIGINT", "1234|1234567|7"},
		{",", "1,234|−0.5", "DOUBLE", "1234|-0.5"},
		{",", "1.234|2.345", "DOUBLE", "1.234|2.345"},
		{"\t", "1.234|2,5", "DOUBLE", "1234|2.5"},
		{";", "1,234|1.234,5|1\u00a0234,5|0,001", "DOUBLE", "1.234|1234.5|1234.5|0.001"},
		{";", "1'234.5|1.234", "DOUBLE", "1234.5|1.234"},
		{";", "12.345.678.901.234.567,89", "DECIMAL(38,2)", `"12345678901234567.89"`},
		{"\t", "1.200|4.500.000", "BIGINT", "1200|4500000"},
		{",", "192.168.100.200", "TEXT", `"192.168.100.200"`},
		{",", "555 123 456", "TEXT", `"555 123 456"`},
		{",", "1,5|2.5", "TEXT", `"1,5"|"2.5"`},
		{",", "1,2,3|01,5", "TEXT", `"1,2,3"|"01,5"`},
		{",", "2001/01/01 00:47|2001/1/2", "TIMESTAMP", `"2001-01-01T00:47:00Z"|"2001-01-02T00:00:00Z"`},
		{",", "Jan 1 2000|February 3, 2000|4-Sept-2000|5 MAY 2000", "DATE",
			`"2000-01-01"|"2000-02-03"|"2000-09-04"|"2000-05-05"`},
		{",", "03.04.2024", "DATE", `"2024-04-03"`},
		{",", "03/04/2024|31/12/2024", "DATE", `"2024-04-03"|"2024-12-31"`},
		{",", "3/4/2024 12:05 AM|12/31/2024 1:02:03 pm", "TIMESTAMP", `"2024-03-04T00:05:00Z"|"2024-12-31T13:02:03Z"`},
		{",", "Tue, 02 Jan 2024 03:04:05 GMT|2024-01-02 03:04:05 +0100", "TIMESTAMPTZ",
			`"2024-01-02T03:04:05Z"|"2024-01-02T02:04:05Z"`},
		{",", "02/Jan/2024:03:04:05 -0700|2024-01-02 03:04:05.5 +0100 CET|Tue Jan 2 03:04:05 2024 +0200", "TIMESTAMPTZ",
			`"2024-01-02T10:04:05Z"|"2024-01-02T02:04:05.5Z"|"2024-01-02T01:04:05Z"`},
		{",", "2024-01-02 03:04:05,678|Tue Jan  2 03:04:05 2024", "TIMESTAMP",
			`"2024-01-02T03:04:05.678Z"|"2024-01-02T03:04:05Z"`},
		{",", "Tue Jan  2 03:04:05 CST 2024", "TEXT", `"Tue Jan  2 03:04:05 CST 2024"`},
		{",", "31/12/2024|12/31/2024", "TEXT", `"31/12/2024"|"12/31/2024"`},
		{",", "30.02.2024|1.2.3|10-11-1234|2024.1.5", "TEXT", `"30.02.2024"|"1.2.3"|"10-11-1234"|"2024.1.5"`},
	} {
		in, rows := column(c.delimiter, c.values, c.want)
		in.givesBothWays(t, "k TEXT; v "+c.kind, rows)
	}
}

func TestAValueWithTwoReadingsNamesItsFlag(t *testing.T) {
	for _, c := range []struct {
		delimiter, value, flag string
		options                Options
		kind, want             string
	}{
		{",", "03/04/2024", "--dates", Options{Dates: DayFirst}, "DATE", `"2024-04-03"`},
		{",", "03/04/2024", "--dates", Options{Dates: MonthFirst}, "DATE", `"2024-03-04"`},
		{",", "1,234", "--decimal", Options{Decimal: DecimalPoint}, "BIGINT", "1234"},
		{",", "1,234", "--decimal", Options{Decimal: DecimalComma}, "DOUBLE", "1.234"},
		{"\t", "1.234", "--decimal", Options{Decimal: DecimalPoint}, "DOUBLE", "1.234"},
		{";", "1.234", "--decimal", Options{Decimal: DecimalComma}, "BIGINT", "1234"},
	} {
		in, rows := column(c.delimiter, c.value, c.want)
		schema := "k TEXT; v " + c.kind
		in.isRefused(t, messages.ErrInvalid, `a.csv, line 2, column "v"`, c.value, c.flag)
		in.to(schema).isRefused(t, messages.ErrInvalid, `a.csv, line 2, column "v"`, c.value, c.flag)
		in.with(c.options).givesBothWays(t, schema, rows)
	}
	jsonOf(`{"d":"03/04/2024"}`).isRefused(t, messages.ErrInvalid, `line 1, column "d"`, "--dates")
}

func TestOtherColumnsSettleAConvention(t *testing.T) {
	csvOf("n;x;d;e\n1.200;1;03/04/2024;\n2;0,5;;13/01/2024\n").givesBothWays(t, "n BIGINT; x DOUBLE; d DATE; e DATE",
		`{"n":1200,"x":1,"d":"2024-04-03","e":null} {"n":2,"x":0.5,"d":null,"e":"2024-01-13"}`)
	csvOf("n\tx\n1.200\t1.234,5\n").givesBothWays(t, "n BIGINT; x DOUBLE", `{"n":1200,"x":1234.5}`)
	csvOf("x,ids\n0.5,\"1,10\"\n").givesBothWays(t, "x DOUBLE; ids TEXT", `{"x":0.5,"ids":"1,10"}`)
	csvOf("x,ids\n1.234,\"1,2\"\n").isRefused(t, messages.ErrInvalid, `column "x"`, "--decimal")
	csvOf("n;note\n1.200;1,5\n2;none\n").isRefused(t, messages.ErrInvalid, `column "n"`, "--decimal")
}

func TestTheLastRowCanSettleTheFirst(t *testing.T) {
	for _, in := range []ingest{
		csvOf("d\n" + strings.Repeat("03/04/2024\n", 40_000) + "04/13/2024\n"),
		jsonOf(strings.Repeat(`{"d":"03/04/2024"}`, 2) + `{"d":"04/13/2024"}`),
	} {
		if got, err := in.to("d DATE").run(t); err != nil || !strings.HasPrefix(got.rows, `{"d":"2024-03-04"}`) {
			t.Errorf("got %.40s, %v", got.rows, err)
		}
	}
}

func TestAShortYearNeedsItsOrderGiven(t *testing.T) {
	in, rows := column(",", "1/31/24|2/3/69", `"2024-01-31"|"1969-02-03"`)
	in.to("k TEXT; v DATE").isRefused(t, messages.ErrInvalid, "line 2", "--dates")
	in.with(Options{Dates: MonthFirst}).givesBothWays(t, "k TEXT; v DATE", rows)
}

func TestAColumnThatContradictsItselfOrAFlagIsRefused(t *testing.T) {
	in, _ := column(",", "03/04/2024|12/31/2024", "")
	in.to("k TEXT; v DATE").with(Options{Dates: DayFirst}).isRefused(t, messages.ErrInvalid, "line 3", "--dates")
	in, _ = column(";", "1,5|2.5", "")
	in.to("k TEXT; v DOUBLE").isRefused(t, messages.ErrInvalid, "line 3", "both decimal")
	in.to("k TEXT; v BIGINT").isRefused(t, messages.ErrInvalid, "line 2", `"1,5"`)
}

func TestDigitsInGroupsAreNumbersOnlyIfTheirColumnShowsIt(t *testing.T) {
	for _, options := range []Options{{}, {Decimal: DecimalComma}} {
		for _, code := range []string{"172.116.254.101", "601 234 567", "110 001"} {
			csvOf("v;x\n"+code+";0,5\n").with(options).gives(t, "v TEXT; x DOUBLE", `{"v":"`+code+`","x":0.5}`)
		}
		csvOf("v;x\n1.234.567;0,5\n12;1\n").with(options).
			gives(t, "v BIGINT; x DOUBLE", `{"v":1234567,"x":0.5} {"v":12,"x":1}`)
	}
}

func TestNumbersAreTimesInTheUnitThatIsGiven(t *testing.T) {
	for _, c := range []struct {
		unit              time.Duration
		value, kind, want string
	}{
		{time.Second, "1700000000", "TIMESTAMPTZ", "2023-11-14T22:13:20Z"},
		{time.Second, "-1.25", "TIMESTAMPTZ", "1969-12-31T23:59:58.75Z"},
		{time.Second, "1.123456789", "TIMESTAMP_NS", "1970-01-01T00:00:01.123456789Z"},
		{time.Millisecond, `"1700000000123"`, "TIMESTAMPTZ", "2023-11-14T22:13:20.123Z"},
		{time.Microsecond, "1700000000123456", "TIMESTAMPTZ", "2023-11-14T22:13:20.123456Z"},
		{time.Nanosecond, "1700000000123456789", "TIMESTAMP_NS", "2023-11-14T22:13:20.123456789Z"},
	} {
		for _, in := range []ingest{csvOf("Seen\n" + c.value), jsonOf(`{"Seen":` + c.value + "}")} {
			in.with(Options{Epoch: map[string]time.Duration{"seen": c.unit}}).
				givesBothWays(t, "Seen "+c.kind, `{"Seen":"`+c.want+`"}`)
		}
	}
	seconds := Options{Epoch: map[string]time.Duration{"at": time.Second}}
	for _, in := range []ingest{csvOf("at\n1700000000123"), jsonOf(`{"at":1700000000123}`), csvOf("at\nsoon")} {
		in.with(seconds).isRefusedBothWays(t, "at TIMESTAMPTZ", `column "at"`)
	}
	csvOf("n\n1").with(seconds).isRefusedBothWays(t, "n BIGINT; at BIGINT", `--epoch names "at"`)
	csvOf("at\n1").to("at TIMESTAMP").isRefused(t, messages.ErrInvalid, "line 2", "--epoch")
}
