package codec

import (
	"bytes"
	"errors"
	"math/big"
	"testing"

	"github.com/leatdb/leat/messages/fault"
)

func FuzzParseType(f *testing.F) {
	for text := range typeSpellings {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if typ, err := ParseType(text); !refused(t, err) && !must(ParseType(typ.String())).Equal(typ) {
			t.Errorf("%s reads back as another type", typ)
		}
	})
}

func FuzzParseDecimal(f *testing.F) {
	for _, text := range []string{"0", "-1.50", ".5e-3", nines, "1e999999999"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := ParseDecimal(text)
		if refused(t, err) {
			return
		}
		if must(ParseDecimal(d.String())) != d || must(NewDecimal(d.Unscaled(), d.Scale())) != d {
			t.Errorf("%s does not read back", d)
		}
		if d.Unscaled().Sign() != 0 { // zero may have an exponent too large for package big
			got, _ := new(big.Rat).SetString(d.String())
			if want, ok := new(big.Rat).SetString(text); !ok || got.Cmp(want) != 0 {
				t.Errorf("%q became %s", text, d)
			}
		}
	})
}

func FuzzTimesAndIntervalsReadBack(f *testing.F) {
	for _, text := range []string{
		"24:00:00", "1:2:3.000004", "0", "@ 1.5 weeks 1h30m ago", "1.5 months", "-1 month 1 day -00:00:00.000001",
		"-178956970 years -8 months -2147483648 days -2562047788:00:54.775808", "9223372036854775808 us",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, typ := range []Type{{Kind: KindTime}, {Kind: KindInterval}} {
			cell, err := typ.Cell(text)
			if refused(t, err) {
				continue
			}
			if !bytes.Equal(must(typ.Cell(typ.Format(cell))), cell) ||
				!bytes.Equal(must(typ.Cell(typ.Value(cell))), cell) {
				t.Errorf("the %s %q does not read back from %s", typ, text, typ.Format(cell))
			}
		}
	})
}

// refused reports whether there is an error, which must have a code that blames the input.
func refused(t *testing.T, err error) bool {
	t.Helper()
	if err != nil && !errors.Is(err, fault.ErrInvalid) && !errors.Is(err, fault.ErrTooLarge) {
		t.Fatalf("the error has the wrong code: %v", err)
	}
	return err != nil
}
