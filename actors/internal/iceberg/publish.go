package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/archive/bucket"
	"github.com/leatdb/leat/journal/timeline"
)

const (
	// A table has new rows at most once in rowsEvery, and a trim at most once in trimsEvery, unless someone waits.
	rowsEvery, trimsEvery = 5 * time.Minute, time.Minute
	// Neither is more than one of so many parts of the window.
	partsOfWindow = 28

	indexKey = archive.IcebergFolder + "tables.json"
)

// Source is a state that the archive has, with all its files. The store must keep those during a call.
type Source struct {
	State  *journal.State
	Link   archive.Link
	Chain  archive.Chain
	Now    timeline.Moment
	Logger *slog.Logger
	// Confirm returns nil if the archive is still this store's.
	Confirm func(context.Context) error
}

// Tables keeps the tables of one archive, for one writer. It takes one call at a time, which may be made again after
// an error. The zero value is ready for use.
type Tables struct {
	index    map[string]shown // by folder; nil until it has been read
	unstored bool             // the bucket has an older index
	attempts map[string]*attempts
}

// shown is what the index says of a table. If it is lost or out of date, that only costs a snapshot.
type shown struct {
	Mark      mark            `json:"mark"`
	At        timeline.Moment `json:"at"`
	TrimmedAt timeline.Moment `json:"trimmed_at,omitempty"`
	// Withdrawn is when the relation was found to be dropped or damaged, or 0.
	Withdrawn timeline.Moment `json:"withdrawn,omitempty"`
}

// mark changes whenever a table should.
type mark struct {
	Pressing pressing `json:"pressing"`
	First    uint64   `json:"first"`
	Head     uint64   `json:"head"`
	Names    uint64   `json:"names"` // a hash of the relation's and its segments'
}

// pressing is the part of a mark whose changes are shown at once.
type pressing struct {
	Writer  uint64          `json:"writer"`
	Version int             `json:"version"`
	Erasure uint64          `json:"erasure"` // the relation's last
	Erased  timeline.Moment `json:"erased"`  // as in the link
}

func (s *Source) markOf(r *journal.Relation) mark {
	names := xxh3.HashString(r.Name)
	for _, stored := range r.Extents().Segments() {
		names = xxh3.HashStringSeed(stored.File.Name, names)
	}
	p := pressing{Writer: s.Link.Writer, Version: r.Version().Number, Erasure: r.Erased, Erased: s.Link.Erased}
	return mark{Pressing: p, First: r.First(), Head: r.Head(), Names: names}
}

// dueAfter returns when a table that is out of date is due for its next snapshot.
func (s *Source) dueAfter(last shown, next mark) timeline.Moment {
	after := func(since timeline.Moment, wait time.Duration) timeline.Moment {
		if since > s.Now { // the clock has gone back
			return s.Now
		}
		return since + timeline.Moment(min(wait, s.State.Archive().Window/partsOfWindow).Microseconds())
	}
	switch {
	case last.Withdrawn != 0:
		return after(last.At, rowsEvery)
	case last.Mark.Pressing != next.Pressing:
		return s.Now
	case last.Mark.First != next.First:
		return min(after(last.TrimmedAt, trimsEvery), after(last.At, rowsEvery))
	}
	return after(last.At, rowsEvery)
}

// Publish brings up to date the tables that are due or, if all is set, every one. It returns when it should be called
// again even if the state stays the same, or 0.
func (ts *Tables) Publish(ctx context.Context, s *Source, all bool) (again timeline.Moment, _ error) {
	if err := ts.loadIndex(ctx, s); err != nil {
		return 0, err
	}
	dropped := maps.Clone(ts.index)
	for r := range s.State.Relations() {
		t := table{s, r.IcebergFolder()}
		last, next := ts.index[t.folder], s.markOf(r)
		delete(dropped, t.folder)
		if t.folder == "" || last.Mark == next && last.Withdrawn == 0 {
			continue
		}
		if due := s.dueAfter(last, next); !all && due > s.Now {
			if last.Withdrawn == 0 { // damage does not pass with time
				again = earlier(again, due)
			}
		} else if err := ts.update(ctx, t, r, next); err != nil {
			return 0, err
		}
	}
	for _, folder := range slices.Sorted(maps.Keys(dropped)) {
		if dropped[folder].Withdrawn == 0 {
			if err := ts.withdraw(ctx, table{s, folder}, 0); err != nil {
				return 0, err
			}
		}
	}
	return again, ts.storeIndex(ctx, s)
}

// earlier returns the earlier of two moments, of which 0 stands for never.
func earlier(a, b timeline.Moment) timeline.Moment {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// update adds a snapshot. If rows cannot be read for damage it withdraws the table, which must neither lack rows nor
// hold up the other tables or an erasure.
func (ts *Tables) update(ctx context.Context, t table, r *journal.Relation, next mark) error {
	if ts.attempts[t.folder] == nil {
		ts.attempts[t.folder] = new(attempts)
	}
	err := t.addSnapshot(ctx, r, ts.attempts[t.folder])
	if errors.Is(err, errUnreadable) {
		t.Logger.Error("leat: a relation has no Iceberg table until its files are repaired",
			"relation", r.Name, "cause", err)
		return ts.withdraw(ctx, t, t.Now)
	}
	if err != nil {
		return err
	}
	last := ts.index[t.folder]
	if last.At != 0 && last.Mark.First != next.First {
		last.TrimmedAt = t.Now
	}
	ts.note(t, shown{Mark: next, At: t.Now, TrimmedAt: last.TrimmedAt})
	return nil
}

// withdraw keeps the table's mark, which says whether its files are from before an erasure. tried is 0 for a drop.
func (ts *Tables) withdraw(ctx context.Context, t table, tried timeline.Moment) error {
	if err := t.withdraw(ctx); err != nil {
		return err
	}
	last := ts.index[t.folder]
	ts.note(t, shown{Mark: last.Mark, At: tried, Withdrawn: earlier(last.Withdrawn, t.Now)})
	return nil
}

func (ts *Tables) note(t table, now shown) {
	ts.index[t.folder], ts.unstored = now, true
	delete(ts.attempts, t.folder)
}

func (ts *Tables) loadIndex(ctx context.Context, s *Source) error {
	if ts.index != nil {
		return nil
	}
	data, err := s.read(ctx, indexKey)
	if err != nil {
		return err
	}
	if json.Unmarshal(data, &ts.index) != nil || ts.index == nil {
		ts.index = map[string]shown{}
	}
	maps.DeleteFunc(ts.index, func(folder string, _ shown) bool { return tableFolder.FindString(folder) != folder })
	ts.attempts = map[string]*attempts{}
	return nil
}

func (ts *Tables) storeIndex(ctx context.Context, s *Source) error {
	if !ts.unstored {
		return nil
	}
	data, _ := json.Marshal(ts.index) // it has no type that can fail
	err := s.Chain.Bucket.Put(ctx, indexKey, bucket.Bytes(data))
	ts.unstored = err != nil
	return err
}
