package output

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/leatdb/leat/messages"
)

// Tokens prints a list of scoped tokens.
func Tokens(w io.Writer, format Format, tokens []messages.Token) error {
	if format == JSONLines {
		for _, token := range tokens {
			if err := writeJSON(w, token); err != nil {
				return err
			}
		}
		return nil
	}
	var headings []heading
	for _, name := range []string{"name", "read", "write", "keys", "created", "expires"} {
		headings = append(headings, heading{name, messages.KindText})
	}
	var rows [][]value
	for _, t := range tokens {
		expires := "never"
		if !t.Expires.IsZero() {
			expires = t.Expires.UTC().Format(time.RFC3339)
		}
		rows = append(rows, texts(t.Name, strings.Join(t.Read, ", "), strings.Join(t.Write, ", "),
			spellKeys(t.Keys), t.Created.UTC().Format(time.RFC3339), expires))
	}
	return printGrid(w, format, headings, rows...)
}

// spellKeys spells each key as --key takes it.
func spellKeys(keys []messages.Key) string {
	spelled := make([]string, len(keys))
	for i, key := range keys {
		if len(key) == 1 {
			spelled[i] = fmt.Sprint(key[0])
		} else {
			array, _ := json.Marshal(key) // its values are all text
			spelled[i] = string(array)
		}
	}
	return strings.Join(spelled, ", ")
}
