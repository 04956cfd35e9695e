package statement_test

import (
	"testing"

	"github.com/leatdb/leat/readers/statement"
)

func TestOnlyTheLastWordOfAnEraseIsCascade(t *testing.T) {
	for text, want := range map[string]statement.Erase{
		"ERASE FROM t WHERE cascade = 1 CASCADE;":   {Relation: "t", Where: "cascade = 1", Cascade: true},
		"erase from only t where a = cascade and b": {Relation: "t", Where: "a = cascade and b", Only: true},
		"ERASE FROM t WHERE a = t.cascade":          {Relation: "t", Where: "a = t.cascade"},
	} {
		if got, err := statement.Parse(text); err != nil || got != want {
			t.Errorf("%s: got %+v and %v, want %+v", text, got, err, want)
		}
	}
}

func TestAMistypedEraseIsKeptOutOfHistoryToo(t *testing.T) {
	for text, want := range map[string]bool{
		"SELECT 1; erase form t where a = 'ann'": true, "SELECT erased FROM t": false,
	} {
		if got := statement.MayErase(text); got != want {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
	}
}
