//go:build cgo

package sqlcolumns_test

import (
	"slices"
	"testing"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/journaltest"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/rewrite"
	"github.com/leatdb/leat/readers/internal/sqlcolumns"
)

func relationOf[Row any]() *journal.Relation {
	definition := journaltest.Must(messages.DefinitionOf[Row]("r"))
	return journaltest.Must(new(journal.State).Blank(journaltest.Must(definition.Checked())))
}

type plain struct {
	N int32 `leat:"n"`
}

func TestOnlyARelationWithAnIdentityHasTheIDColumn(t *testing.T) {
	want := []string{"n", messages.SeqColumn, messages.CommitColumn, messages.TimeColumn}
	if got := sqlcolumns.All(relationOf[plain]()); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := sqlcolumns.All(relationOf[journaltest.Line]()); got[len(got)-1] != messages.IDColumn {
		t.Errorf("got %v, want %s last", got, messages.IDColumn)
	}
}

func TestASourceHasTheSystemColumnsThatAreNamedAndExist(t *testing.T) {
	reference := rewrite.Reference{System: []string{messages.IDColumn, messages.TimeColumn, messages.SeqColumn}}
	want := []string{messages.SeqColumn, messages.TimeColumn}
	if got := sqlcolumns.Source(relationOf[plain](), reference).System; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestColumnNamesAreQuoted(t *testing.T) {
	columns := []messages.Column{{Name: `a" FROM b`, Type: messages.Type{Kind: messages.KindInteger}}}
	const want = `SELECT CAST(NULL AS INTEGER) AS "a"" FROM b" WHERE false`
	if got := sqlcolumns.NoRows(columns); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
