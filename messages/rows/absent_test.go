package rows_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// lackingB returns four rows of the columns a and b, of which the second lacks b and the third has NULL in it.
func lackingB(t *testing.T) *rows.Batch {
	t.Helper()
	definition, err := messages.DefinitionOf[struct{ A, B *int64 }]("pairs")
	if err != nil {
		t.Fatal(err)
	}
	columns, err := messages.NewSchema(definition.Columns...)
	if err != nil {
		t.Fatal(err)
	}
	builder := rows.NewBuilder(columns, rows.Limits{Row: 100, Commit: 1000})
	if rows.Structs([]messages.Row{{"b": "not a number"}}).AppendTo(builder) == nil {
		t.Fatal("a bad row, which must leave no mark, was taken")
	}
	if err := rows.JSON([]byte(`{"a":1,"b":1} {"a":2} {"a":3,"b":null} {"a":4,"b":4}`)).AppendTo(builder); err != nil {
		t.Fatal(err)
	}
	return builder.Batch()
}

func TestAbsentColumnsFollowTheirRows(t *testing.T) {
	batch := lackingB(t)
	for name, test := range map[string]struct {
		batch *rows.Batch
		want  []int
	}{
		"as built":   {batch, []int{1}},
		"sliced":     {batch.Slice(1, 3), []int{0}},
		"sliced off": {batch.Slice(3, 4), nil},
		"picked":     {rows.Pick(batch, []int{3, 2, 1}), []int{2}},
		"joined":     {rows.Concat(batch, batch), []int{1, 5}},
	} {
		var got []int
		for row := range test.batch.Len() {
			if rows.HasAbsent(test.batch, row) {
				got = append(got, row)
			}
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s, the rows that lack a column are %v, want %v", name, got, test.want)
		}
	}
}

func TestABitmapThatDoesNotFitItsRowsIsRefused(t *testing.T) {
	for name, bitmap := range map[string][]byte{"is too long": make([]byte, 5), "marks a value": {1}} {
		_, err := rows.WithAbsent(lackingB(t), bitmap)
		if !errors.Is(err, messages.ErrInvalid) {
			t.Errorf("a bitmap that %s gives %v", name, err)
		}
	}
}
