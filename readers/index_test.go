//go:build cgo

package readers_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/leatdb/leat"
)

// Each read comes straight after a write, a seal or a restart, when the index is most likely to lag.
func TestAnIndexChangesNoAnswer(t *testing.T) {
	t.Parallel()
	for kind, create := range sources {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			dir, r := t.TempDir(), rand.New(rand.NewPCG(2, 9))
			db := openIn(t, dir, create+"; INSERT INTO r VALUES ('k0', 0, 'a', 0, 1)")
			seal(t, db)
			exec(t, db, "CREATE INDEX by_g ON r (g); CREATE INDEX by_both ON r (n, id)")
			for step := range 12 {
				exec(t, db, sourceWrite(r, kind))
				switch step {
				case 2, 6:
					seal(t, db)
				case 4:
					db = reopen(t, db, dir)
				case 8:
					exec(t, db, fmt.Sprintf("ALTER %s r TRIM BEFORE 8", kind))
				}
				for _, where := range []string{"g = 'a'", "g IN ('b', 'c') AND id > 1", "n = 1 AND id IN (0, 1, 2)"} {
					want, err := answer(t, db, "SELECT _leat_seq, * FROM r WHERE ("+where+") IS TRUE")
					if err != nil {
						t.Fatal(err)
					}
					expect(t, db, "SELECT _leat_seq, * FROM r WHERE "+where, want)
				}
			}
			seal(t, db)
			explains := func(where, want string) {
				plan, err := answer(t, db, "EXPLAIN FROM r WHERE "+where)
				if err != nil || !strings.Contains(plan, ": r "+want+" ") {
					t.Errorf("%s is read by %q, %v; want %s", where, plan, err, want)
				}
			}
			explains("g = 'a'", "index by_g")
			explains("id = 1 AND n = 1", "index by_both")
			explains("n = 1", "scan")
			refused(t, db, fmt.Sprintf("ALTER %s r DROP g", kind), leat.ErrInvalid, "by_g")
			exec(t, db, "DROP INDEX by_g")
			explains("g = 'a'", "scan")
		})
	}
}
