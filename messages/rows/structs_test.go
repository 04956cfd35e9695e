package rows

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/leatdb/leat/messages/codec"
	"github.com/leatdb/leat/messages/fault"
	"github.com/leatdb/leat/messages/schema"
)

type (
	level int16
	audit struct{ CreatedAt time.Time }
	// Origin is exported so that it can be embedded as a pointer.
	Origin struct{ HTTPHost string }
	point  struct {
		X, Y  float32
		Label *string
	}
	// version is stored through the interfaces of database/sql.
	version struct{ major, minor int }
)

func (v version) Value() (driver.Value, error) { return fmt.Sprintf("%d.%d", v.major, v.minor), nil }

func (v *version) Scan(src any) error {
	_, err := fmt.Sscanf(fmt.Sprint(src), "%d.%d", &v.major, &v.minor)
	return err
}

type order struct {
	ID     uuid.UUID `leat:",identity"`
	Tenant []byte    `leat:"org,key"`
	audit
	*Origin
	Paid    bool
	Level   level
	Count   *int
	Serial  uint64
	Note    sql.Null[string]
	Total   codec.Decimal `leat:"total,type=DECIMAL(12,2),null"`
	Day     time.Time     `leat:",type=DATE"`
	Ref     string        `leat:",type=UUID"`
	Digest  [4]byte
	Raw     json.RawMessage
	UserIDs []int32 `leat:",notnull"`
	Places  map[string]point
	Extra   map[string]int `leat:",type=JSON"`
	Big     *big.Int
	Version version `leat:",type=TEXT"`
	Skipped func()  `leat:"-"`
	_       int
}

func TestDefinitionOfReadsFieldsAndTags(t *testing.T) {
	d := must(schema.DefinitionOf[*order]("orders"))
	want := schemaOf("id UUID NOT NULL", "org BLOB NOT NULL", "created_at TIMESTAMPTZ NOT NULL", "http_host TEXT",
		"paid BOOLEAN NOT NULL", "level INTEGER NOT NULL", "count BIGINT", "serial UBIGINT NOT NULL", "note TEXT",
		"total DECIMAL(12,2)", "day DATE NOT NULL", "ref UUID NOT NULL", "digest BYTES(4) NOT NULL", "raw JSON",
		"user_ids INTEGER[] NOT NULL", "places MAP(TEXT, STRUCT(x FLOAT, y FLOAT, label TEXT))", "extra JSON",
		"big DECIMAL(38,0)", "version TEXT NOT NULL")
	if !reflect.DeepEqual(d.Columns, want.Columns()) || !slices.Equal(d.Key, []string{"org"}) ||
		!slices.Equal(d.Identity, []string{"id"}) {
		t.Errorf("got %+v", d)
	}
}

func TestStructsComeBackAsTheyWent(t *testing.T) {
	s := must(schema.New(must(schema.DefinitionOf[order]("orders")).Columns...))
	day := time.Date(2024, 1, 2, 0, 0, 0, 0, time.UTC)
	full := order{
		ID: uuid.MustParse(
			someUUID,
		),
		Tenant: []byte{1},
		audit:  audit{day.Add(time.Microsecond)},
		Origin: &Origin{strings.Repeat("é", 100)},
		Paid:   true,
		Level:  -3,
		Count:  new(1<<53 + 1),
		Serial: 1 << 63,
		Note:   sql.Null[string]{Valid: true},
		Total: must(
			codec.ParseDecimal("12.50"),
		),
		Day:     day,
		Ref:     someUUID,
		Digest:  [4]byte{1, 2, 3, 4},
		Raw:     json.RawMessage(`[1, 2]`),
		UserIDs: []int32{7},
		Places:  map[string]point{"a": {1, 2, new("x")}, "b": {}},
		Extra:   map[string]int{"n": 1},
		Big:     big.NewInt(-5),
		Version: version{1, 26},
	}
	sparse := order{Ref: someUUID, Total: full.Total}
	batch := encode(t, s, Structs([]order{full, sparse}))
	wantSameRows(t, "pointers", encode(t, s, Structs([]*order{&full, &sparse})), batch)

	sparse.Tenant = []byte{}
	sparse.UserIDs = []int32{}
	if got := must(Decode[order](batch)); !reflect.DeepEqual(got, []order{full, sparse}) {
		t.Errorf("got %+v", got)
	}
	got := must(Decode[*order](batch))
	got[0].Tenant[0] = 9
	got[0].Raw[0] = 9
	batch.Values(0)[1].([]byte)[0] = 9
	if again := must(Decode[*order](batch)); !reflect.DeepEqual(again, []*order{&full, &sparse}) {
		t.Errorf("changing decoded values changed the batch: %+v", again[0])
	}
}

func refusalOf[T any]() error {
	_, err := schema.DefinitionOf[T]("s")
	return err
}

func TestDefinitionOfRefuses(t *testing.T) {
	type tree struct{ Children []tree }
	type Chain struct{ *Chain }
	for says, err := range map[string]error{
		"recursive, and":    refusalOf[tree](),
		"embeds itself":     refusalOf[Chain](),
		"cannot be a row":   refusalOf[int](),
		"write a Def":       refusalOf[codec.Row](),
		"no exported":       refusalOf[struct{ A version }](),
		"chan int":          refusalOf[struct{ A chan int }](),
		"type=DECIMAL":      refusalOf[struct{ A codec.Decimal }](),
		"type=JSON":         refusalOf[struct{ A any }](),
		"unexported struct": refusalOf[struct{ *audit }](),
		"both named":        refusalOf[struct{ ID, Id int }](), //nolint:revive // the clash is the point
		"unknown option": refusalOf[struct {
			A int `leat:"a,sorted"`
		}](),
		"no type": refusalOf[struct {
			A int `leat:"a,type=NUMBER"`
		}](),
		"cannot be null": refusalOf[struct {
			A int `leat:"a,key,null"`
		}](),
		"reserved": refusalOf[struct {
			A int `leat:"_leat_seq"`
		}](),
	} {
		wantError(t, err, fault.ErrInvalid, says)
	}
}

func TestColumnsOfAllowsSystemColumns(t *testing.T) {
	type row struct {
		Seq     int64 `leat:"_leat_seq"`
		Line2Of string
	}
	if got := must(
		schema.ColumnsOf[row](),
	); !slices.Equal(got, []string{"_leat_seq", "line2_of"}) ||
		must(schema.ColumnsOf[codec.Row]()) != nil {
		t.Errorf("got %q", got)
	}
}

func TestStructRefusalsNameTheRowAndColumn(t *testing.T) {
	s := schemaOf("a INTEGER NOT NULL", "t TEXT")
	type row struct {
		A *int64
		T string
	}
	good := row{A: new(int64(1))}
	for says, rows := range map[string]Rows{
		`row 2, column "a": INTEGER cannot hold`:    Structs([]row{good, {A: new(int64(1 << 40))}}),
		`row 2, column "a": the column is NOT NULL`: Structs([]row{good, {}}),
		`row 1, column "a": the column is NOT NULL`: Structs([]struct{ A *int32 }{{}}),
		`row 1, column "t": the text is not valid`:  Structs([]row{{good.A, "\xff"}}),
		`row 2: the row is nil`:                     Structs([]*row{&good, nil}),
		`row 1, column "z": there is no such`:       Structs([]struct{ A, Z int }{{}}),
		`NOT NULL and is missing`:                   Structs([]struct{ T string }{{}}),
		`row 2, column "z": there is no such`:       Structs([]codec.Row{{"A": 1}, {"a": 1, "z": nil}}),
		`row 1, column "a": it is given twice`:      Structs([]map[string]any{{"a": 1, "A": 1}}),
		`needs a value`:                             Structs([]codec.Row{{"t": ""}}),
		`reserved`:                                  Structs([]codec.Row{{"a": 1, "_leat_id": 1}}),
		`cannot be a row`:                           Structs([]int{1}),
	} {
		wantRefused(t, s, rows, fault.ErrInvalid, says)
	}
}

func TestDecodeMatchesByNameAndIsExact(t *testing.T) {
	batch := encode(t, schemaOf("skip TEXT", "N HUGEINT", "d DECIMAL(5,2)", "f DOUBLE", "t TEXT"),
		JSON([]byte(`{"skip":"x","n":300,"d":0.1,"f":2,"t":"é"} {}`)))
	type row struct {
		T string  `leat:",null"`
		F uint8   `leat:",null"`
		D float64 `leat:",null"`
		N int     `leat:",null"`
	}
	if got := must(Decode[row](batch)); !slices.Equal(got, []row{{"é", 2, 0.1, 300}, {}}) {
		t.Errorf("got %v", got)
	}
	_, err := Decode[struct{ N int8 }](batch)
	wantError(t, err, fault.ErrInvalid, `row 1, column "N": a Go int8 cannot hold the HUGEINT "300"`)
	_, err = Decode[struct{ D int }](batch)
	wantError(t, err, fault.ErrInvalid, `"0.10"`)
	_, err = Decode[struct{ Z int }](batch)
	wantError(t, err, fault.ErrInvalid, `column "z": there is no such column`)
	_, err = Decode[int](batch)
	wantError(t, err, fault.ErrInvalid, "holds one column")
}

func TestScanRefusesNullAndLoss(t *testing.T) {
	batch := encode(t, schemaOf("n BIGINT"), JSON([]byte(`{"n":9007199254740993} {}`)))
	if got := must(Decode[*int64](batch)); *got[0] != 1<<53+1 || got[1] != nil {
		t.Errorf("got %v", got)
	}
	_, err := Decode[int64](batch)
	wantError(t, err, fault.ErrInvalid, `row 2, column "n": a Go int64 cannot hold NULL`)
	nullable := sql.NullInt64{Int64: 1, Valid: true}
	if err := batch.Scan(1, &nullable); err != nil || nullable.Valid {
		t.Errorf("got %v, %v", nullable, err)
	}
	wantError(t, batch.Scan(0, new(float64)), fault.ErrInvalid, "float64 cannot hold")
	wantError(t, batch.Scan(0, new(time.Time)), fault.ErrInvalid, "time.Time cannot hold")
	wantError(t, batch.Scan(0, 1), fault.ErrInvalid, "pointer")
	wantError(t, batch.Scan(0), fault.ErrInvalid, "0 destinations")
	wantError(t, batch.Scan(2, new(int)), fault.ErrInvalid, "no row")

	nested := encode(t, schemaOf("l INT[]", "f DOUBLE"), JSON([]byte(`{"l":[1,null],"f":0.1}`)))
	wantError(t, nested.Scan(0, new([]int), new(any)), fault.ErrInvalid, "element 2")
	wantError(t, nested.Scan(0, new([]*int), new(float32)), fault.ErrInvalid, "float32 cannot hold")
}

func TestStructsAllocateByTheBatchNotByTheRow(t *testing.T) {
	s, rows := benchmarkRows(1000)
	batch := encode(t, s, Structs(rows))
	if n := testing.AllocsPerRun(5, func() { must(Encode(s, roomy, Structs(rows))) }); n > 10 {
		t.Errorf("Encode allocated %v times", n)
	}
	if n := testing.AllocsPerRun(5, func() { must(Decode[benchmarkRow](batch)) }); n > 4 {
		t.Errorf("Decode allocated %v times", n)
	}
}
