//go:build cgo

package oracle

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
)

var (
	seeds = flag.Int("seeds", 8, "how many seeds to run")
	first = flag.Int("first", 1, "the first seed")
)

const (
	stepsPerSeed = 120
	// coveringSeeds is how many it takes to be sure of seeing every outcome.
	coveringSeeds = 8
)

// kinds are what a trial chooses its steps from, by weight. A maker returns nil if the store has nothing that suits it.
var kinds = []kind{
	{"CREATE TABLE", 3, (*generator).createTable},
	{"CREATE STREAM", 3, (*generator).createStream},
	{"CREATE AS", 2, (*generator).createAs},
	{"CREATE VIEW", 3, (*generator).createPlainView},
	{"CREATE MATERIALIZED VIEW", 3, (*generator).createMaterializedView},
	{"CREATE UNIQUE INDEX", 3, (*generator).createIndex},
	{"DROP", 3, (*generator).drop},
	{"INSERT", 24, (*generator).insert},
	{"OR IGNORE", 4, (*generator).insertOrIgnore},
	{"OR REPLACE", 4, (*generator).insertOrReplace},
	{"DO NOTHING", 5, (*generator).doNothing},
	{"DO UPDATE", 9, (*generator).doUpdate},
	{"UPDATE", 12, (*generator).update},
	{"DELETE", 4, (*generator).delete},
	{"TRUNCATE", 2, (*generator).truncate},
	{"SELECT", 8, (*generator).query},
	{"ADD COLUMN", 6, (*generator).addColumn},
	{"DROP COLUMN", 3, (*generator).dropColumn},
	{"RENAME COLUMN", 4, (*generator).renameColumn},
	{"RENAME TO", 2, (*generator).renameTable},
	{"ALTER TYPE", 4, (*generator).alterType},
	{"DROP NOT NULL", 2, (*generator).dropNotNull},
	{"SET DEFAULT", 2, (*generator).setDefault},
	{"ADD CONSTRAINT", 4, (*generator).addConstraint},
	{"DROP CONSTRAINT", 3, (*generator).dropConstraint},
}

type kind struct {
	name   string
	weight int
	make   func(*generator) *step
}

// tally counts outcomes over all seeds.
type tally struct {
	sync.Mutex
	counts map[string]int
}

func (t *tally) add(outcome string) {
	t.Lock()
	defer t.Unlock()
	t.counts[outcome]++
}

func TestRandomStatementsDoWhatTheyDoInDuckDB(t *testing.T) {
	seen := &tally{counts: map[string]int{}}
	t.Run("seed", func(t *testing.T) {
		for seed := *first; seed < *first+*seeds; seed++ {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				t.Parallel()
				newTrial(t, seed, seen).run()
			})
		}
	})
	t.Log(seen.counts)
	if t.Failed() || *seeds < coveringSeeds {
		return
	}
	wanted := []string{"seal", "reopen", "SHOW CREATE", "COMMIT", "ROLLBACK", "refused in a transaction", "RETURNING",
		"broke UNIQUE", "broke CHECK", "broke NOT NULL"}
	for _, k := range kinds {
		wanted = append(wanted, k.name+" succeeded", k.name+" refused")
	}
	for _, outcome := range wanted {
		if seen.counts[outcome] == 0 {
			t.Errorf("no seed had the outcome %q", outcome)
		}
	}
}

func TestTheManualListsEveryDifferenceThatIsAllowed(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/reference/sql.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(manual), "\n## Differences from DuckDB\n")
	section, _, _ = strings.Cut(section, "\n## ")
	section = strings.Join(strings.Fields(section), " ")
	for _, d := range differences {
		if !strings.Contains(section, d.words) {
			t.Errorf("the manual does not say %q", d.words)
		}
	}
}
