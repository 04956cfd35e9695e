package timers

import (
	"encoding/binary"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/table"
)

// This file keeps the column relation up to date when a relation is renamed. A timer goes by its relation's generation,
// so the name is only for those who read the table.

// renamed has the actor read every row again.
type renamed struct{}

// Renamed says that a relation has been renamed.
func (t *Timers) Renamed(state *journal.State) { t.tell(state, renamed{}) }

func isMisnamed(state *journal.State, version *catalog.Version, row table.Row) bool {
	cells := catalog.TrustedBatch(version.Schema, row.As(version))
	cell := func(column string) []byte { return cells.Cell(0, version.Schema.Index(column)) }
	relation := state.Relation(binary.LittleEndian.Uint64(cell("generation")))
	return relation != nil && relation.Name != string(cell("relation"))
}

// correctNames amends as many misnamed rows as may be on their way at once.
func (a *actor) correctNames(state *journal.State, version *catalog.Version) error {
	for ; len(a.misnamed) > 0 && a.firing < maxFiring; a.misnamed = a.misnamed[1:] {
		row, _ := a.rows.Get(a.misnamed[0].key)
		if row.Seq != a.misnamed[0].seq || !isMisnamed(state, version, row) {
			continue
		}
		due, err := decode(version, row)
		if err != nil {
			return err
		}
		due.Relation = state.Relation(uint64(due.Generation)).Name
		a.ask(fired{due: due, renaming: true}, func(c *run.Call) error { return a.streams.Amend(c, due) })
	}
	return nil
}
