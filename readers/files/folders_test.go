package files

import (
	"path/filepath"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/leatdb/leat/messages"
)

// inFolders returns, in each folder, a file with one row in which n is 1.
func inFolders(t *testing.T, folders ...string) (in ingest) {
	t.Helper()
	content := fileOfPages(t, 0, pageOfOne([]byte{1, 0, 0, 0}))[1]
	for _, folder := range folders {
		in.files = append(in.files, filepath.FromSlash(folder+"/p=0.parquet"), content)
	}
	return in
}

func TestAFoldersValueIsInferredAsItWasTyped(t *testing.T) {
	for _, c := range []struct{ first, second, as, firstValue, secondValue string }{
		{"2024", "-5", "BIGINT", `2024`, `-5`},
		{"12", "007", "TEXT", `"12"`, `"007"`},
		{"1.10", "1.1", "TEXT", `"1.10"`, `"1.1"`},
		{"+1", "-0", "TEXT", `"+1"`, `"-0"`},
		{"1", "99999999999999999999", "TEXT", `"1"`, `"99999999999999999999"`},
		{"true", "false", "BOOLEAN", `true`, `false`},
		{"true", "1", "TEXT", `"true"`, `"1"`},
		{"2024-01-02", hiveNull, "DATE", `"2024-01-02"`, `null`},
		{"03-04-2024", "2024-02-30", "TEXT", `"03-04-2024"`, `"2024-02-30"`},
		{"a%2Fb%3D%C3%A9+c", "100%", "TEXT", `"a/b=é+c"`, `"100%"`},
		{"", "NULL", "TEXT", `""`, `"NULL"`},
	} {
		inFolders(t, "k="+c.first, "k="+c.second).
			gives(t, "n INTEGER; k "+c.as, `{"n":1,"k":`+c.firstValue+`} {"n":1,"k":`+c.secondValue+`}`)
	}
}

func TestOnlyTheFoldersNextToAFileGiveColumns(t *testing.T) {
	inFolders(t, "/home/run=7/sales/year=2024/the%20month=1").
		gives(t, "n INTEGER; year BIGINT; the month BIGINT", `{"n":1,"year":2024,"the month":1}`)
	inFolders(t, "run=7/sales", "YQ==", "=1", "N=2").gives(t, "n INTEGER", `{"n":1} {"n":1} {"n":1} {"n":1}`)
	inFolders(t, "k=1/k=2").isRefused(t, messages.ErrInvalid, `both "k" and "k"`)
}

func TestFoldersFillTheColumnsOfARelation(t *testing.T) {
	in := inFolders(t, "Sale Month=01/paid=True/note=NULL")
	in.into, in.options.Null = "n BIGINT; sale_month INTEGER!; paid BOOLEAN; note TEXT", []string{"NULL"}
	in.gives(t, in.into, `{"n":1,"sale_month":1,"paid":true,"note":null}`)

	in.into = "n BIGINT; paid DATE"
	in.isRefused(t, messages.ErrInvalid, `column "Sale Month"`, "--skip-unknown")
	in.options.SkipUnknown = true
	in.isRefused(t, messages.ErrInvalid, `row 1, column "paid"`, "True")

	stream := saved(t, "arrows", recordOf(t, `[{"n":1}]`, arrow.Field{Name: "n", Type: arrow.PrimitiveTypes.Int32}))
	ingest{files: []string{filepath.Join("k=5", "a"), stream}, options: Options{Text: []string{"k"}}}.
		gives(t, "n INTEGER; k TEXT", `{"n":1,"k":"5"} {"n":1,"k":"5"}`)
}
