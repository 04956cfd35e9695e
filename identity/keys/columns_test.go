package keys

import (
	"bytes"
	"errors"
	"math"
	"testing"

	"github.com/leatdb/leat/messages"
)

// Routing compares encodings, so two keys that shared one would share their subscribers.
func FuzzOnlyEqualValuesShareAnEncoding(f *testing.F) {
	blob := messages.Type{Kind: messages.KindBlob}
	schema, err := messages.NewSchema(messages.Column{Name: "a", Type: blob}, messages.Column{Name: "b", Type: blob})
	if err != nil {
		f.Fatal(err)
	}
	columns, err := NewColumns(schema, []string{"a", "b"})
	if err != nil {
		f.Fatal(err)
	}
	f.Add([]byte("abc"), uint(1), uint(2))
	f.Add(make([]byte, 8), uint(0), uint(4))
	f.Fuzz(func(t *testing.T, data []byte, i, j uint) {
		data = append(data, 0)
		i %= uint(len(data))
		j %= uint(len(data))
		one, err1 := columns.Encode(data[:i], data[i:])
		other, err2 := columns.Encode(data[:j], data[j:])
		if err := errors.Join(err1, err2); err != nil || bytes.Equal(one, other) != (i == j) {
			t.Errorf("%x cut at %d and at %d is %x and %x, %v", data, i, j, one, other, err)
		}
	})
}

func columnsOf(t *testing.T, nullable bool, kinds ...messages.Kind) *Columns {
	t.Helper()
	var columns []messages.Column
	var names []string
	for _, kind := range kinds {
		names = append(names, kind.String())
		columns = append(columns, messages.Column{Name: kind.String(), Type: messages.Type{Kind: kind}})
	}
	s, err := messages.NewSchema(columns...)
	if err != nil {
		t.Fatal(err)
	}
	c, err := NewColumns(s, names)
	if nullable {
		c, err = NewNullableColumns(s, names)
	}
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func encode(t *testing.T, c *Columns, values ...any) string {
	t.Helper()
	encoded, err := c.Encode(values...)
	if err != nil {
		t.Fatal(err)
	}
	return string(encoded)
}

func TestANullableKeyGroupsValuesAsSQLDoes(t *testing.T) {
	c := columnsOf(t, true, messages.KindText, messages.KindDouble)
	if encode(t, c, nil, 0.0) == encode(t, c, "", 0.0) {
		t.Error("NULL and the empty text share an encoding")
	}
	if encode(t, c, "a", 0.0) != encode(t, c, "a", math.Copysign(0, -1)) {
		t.Error("the two zeros differ")
	}
	if encode(t, c, "a", math.NaN()) != encode(t, c, "a", math.Copysign(math.NaN(), -1)) {
		t.Error("two NaNs differ")
	}
}

func TestFormatShowsTheValuesOfAKey(t *testing.T) {
	c := columnsOf(t, false, messages.KindText, messages.KindBigInt)
	if got := c.Format([]byte(encode(t, c, "s7", 3))); got != `("s7", 3)` {
		t.Errorf("got %s", got)
	}
}
