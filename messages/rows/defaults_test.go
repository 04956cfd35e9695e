package rows

import (
	"database/sql"
	"testing"
	"time"

	"github.com/leatdb/leat/messages/fault"
	"github.com/leatdb/leat/messages/schema"
)

type defaulted struct {
	Pointer *int64          `leat:"pointer,notnull,default=1"`
	Null    sql.Null[int64] `leat:"null,default=2"`
	List    []int64         `leat:"list,default='[3]'"`
	Flag    bool            `leat:"flag,default=true"`
	At      time.Time       `leat:"at,default=current_date"`
}

func defaultedSchema() *schema.Schema {
	return must(schema.New(must(schema.DefinitionOf[defaulted]("t")).Columns...))
}

func TestANilFieldAsksForItsDefaultAndAZeroOneOnlyIfThatIsGenerated(t *testing.T) {
	zeros := defaulted{Pointer: new(int64), Null: sql.Null[int64]{Valid: true}, List: []int64{}, At: time.Unix(0, 0)}
	filler := Filler{Now: time.Unix(100_000, 0), Limits: Limits{Row: 100, Commit: 1000}}
	bothWays(Structs([]*defaulted{{}, &zeros}), func(given Rows) {
		wantJSON(t, must(filler.Fill(encode(t, defaultedSchema(), given))),
			`{"pointer":1,"null":2,"list":[3],"flag":false,"at":"1970-01-02T00:00:00Z"}`,
			`{"pointer":0,"null":0,"list":[],"flag":false,"at":"1970-01-01T00:00:00Z"}`)
	})
}

func TestANotNullColumnTakesNullOnlyWhileItAwaitsItsDefault(t *testing.T) {
	s := defaultedSchema()
	partial := encode(t, s, JSON([]byte(`{} {}`)))
	if _, err := NewPartialBatch(s, partial.Bytes(), AbsentBitmap(partial)); err != nil {
		t.Error(err)
	}
	_, err := NewPartialBatch(s, partial.Bytes(), AbsentBitmap(partial.Slice(0, 1)))
	wantError(t, err, fault.ErrInvalid, `row 2, column "pointer"`)

	columns := s.Columns()
	columns[0].Default = "" // as if it were dropped after a client had encoded the rows
	wantRefused(t, must(schema.New(columns...)), partial, fault.ErrInvalid, "is missing")
}

func TestRowsThatOutgrowALimitWithTheirDefaultsAreRefused(t *testing.T) {
	filler := Filler{Limits: Limits{Row: 20, Commit: 1000}}
	_, err := filler.Fill(encode(t, defaultedSchema(), JSON([]byte(`{}`))))
	wantError(t, err, fault.ErrTooLarge, "row 1")
}
