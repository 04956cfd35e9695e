package schema_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/leatdb/leat/messages"
)

type change func(d *messages.Definition)

func TestOnlySomeTypesMakeAnIdentityOrAKey(t *testing.T) {
	for _, spelled := range []string{
		"FLOAT", "DOUBLE", "DECIMAL(9,0)", "JSON", "INTEGER[]", "STRUCT(a INTEGER)", "MAP(TEXT, TEXT)",
	} {
		d := stream(t, spelled)
		_, err := d.Checked()
		wantError(t, err, messages.ErrInvalid, `identity column "c0" is`)
		d.Key = d.Identity
		d.Identity = nil
		_, err = d.Checked()
		wantError(t, err, messages.ErrInvalid, `key column "c0" is`)
	}
}

func TestCheckedRefusesABadDefinition(t *testing.T) {
	for code, cases := range map[messages.Code]map[string]change{
		messages.ErrInvalid: {
			`identity column "z" is not among`: func(d *messages.Definition) { d.Identity[0] = "z" },
			`key column "z" is not among`:      func(d *messages.Definition) { d.Key = []string{"z"} },
			"named twice":                      func(d *messages.Definition) { d.Identity[1] = "C0" },
			"must be declared NOT NULL": func(d *messages.Definition) {
				d.Columns[0].NotNull, d.Key = false, d.Identity
			},
			"relation needs a name":        func(d *messages.Definition) { d.Name = "" },
			`relation name "_LEAT_s" uses`: func(d *messages.Definition) { d.Name = "_LEAT_s" },
			`column name "_Leat_id" uses`:  func(d *messages.Definition) { d.Columns[0].Name = "_Leat_id" },
			"not valid UTF-8":              func(d *messages.Definition) { d.Columns[0].Name = "\xff" },
			"contains a NUL":               func(d *messages.Definition) { d.Name = "a\x00" },
			"two columns named":            func(d *messages.Definition) { d.Columns[1].Name = "C0" },
			"at least one column":          func(d *messages.Definition) { d.Columns = nil },
			"missing or unknown":           func(d *messages.Definition) { d.Columns[0].Type.Kind = 0 },
		},
		messages.ErrTooLarge: {
			"limit is 255":  func(d *messages.Definition) { d.Name = strings.Repeat("n", 256) },
			"limit is 1024": func(d *messages.Definition) { d.Columns = make([]messages.Column, 1025) },
		},
		messages.ErrUnsupported: {"kind": func(d *messages.Definition) { d.Kind = "queue" }},
	} {
		for says, spoil := range cases {
			d := stream(t, "TEXT", "INTEGER")
			spoil(&d)
			_, err := d.Checked()
			wantError(t, err, code, says)
		}
	}
}

func TestKeyColumnsBecomeNotNullAndTakeTheSchemasSpelling(t *testing.T) {
	d := stream(t, "TEXT", "INTEGER")
	d.Columns[1].NotNull = false
	d.Identity = []string{"C0"}
	d.Key = []string{"C1"}
	got, err := d.Checked()
	if err != nil || !got.Columns[1].NotNull || d.Columns[1].NotNull || got.Identity[0] != "c0" ||
		!slices.Equal(got.RoutingKey(), []string{"c1"}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAStoredIdentityIsFixed(t *testing.T) {
	declared := func() messages.Definition {
		d := stream(t, "TEXT", "INTEGER", "DATE")
		d.Identity = d.Identity[:2]
		return d
	}
	stored := declared()
	stored.Columns = append(
		stored.Columns,
		messages.Column{Name: "added", Type: messages.Type{Kind: messages.KindText}},
	)
	stored, err := stored.Checked()
	if err != nil {
		t.Fatal(err)
	}
	if err := declared().Fits(stored); err != nil {
		t.Errorf("a further nullable column was refused: %v", err)
	}
	for says, alter := range map[string]change{
		"cannot become none":         func(d *messages.Definition) { d.Identity = nil },
		"cannot become (c1, c0)":     func(d *messages.Definition) { slices.Reverse(d.Identity) },
		"cannot become (c0)":         func(d *messages.Definition) { d.Identity = d.Identity[:1] },
		"cannot become (c0, c1, c2)": func(d *messages.Definition) { d.Identity = append(d.Identity, "c2") },
		"cannot become BIGINT":       func(d *messages.Definition) { d.Columns[1].Type.Kind = messages.KindBigInt },
		`the key of "s"`:             func(d *messages.Definition) { d.Key = []string{"c0"} },
		"declared as TEXT":           func(d *messages.Definition) { d.Columns[2].Type.Kind = messages.KindText },
		"which is not declared":      func(d *messages.Definition) { d.Columns = d.Columns[:2] },
		"migrate it first": func(d *messages.Definition) {
			d.Columns = stream(t, "TEXT", "INTEGER", "DATE", "TEXT").Columns
		},
	} {
		d := declared()
		alter(&d)
		wantError(t, d.Fits(stored), messages.ErrInvalid, says)
	}
	stored.Identity = nil
	wantError(t, declared().Fits(stored), messages.ErrInvalid, "is none and cannot become (c0, c1)")
}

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

func wantError(t *testing.T, err error, code messages.Code, says string) {
	t.Helper()
	if !errors.Is(err, code) || !strings.Contains(err.Error(), says) {
		t.Errorf("got error %v, want %s that says %q", err, code, says)
	}
}
