package table_test

import (
	"testing"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/journaltest"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
)

func TestAViewThatHoldsTimesAndIntervalsAsTextGoesOnDoingSo(t *testing.T) {
	schemaOf := func(spelled string) *messages.Schema {
		return must(messages.NewSchema(messages.Column{Name: "v", Type: must(messages.ParseType(spelled))}))
	}
	s := journaltest.New(t)
	held := schemaOf("STRUCT(c TEXT, d TEXT[], h HUGEINT)")
	s.Do(&op.Derive{
		Definition: must(catalog.ViewDefinition("old", held, nil)), Derivation: catalog.Derivation{SQL: "SELECT"},
	})
	view := s.Relation("old")
	editor := table.NewEditor(view.Entry, must(view.Table().Current()))

	const value = `{"c":"24:00:00","d":["1 month",null],"h":7}`
	given := schemaOf("STRUCT(c TIME, d INTERVAL[], h HUGEINT)")
	result := must(messages.Encode(given, messages.Limits{}, messages.JSON([]byte(`{"v":`+value+`}`))))
	if err := editor.Become([]*messages.Batch{result}); err != nil {
		t.Fatal(err)
	}
	if got := held.Column(0).Type.Format(editor.Take().Cell(0, 0)); got != value {
		t.Errorf("the view holds %s", got)
	}
}
