package statement

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/leatdb/leat/messages"
)

var hostileTexts = []string{"a", `"; DROP STREAM x; --`, "it's; /*", "$$;", `\';`, "é\n--"}

func FuzzAQuotedNameIsOnlyAName(f *testing.F) {
	for _, text := range hostileTexts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if name == "" || checkText(name) != nil {
			return
		}
		column := messages.Column{Name: name, Type: messages.Type{Kind: messages.KindText}}
		definition := messages.Definition{
			Name: name, Kind: messages.Stream, Columns: []messages.Column{column}, Key: []string{name},
		}
		for form, want := range map[string]Statement{
			"DROP STREAM @;":                   drop(messages.Stream, name),
			"CREATE STREAM @ (@ TEXT) KEY (@)": Define{&messages.Create{Definition: definition}},
		} {
			text := strings.ReplaceAll(form, "@", messages.QuoteName(name))
			if got, err := Parse(text); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("Parse(%q) = %+v, %v", text, got, err)
			}
		}
	})
}

func FuzzAStringHidesWhateverIsInIt(f *testing.F) {
	for _, text := range hostileTexts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if checkText(text) != nil {
			return
		}
		want := []string{
			"SELECT '" + strings.ReplaceAll(text, "'", "''") + "'",
			"SELECT E'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(text) + "'",
			"SELECT $q$" + text + " $q$",
		}
		if strings.Count(want[2], "$q$") > 2 {
			want = want[:2]
		}
		if got, err := Split(strings.Join(want, ";")); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q splits into %q, %v", want, got, err)
		}
	})
}
