package read

import (
	"slices"
	"sort"

	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// AppendSteps appends a run as the steps of a subscription, one for each commit.
// Replay and live delivery both come through here, so they are the same.
func AppendSteps(steps []messages.Commit, run *extent.Run, cursors timeline.Cursors) []messages.Commit {
	var buffer timeline.CursorBuffer
	steps = slices.Grow(steps, len(run.Commits))
	start := 0
	for i, commit := range run.Commits {
		end := endOfCommit(run, start, commit.Last)
		if end == start {
			continue
		}
		step := messages.Commit{
			Schema: run.Version.Schema,
			Rows:   run.Rows.Slice(start, end),
			First:  run.Seq(start),
			Last:   commit.Last,
			Time:   commit.Time.Time(),
			Cursor: buffer.After(cursors, commit, len(run.Commits)-i),
		}
		if run.HasChanges() {
			var changes extent.Changes
			for row := start; row < end; row++ {
				changes.Add(run.Change(row))
			}
			changes.Fill(&step)
		}
		if adjacent := run.Seq(end-1)-step.First == uint64(end-start-1); !adjacent {
			step.Seqs = run.Seqs[start:end:end]
		}
		steps, start = append(steps, step), end
	}
	return steps
}

// endOfCommit returns the first row from start on that comes after a sequence number.
func endOfCommit(run *extent.Run, start int, last uint64) int {
	rows := run.Rows.Len()
	if run.Seqs == nil {
		return int(min(max(last+1, run.First)-run.First, uint64(rows)))
	}
	return start + sort.Search(rows-start, func(i int) bool { return run.Seqs[start+i] > last })
}

// Weight returns about how much memory some steps take.
func Weight(steps []messages.Commit) int {
	const overhead = 256
	weight := 0
	for i := range steps {
		weight += overhead + len(steps[i].Rows.Bytes()) + len(steps[i].Old.Bytes()) + 8*len(steps[i].Seqs)
		weight += 16 * len(steps[i].Erased)
	}
	return weight
}

// joinParts merges, in place, adjacent steps that are parts of one commit.
func joinParts(steps []messages.Commit) []messages.Commit {
	joined := steps[:0]
	for i := 0; i < len(steps); {
		j := i + 1
		for j < len(steps) && steps[j].Last == steps[i].Last {
			j++
		}
		joined = append(joined, Join(steps[i:j]))
		i = j
	}
	return joined
}

// Join returns adjacent steps with the same columns as one, with the first's time and cursor.
func Join(parts []messages.Commit) messages.Commit {
	whole := parts[0]
	if len(parts) == 1 {
		return whole
	}
	var batches, olds []*messages.Batch
	onlyInserts := true
	for i := range parts {
		batches = append(batches, parts[i].Rows)
		if parts[i].Old != nil {
			olds = append(olds, parts[i].Old)
		}
		onlyInserts = onlyInserts && parts[i].Ops == nil
	}
	whole.Rows, whole.Seqs, whole.Ops = rows.Concat(batches...), nil, nil
	if olds != nil {
		whole.Old = rows.Concat(olds...)
	}
	last := &parts[len(parts)-1]
	adjacent := last.Seq(last.Rows.Len()-1)-whole.First == uint64(whole.Rows.Len()-1)
	if onlyInserts && adjacent {
		return whole
	}
	for i := range parts {
		for row := range parts[i].Rows.Len() {
			if !onlyInserts {
				whole.Ops = append(whole.Ops, parts[i].Op(row))
			}
			if !adjacent {
				whole.Seqs = append(whole.Seqs, parts[i].Seq(row))
			}
		}
	}
	return whole
}
