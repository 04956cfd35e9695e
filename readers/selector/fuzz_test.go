package selector

import (
	"encoding/json"
	"reflect"
	"strconv"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/leatdb/leat/messages"
)

func FuzzKeysAndPairsKeepTheirValues(f *testing.F) {
	f.Add(`"],=\`, int64(1<<53+1))
	f.Add(" null ", int64(-1))
	f.Fuzz(func(t *testing.T, text string, number int64) {
		match, err := Match(relation, []string{"a=" + text})
		if err != nil || !reflect.DeepEqual(match, messages.Row{"a": messages.Literal(text)}) {
			t.Errorf("a=%s gives %q, %v", text, match, err)
		}
		array, err := json.Marshal([]any{text, number})
		if err != nil || !utf8.ValidString(text) {
			return
		}
		want := messages.Key{messages.Literal(text), messages.Literal(strconv.FormatInt(number, 10))}
		if got, err := Key(relation, string(array)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %q, %v", array, got, err)
		}
	})
}

func FuzzTimesAgreeWithTheStandardLibrary(f *testing.F) {
	f.Add(int64(1767323045000006), int16(-330))
	f.Add(int64(-1), int16(0))
	f.Fuzz(func(t *testing.T, micros int64, zoneMinutes int16) {
		want := time.UnixMicro(micros % 5e16).In(time.FixedZone("", int(zoneMinutes)%(15*60)*60))
		if got, err := Time(want.Format(time.RFC3339Nano)); err != nil || !got.Equal(want) {
			t.Errorf("%s is read as %s, %v", want.Format(time.RFC3339Nano), got, err)
		}
	})
}
