package read

import (
	"slices"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// This file finds what an erasure must name. That is more than any other read sees: all that is stored.

// EachStored calls visit with the plain rows of every stored change after a sequence number, trimmed or not, and with
// the old rows of the updates under their updates' numbers. After 0 it also gives the rows that only checkpoints have.
func EachStored(r Relation, after uint64, visit func(*extent.Run) error) error {
	set := r.Extents()
	if after == 0 || after < set.Reclaimed {
		if err := eachCheckpointed(r.Table(), visit); err != nil {
			return err
		}
	}
	return eachChange(set, after, func(run *extent.Run) error {
		if !run.HasChanges() {
			return visit(run)
		}
		var data []byte
		for i := range run.Rows.Len() {
			_, row, _ := run.Change(i)
			data = append(data, row...)
		}
		plain := *run
		plain.Rows = catalog.TrustedBatch(run.Version.Schema, data)
		err := visit(&plain)
		if olds, _ := run.Olds(); olds != nil && err == nil {
			err = visit(olds)
		}
		return err
	})
}

// EachSelected is [EachStored] for the rows that a selector matches. In a stream it uses bounds and indexes.
func EachSelected(r Relation, s *Selector, after uint64, visit func(*extent.Run) error) error {
	set := r.Extents()
	if set.HasRows() {
		return EachStored(r, after, func(run *extent.Run) error {
			if run = s.Apply(run); run == nil {
				return nil
			}
			return visit(run)
		})
	}
	for rows := newReader(set, s, max(after, set.Reclaimed)+1, set.Head.Last); !rows.done(); {
		run, err := rows.step()
		if run != nil {
			err = visit(run)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// EachMerged gives the whole rows that an attribute table has had since a sequence number, trimmed or not. Its
// observations would not do, as each has only some of a row's values.
func EachMerged(r Relation, after uint64, visit func(*extent.Run) error) error {
	set := r.Extents()
	visitStep := func(run *extent.Run, step *messages.Commit) error {
		if step.Rows.Len() == 0 {
			return nil
		}
		return visit(extent.RunOf(run.Version, step, step.Rows))
	}
	if after == set.Head.Last {
		return nil
	}
	if after >= set.Trimmed.Last {
		return Changes(r, after, set.Head.Last, visitStep)
	}
	// The files may have observations from before the first checkpoint. If they lack still earlier ones, that
	// checkpoint's values stand in for those.
	start := new(extent.Checkpoint)
	if set.Reclaimed > 0 {
		start = set.CheckpointAt(set.Trimmed.Last)
	}
	oldest, err := r.Table().Restore(start)
	if err != nil {
		return err
	}
	v := set.Version()
	oldest.Ascend("", func(_ string, row table.Row) bool {
		rows := catalog.TrustedBatch(v.Schema, row.As(v))
		err = visit(&extent.Run{Version: v, Rows: rows, First: row.Seq, Commits: []timeline.Stamp{*row.Commit}})
		return err == nil
	})
	if err != nil {
		return err
	}
	return eachStep(r, oldest.Merger(), timeline.Span{From: set.Reclaimed + 1, Through: set.Head.Last}, visitStep)
}

func eachChange(set *extent.Set, after uint64, visit func(*extent.Run) error) error {
	return set.Each(timeline.Span{From: max(after, set.Reclaimed) + 1, Through: set.Head.Last}, visit)
}

// eachCheckpointed gives the rows of the first checkpoint whose changes are no longer stored. Any that a later
// checkpoint has are in that one too.
func eachCheckpointed(t table.Table, visit func(*extent.Run) error) error {
	if t.Reclaimed == 0 || len(t.Checkpoints) == 0 {
		return nil
	}
	restored, err := t.Restore(t.Checkpoints[0])
	if err != nil {
		return err
	}
	rows := &currentReader{reader: newReader(t.Set, new(Selector), 0, 0), table: t, listed: true}
	restored.Ascend("", func(_ string, row table.Row) bool {
		if row.Seq <= t.Reclaimed {
			rows.left = append(rows.left, &row)
		}
		return true
	})
	slices.SortFunc(rows.left, bySeq)
	for rows.version = t.Versions()[t.Checkpoints[0].VersionNumber]; !rows.done(); {
		run, err := rows.step()
		if err == nil {
			err = visit(run)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Histories returns the numbers of all that is stored of the same rows of a table as some numbers are. It returns
// those of a stream or a view as they are.
func Histories(r Relation, matched timeline.Numbers) (timeline.Numbers, error) {
	switch v := r.Extents().Version(); {
	case matched.Empty():
	case v.Keyless:
		return keylessHistories(r.Extents(), matched)
	case v.RowKey != nil:
		return keyedHistories(r, matched)
	}
	return matched, nil
}

func keyedHistories(r Relation, matched timeline.Numbers) (timeline.Numbers, error) {
	eachKey := func(wanted func(seq uint64) bool, visit func(key []byte, seq uint64)) error {
		return EachStored(r, 0, func(run *extent.Run) error {
			var key []byte
			for row := range run.Rows.Len() {
				if seq := run.Seq(row); wanted(seq) {
					key = run.Version.RowKey.AppendRow(key[:0], run.Rows, row)
					visit(key, seq)
				}
			}
			return nil
		})
	}
	keys := map[string]bool{}
	if err := eachKey(matched.Has, func(key []byte, _ uint64) { keys[string(key)] = true }); err != nil {
		return timeline.Numbers{}, err
	}
	var seqs []uint64
	err := eachKey(func(seq uint64) bool { return !matched.Has(seq) }, func(key []byte, seq uint64) {
		if keys[string(key)] {
			seqs = append(seqs, seq)
		}
	})
	return matched.Union(timeline.NumbersOf(seqs...)), err
}

// keylessHistories follows, both ways, the number that each change has of the row which it ends.
func keylessHistories(set *extent.Set, matched timeline.Numbers) (timeline.Numbers, error) {
	type link struct{ ended, by uint64 }
	var links []link
	err := eachChange(set, 0, func(run *extent.Run) error {
		for row := range run.Rows.Len() {
			if ended := run.Version.Ended(run.Rows, row); ended != 0 {
				links = append(links, link{ended, run.Seq(row)})
			}
		}
		return nil
	})
	var seqs []uint64
	found := map[uint64]bool{}
	follow := func(from, to uint64) {
		if matched.Has(from) || found[from] {
			found[to], seqs = true, append(seqs, to)
		}
	}
	for _, l := range links {
		follow(l.ended, l.by)
	}
	for _, l := range slices.Backward(links) {
		follow(l.by, l.ended)
	}
	return matched.Union(timeline.NumbersOf(seqs...)), err
}

// EachResidue calls visit with each encoded routing key that a residue has, and its last sequence number there.
// To erase that number is to remove the key. The key is valid only during the call. If its rows were damaged, only
// its hash is stored, and it is nil unless it is one of the known keys.
func EachResidue(set *extent.Set, visit func(key []byte, last uint64), known ...string) error {
	byHash := map[string][]byte{}
	if slices.ContainsFunc(set.Residues, func(s *extent.Segment) bool { return s.Hashed }) {
		for _, key := range known {
			byHash[string(hashedKey(set, key))] = []byte(key)
		}
	}
	for _, residue := range set.Residues {
		err := residue.Each(func(run *extent.Run) error {
			for row := range run.Rows.Len() {
				key, last := extent.ResidueRow(run, row)
				if residue.Hashed {
					key = byHash[string(key)]
				}
				if !set.Holes().Has(last) {
					visit(key, last)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
