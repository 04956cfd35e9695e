package identity_test

import (
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/leatdb/leat/identity"
	"github.com/leatdb/leat/identity/keys"
	"github.com/leatdb/leat/messages"
)

// stream returns a stream whose identity is columns c0, c1, … of these types.
func stream(t *testing.T, types ...string) messages.Definition {
	t.Helper()
	d := messages.Definition{Name: "s"}
	for i, spelled := range types {
		typ, err := messages.ParseType(spelled)
		if err != nil {
			t.Fatal(err)
		}
		name := fmt.Sprint("c", i)
		d.Columns = append(d.Columns, messages.Column{Name: name, Type: typ, NotNull: true})
		d.Identity = append(d.Identity, name)
	}
	return d
}

func wantInvalid(t *testing.T, err error, says string) {
	t.Helper()
	if !errors.Is(err, messages.ErrInvalid) || !strings.Contains(err.Error(), says) {
		t.Errorf("got error %v, want invalid that says %q", err, says)
	}
}

func TestKeysNeverChange(t *testing.T) {
	if got := identity.Sum(nil).String(); got != "99aa06d3014798d86001c324468d497f" {
		t.Errorf("the key of no bytes is %s", got)
	}
	id := uuid.MustParse("00112233-4455-6677-8899-aabbccddeeff")
	for _, c := range []struct {
		types      []string
		values     []any
		bytes, key string
	}{
		{[]string{"TEXT", "TEXT"}, []any{"ab", "c"}, "0200000061620100000063", "ef2fcd6c26fa0aa6250f3d2016ddaed6"},
		{[]string{"TEXT", "TEXT"}, []any{"a", "bc"}, "0100000061020000006263", "6e496efc8f77eebc83650241d6affe03"},
		{
			[]string{"TEXT", "BIGINT"},
			[]any{"s7", 7},
			"0200000073370700000000000000",
			"436e7a256b228c5e490be5d01bdee36d",
		},
		{[]string{"INTEGER", "BOOLEAN"}, []any{-1, true}, "ffffffff01", "7bdeec88bd3d6f667782892872eb158e"},
		{
			[]string{"BYTES(4)", "BLOB"},
			[]any{[]byte{0xde, 0xad, 0xbe, 0xef}, []byte{0, 1, 2}},
			"deadbeef03000000000102",
			"fb8e5a1adc515858067626aeaeb4fa67",
		},
		{
			[]string{"UUID", "UBIGINT"},
			[]any{id, uint64(1 << 63)},
			"00112233445566778899aabbccddeeff0000000000000080",
			"",
		},
		{[]string{"DATE", "TEXT"}, []any{"1969-12-31", ""}, "ffffffff00000000", ""},
		{
			[]string{"TIMESTAMP", "TIMESTAMPTZ", "TIMESTAMP_NS"},
			[]any{time.Unix(0, 1000), time.Unix(0, 2999), time.Unix(0, 3)},
			"010000000000000002000000000000000300000000000000", "",
		},
	} {
		t.Run(c.bytes, func(t *testing.T) {
			d := stream(t, c.types...)
			slices.Reverse(d.Columns) // the identity's order counts, and the schema's does not
			schema, err := messages.NewSchema(d.Columns...)
			if err != nil {
				t.Fatal(err)
			}
			columns, err := keys.NewColumns(schema, d.Identity)
			if err != nil {
				t.Fatal(err)
			}
			encoded, err := columns.Encode(c.values...)
			if err != nil || hex.EncodeToString(encoded) != c.bytes {
				t.Fatalf("encoded as %x, %v", encoded, err)
			}
			key, err := identity.Of(d, c.values...)
			if err != nil || key != identity.Sum(encoded) || (c.key != "" && key.String() != c.key) {
				t.Errorf("the key is %s, %v", key, err)
			}

			row := messages.Row{}
			for i, name := range d.Identity {
				row[name] = c.values[i]
			}
			batch, err := messages.Encode(schema, messages.Limits{}, messages.Structs([]messages.Row{row, row}))
			if err != nil {
				t.Fatal(err)
			}
			if got := columns.Sums(batch); !slices.Equal(got, []identity.ID{key, key}) {
				t.Errorf("the rows' keys are %s, want %s", got, key)
			}
			cells := make([][]byte, schema.Len())
			batch.Cells(0, cells)
			slices.Reverse(cells)
			if got := columns.AppendCells(nil, cells...); !slices.Equal(got, encoded) {
				t.Errorf("the cells encode as %x", got)
			}
		})
	}
}

func TestValuesAreCastToTheirColumnFirst(t *testing.T) {
	for _, seven := range []any{int8(7), uint64(7), 7.0, "7", messages.Literal("7e0"), new(7)} {
		if key, err := identity.Of(
			stream(t, "TEXT", "BIGINT"),
			"s7",
			seven,
		); err != nil ||
			key.String() != "436e7a256b228c5e490be5d01bdee36d" {
			t.Errorf("with a %T the key is %s, %v", seven, key, err)
		}
	}
	if key, err := identity.Of(
		stream(t, "TEXT", "INTEGER"),
		"s7",
		7,
	); err != nil ||
		key.String() == "436e7a256b228c5e490be5d01bdee36d" {
		t.Errorf("as INTEGER the key is %s, %v", key, err)
	}
}

func TestOfRefusesValuesThatNoRowHas(t *testing.T) {
	d := stream(t, "TEXT", "INTEGER")
	for says, values := range map[string][]any{
		"got 1 values":                      {"a"},
		`column "c1": a key cannot be NULL`: {"a", nil},
		`column "c1": INTEGER cannot hold`:  {"a", 1.5},
		`column "c0": TEXT cannot hold`:     {7, 7},
	} {
		_, err := identity.Of(d, values...)
		wantInvalid(t, err, says)
	}
	d.Identity = []string{"z"}
	_, err := identity.Of(d, 1)
	wantInvalid(t, err, `no column "z"`)
	d.Identity = nil
	_, err = identity.Of(d)
	wantInvalid(t, err, "has no identity")
}

func TestParseReadsWhatStringWrites(t *testing.T) {
	key := identity.Sum([]byte("x"))
	if got, err := identity.Parse(strings.ToUpper(key.String())); err != nil || got != key {
		t.Errorf("got %s, %v", got, err)
	}
	for _, text := range []string{"", key.String()[2:], key.String() + "00", "g" + key.String()[1:]} {
		_, err := identity.Parse(text)
		wantInvalid(t, err, "32 hexadecimal digits")
	}
}
