//go:build cgo

package clustertest_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/sim/clustertest"
)

// filesWith returns those in a directory that have some text.
func filesWith(dir, text string) (found []string) {
	must(0, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path) // it may be a directory, or have been removed since
		if bytes.Contains(data, []byte(text)) {
			found = append(found, path)
		}
		return nil
	}))
	return found
}

func TestAnErasureInSQLReachesEveryNodesTablesAndViews(t *testing.T) {
	t.Parallel()
	const person = "q7Zx0Kp2Vw9Ld4Hs"
	ctx, c := t.Context(), clustertest.Open(t, 3)
	db, away := c.Nodes[1], c.Nodes[2]
	must(db.Exec(ctx, `
		CREATE TABLE people (name TEXT PRIMARY KEY, visits BIGINT);
		CREATE MATERIALIZED VIEW totals AS SELECT name, sum(visits) AS visits FROM people GROUP BY name`))
	must(db.Exec(ctx, `INSERT INTO people VALUES ($1, 1), ('bob', 2)`, person))
	must(0, db.Seal(ctx))
	must(db.Exec(ctx, `UPDATE people SET visits = visits + 1`))
	expectNames := func(want int) {
		t.Helper()
		for _, n := range c.Running() {
			const query = `SELECT name FROM people JOIN totals USING (name)`
			names := must(leat.Select[struct{ Name string }](ctx, n.DB, query))
			if len(names) != want {
				t.Errorf("%s has %v", n.Dir, names)
			}
		}
	}
	expectNames(2)
	away.Stop()

	receipt := must(db.Exec(ctx, `ERASE FROM people WHERE name = $1`, person))
	if receipt.Erased != 2 || string(receipt.PendingNodes) != away.Config.Listen {
		t.Errorf("the receipt is %+v", receipt)
	}
	for _, n := range c.Nodes {
		if found := filesWith(n.Dir, person); (len(found) > 0) != (n == away) {
			t.Errorf("in %s the name is in %q", n.Dir, found)
		}
	}

	away.Start()
	expectNames(1)
	var pending []string
	must(db.Erase(ctx, "people", leat.Key(person), leat.PendingNodes(&pending)))
	if found := filesWith(away.Dir, person); len(found) > 0 || len(pending) > 0 {
		t.Errorf("the name is in %q, and %q are pending", found, pending)
	}
}
