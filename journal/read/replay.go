package read

import (
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// Page is one page of a replay.
type Page struct {
	Steps    []messages.Commit
	Position uint64         // every matching row up to here is in this page or an earlier one
	End      timeline.Stamp // of the commit at Position, which ends later only if it is delivered in parts
	Open     bool           // a part of that commit has been given, and its last has not
}

// Inside returns the page after which a replay goes on, once it has given a part of a commit up to the row seen.
func Inside(set *extent.Set, seen uint64) (Page, error) {
	if seen <= set.Trimmed.Last {
		return Page{}, set.ErrTrimmed()
	}
	if seen > set.Head.Last {
		return Page{}, set.ErrAhead(seen)
	}
	end, err := set.CommitOf(seen)
	return Page{Position: seen, End: end, Open: seen < end.Last}, err
}

// Replay returns the commits with matching rows that follow a page, through a sequence number
// that ends a commit. They have about a [Weight] of budget.
func Replay(r Relation, s *Selector, before Page, through uint64, budget int) (Page, error) {
	set := r.Extents()
	if before.Position < set.Trimmed.Last {
		return Page{}, set.ErrTrimmed()
	}
	if before.Open {
		through = before.End.Last
	}
	rows := newReader(set, s, before.Position+1, through)
	rows.bytes, rows.wholeRuns = max(budget, 1), true
	steps, err := readSteps(rows, r.Cursors(), budget)
	if err != nil {
		return Page{}, err
	}
	page := Page{Steps: joinParts(steps), Position: rows.position()}
	if page.End, err = set.CommitOf(page.Position); err != nil {
		return Page{}, err
	}

	n, inside := len(page.Steps), page.Position < page.End.Last
	switch {
	case inside && n > 0 && page.Steps[n-1].Last == page.End.Last:
		page.Steps[n-1].More, page.Steps[n-1].Cursor = true, ""
		page.Open = true
	case inside:
		page.Open = before.Open
	case before.Open && n == 0: // the last part has no matching row, but it has the cursor
		page.Steps = []messages.Commit{emptyPart(r, page.End)}
	}
	return page, nil
}

func emptyPart(r Relation, commit timeline.Stamp) messages.Commit {
	schema := r.Extents().VersionOf(commit.Last).Schema
	return messages.Commit{
		Schema: schema,
		Rows:   messages.NewBuilder(schema, unlimited).Batch(),
		First:  commit.Last + 1,
		Last:   commit.Last,
		Time:   commit.Time.Time(),
		Cursor: r.Cursors().After(commit),
	}
}

// readSteps reads until the budget is spent, and then to the end of the commit, unless that comes in parts.
func readSteps(r *reader, cursors timeline.Cursors, budget int) (steps []messages.Commit, err error) {
	weight, work, ending := 0, 0, false
	for !r.done() {
		work += r.work()
		run, err := r.step()
		if err != nil {
			return nil, err
		}
		if run != nil {
			had := len(steps)
			steps = AppendSteps(steps, run, cursors)
			weight += Weight(steps[had:])
		}
		if ending || r.done() || weight < budget && work < workPerPage {
			continue
		}
		if in := r.set.SegmentAt(r.position()); in != nil && in.Parted {
			break
		}
		commit, err := r.set.CommitOf(r.position())
		if err != nil {
			return nil, err
		}
		r.stopAt(commit.Last)
		ending = true
	}
	return steps, nil
}

// Changes calls visit with the commits after one sequence number and through another, as a subscriber would get
// them, a large one in several pieces. For an attribute table they are the changes of its current rows.
// Each comes with the run that it is a part of.
func Changes(r Relation, after, through uint64, visit func(*extent.Run, *messages.Commit) error) (err error) {
	set := r.Extents()
	if after < set.Trimmed.Last {
		return set.ErrTrimmed()
	}
	var merger *table.Merger
	if set.Kind == messages.AttributeTable {
		if merger, err = r.Table().Merger(after); err != nil {
			return err
		}
	}
	return eachStep(r, merger, timeline.Span{From: after + 1, Through: through}, visit)
}

func eachStep(
	r Relation, merger *table.Merger, span timeline.Span, visit func(*extent.Run, *messages.Commit) error,
) error {
	return r.Extents().Each(span, func(run *extent.Run) error {
		for _, step := range AppendSteps(nil, run, r.Cursors()) {
			if merger != nil {
				merger.Merge(run.Version, &step)
			}
			if err := visit(run, &step); err != nil {
				return err
			}
		}
		return nil
	})
}
