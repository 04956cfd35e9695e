package jsonscan

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/leatdb/leat/messages/fault"
)

const document = `{"a" : [true,false,null,-1.5e+3,{}], "b\"":"long enough, é \ud83d\ude00 \\" , "c":{"d":"}"}}`

func TestEveryPrefixOfAValueIsCutShort(t *testing.T) {
	for n := range len(document) {
		if _, err := Measure([]byte(document[:n])); !errors.Is(err, ErrCutShort) {
			t.Errorf("%s: got %v", document[:n], err)
		}
	}
	if n, err := Measure([]byte(document + "{")); n != len(document) || err != nil {
		t.Errorf("got %d, %v; want %d", n, err, len(document))
	}
}

func TestBrokenSyntaxIsRefusedWithoutWaitingForMore(t *testing.T) {
	for _, text := range []string{`{"a":}`, `{"a":tx`, `{"a":"\x`, `{"a":"\u0g`, "{\"a\":\"\n", `{"a":1 2`, `[1.e`} {
		if _, err := Measure([]byte(text)); !errors.Is(err, fault.ErrInvalid) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestAFaultIsFoundAtEveryPlaceInAString(t *testing.T) {
	for at := range 20 {
		for part, wellFormed := range map[string]bool{"\xff": true, `\ud800`: true, "\x1f": false, `"`: false} {
			text := []byte(`["` + strings.Repeat("x", at) + part + strings.Repeat("x", 20-at) + `"]`)
			if err := Check(text); !errors.Is(err, fault.ErrInvalid) {
				t.Errorf("Check(%q) = %v", text, err)
			}
			if _, err := Measure(text); (err == nil) != wellFormed {
				t.Errorf("Measure(%q) = %v", text, err)
			}
		}
	}
}

func TestNestingIsBounded(t *testing.T) {
	nested := func(depth int) []byte { return []byte(strings.Repeat("[", depth) + strings.Repeat("]", depth)) }
	_, measured := Measure(nested(maxMeasuredDepth))
	if err := errors.Join(Check(nested(maxDepth)), measured); err != nil {
		t.Error(err)
	}
	_, measured = Measure(nested(maxMeasuredDepth + 1))
	for _, err := range []error{Check(nested(maxDepth + 1)), measured} {
		if !errors.Is(err, fault.ErrTooLarge) {
			t.Errorf("got %v", err)
		}
	}
}

func TestMembersAreGivenAsTheyAreWritten(t *testing.T) {
	var got []string
	for m := range Members([]byte(document)) {
		got = append(got, string(m.Name), document[m.At:][:len(m.Value)])
	}
	want := []string{
		`"a"`, `[true,false,null,-1.5e+3,{}]`,
		`"b\""`, `"long enough, é \ud83d\ude00 \\"`,
		`"c"`, `{"d":"}"}`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	for _, text := range []string{"{ }", "null", `["a"]`} {
		for m := range Members([]byte(text)) {
			t.Errorf("%s has the member %s", text, m.Name)
		}
	}
}

func TestLoneSurrogateIsNotMisledByPairsOrEscapedBackslashes(t *testing.T) {
	for text, want := range map[string]string{
		document:         "",
		`"\\ud800"`:      "",
		`"\n\ud800"`:     `\ud800`,
		`"\udc00\ud800"`: `\udc00`,
	} {
		if got, found := LoneSurrogate([]byte(text)); got != want || found != (want != "") {
			t.Errorf("%s: got %q", text, got)
		}
	}
}

func FuzzAgreesWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{document, `"\ud800"`, "\"\xff\"", "01", "[1,]", " 1 "} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		n, err := Measure(text)
		wellFormed := err == nil && len(bytes.Trim(text[n:], " \t\r\n")) == 0
		if wellFormed != json.Valid(text) {
			t.Fatalf("Measure gives %d, %v", n, err)
		}
		_, lone := LoneSurrogate(text)
		storable := wellFormed && !lone && utf8.Valid(text)
		if err := Check(text); (err == nil) != storable && !errors.Is(err, fault.ErrTooLarge) {
			t.Fatalf("Check gives %v", err)
		}
		var want bytes.Buffer
		if json.Compact(&want, text) == nil && !bytes.Equal(AppendCompact(nil, text), want.Bytes()) {
			t.Fatalf("AppendCompact gives %s", AppendCompact(nil, text))
		}
	})
}
