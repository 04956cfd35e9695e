//go:build unix

package crash_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

const (
	// killCommitLimit is above any write of a piece but those of bulkWriter.
	killCommitLimit = 64 << 10
	bulkWriter      = "bulk"
)

// operation is something that a kill should land inside.
type operation string

const (
	opBulk    operation = "bulk ingest"
	opSeal    operation = "seal and merge"
	opReclaim operation = "reclaim"
	opTrim    operation = "trim"
	opMigrate operation = "migration"
)

// during reports the start and the end of an operation. number is what the audit must find once it has
// happened: the stream's first sequence number after a trim, or its count of migrations.
func (v *worker) during(op operation, number uint64, do func() error) error {
	v.tell(report{Kind: reportBegun, Op: op, Number: number})
	if err := do(); err != nil {
		return err
	}
	v.tell(report{Kind: reportEnded, Op: op, Number: number})
	return nil
}

func (v *worker) alter(op operation, number uint64, change messages.Alteration) error {
	return v.during(op, number, func() error { return rig.ErrorOf(v.db.Alter(v.ctx, v.name, change)) })
}

func (v *worker) ingestBulk(rows []piece, option leat.WriteOption) (receipt leat.Receipt, err error) {
	err = v.during(opBulk, 0, func() error {
		receipt, err = v.ingest(rows, option)
		return err
	})
	return receipt, err
}

// repeating makes a workload of a step, which is given the stream as it is.
func repeating(stream string, step func(*worker, leat.Relation) error) workload {
	return workload{stream: stream, run: func(v *worker) error {
		for {
			relation, err := v.stream.Describe(v.ctx)
			if err != nil {
				return err
			}
			if err := step(v, relation); err != nil {
				return err
			}
		}
	}}
}

// sealStep seals a stream that others write. Each new segment is merged with the one before.
func sealStep(v *worker, _ leat.Relation) error {
	return v.during(opSeal, 0, func() error { return v.db.Seal(v.ctx, v.name) })
}

// migrateStep replaces the stream's extra column with the next in number.
func migrateStep(v *worker, relation leat.Relation) error {
	definition, err := messages.DefinitionOf[piece](v.name)
	if err != nil {
		return err
	}
	next := migrationsOf(relation) + 1
	extra := messages.Column{Name: fmt.Sprint("extra", next), Type: messages.Type{Kind: messages.KindText}}
	definition.Columns = append(definition.Columns, extra)
	change := messages.MigrateTo{Definition: definition, Drop: []string{fmt.Sprint("extra", next-1)}}
	return v.alter(opMigrate, next, change)
}

func migrationsOf(relation leat.Relation) (n uint64) {
	_, _ = fmt.Sscanf(relation.Columns[len(relation.Columns)-1].Name, "extra%d", &n)
	return n
}

// trimStep writes to a new key, trims all before that, and at times has the space freed.
func trimStep(v *worker, relation leat.Relation) error {
	if err := v.write((*worker).append, fmt.Sprint("after ", relation.Last), 1, leat.IfSeq(relation.Last)); err != nil {
		return err
	}
	if err := v.alter(opTrim, relation.Last+1, messages.Trim{Before: relation.Last + 1}); err != nil {
		return err
	}
	if relation.Last%4 != 0 { // so that the time goes to trims as well
		return nil
	}
	return v.during(opReclaim, 0, func() error { return v.db.Seal(v.ctx, v.name) })
}

// auditAlterations checks that a trim or a migration is there if it was acknowledged, and only if it was asked for.
func (w *auditor) auditAlterations(g *knownGeneration, relation leat.Relation) {
	for op, found := range map[operation]uint64{opTrim: relation.First, opMigrate: migrationsOf(relation)} {
		if found != g.ended[op] && found != g.begun[op] {
			w.Errorf("the %s of %s is at %d, but %d was acknowledged and %d asked for",
				op, g.name, found, g.ended[op], g.begun[op])
		}
		g.ended[op], g.begun[op] = found, found
	}
}

func filesIn(dir string) (names []string) {
	entries, _ := os.ReadDir(filepath.Join(dir, disk.FolderName))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// listedIn returns the files that a closed store's records name, and those that were in its folder.
func (w *auditor) listedIn(dir string) (listed, present []string) {
	present = filesIn(dir)
	j := rig.Need(journal.Open(rig.Need(disk.Open(w.Context(), dir, nil))(w), 1))(w)
	defer j.Close()
	return slices.Sorted(slices.Values(j.State().FileNames())), present
}

// auditFiles checks a store that has been opened and closed since the kill.
func (w *auditor) auditFiles(dir string) {
	rig.Need(leat.Verify(w.Context(), dir))(w)
	listed, present := w.listedIn(dir)
	rig.Same(w, "the files after a reopening", present, listed)
	if slices.ContainsFunc(filesIn(w.setup.Dir), func(name string) bool { return filepath.Ext(name) == ".new" }) {
		w.figures.inFile++
	}
}
