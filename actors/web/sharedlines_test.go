package web

import (
	"testing"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/jsonlines"
)

func TestSharedLinesStayWithinTheirBudget(t *testing.T) {
	schema, _ := messages.NewSchema(messages.Column{Name: "n", Type: messages.Type{Kind: messages.KindBigInt}})
	rows, err := messages.Encode(schema, messages.Limits{}, messages.JSON([]byte(`{"n":1}`)))
	if err != nil {
		t.Fatal(err)
	}
	const commits = 10_000
	shared := &sharedLines{budget: 64 << 10}
	for seq := range uint64(commits) {
		for _, first := range []uint64{seq + 1, max(seq, 1)} { // the second follower is a commit behind
			step := &messages.Commit{Rows: rows, First: first, Last: first}
			if _, err := shared.of(1, step, new(jsonlines.Speller)); err != nil {
				t.Fatal(err)
			}
		}
	}
	held := 0
	for _, entries := range []map[linesKey]*sharedEntry{shared.young, shared.old} {
		for _, entry := range entries {
			held += cap(entry.lines) + entryOverhead
		}
	}
	if held > shared.budget+1024 || shared.encoded.Load() != commits {
		t.Errorf("it holds %d bytes, and encoded %d rows", held, shared.encoded.Load())
	}
}
