package files

import (
	"fmt"
	"strings"
	"testing"

	"github.com/leatdb/leat/messages"
)

func BenchmarkJSONFile(b *testing.B) {
	const row = `{"id":%d,"price":%[1]d.25,"at":"2024-01-31T01:02:03Z","note":"a note, number %[1]d","tags":["a","b"]}`
	var text strings.Builder
	for i := range 50_000 {
		fmt.Fprintf(&text, row+"\n", i)
	}
	set, err := inMemory(Options{}, "a.json", text.String())
	if err != nil {
		b.Fatal(err)
	}
	b.Run("Infer", func(b *testing.B) {
		b.SetBytes(int64(text.Len()))
		for b.Loop() {
			if _, err := set.Infer(b.Context(), messages.Definition{Name: "r"}); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("Load", func(b *testing.B) {
		schema := schemaOf(b, "id BIGINT; price DECIMAL(12,2); at TIMESTAMPTZ; note TEXT; tags JSON")
		b.SetBytes(int64(text.Len()))
		for b.Loop() {
			for _, err := range set.Rows(b.Context(), schema) {
				if err != nil {
					b.Fatal(err)
				}
			}
		}
	})
}
