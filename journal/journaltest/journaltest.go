// Package journaltest gives tests a journal on a real disk, with no actors, and a clock that they set.
package journaltest

import (
	"errors"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/compact"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// Line is the row of the stream "logs".
type Line struct {
	Session string `leat:"session,key,identity"`
	Number  int32  `leat:"number,identity"`
	Body    *string
}

// Must returns a value, and panics on an error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Store is a journal that closes with its test.
type Store struct {
	*journal.Journal
	Disk disk.Disk
	Dir  string
	Now  timeline.Moment

	t     testing.TB
	epoch uint64
}

// New returns a store with the empty stream "logs".
func New(t testing.TB) *Store {
	s := Open(t, t.TempDir())
	Create[Line](s, "logs")
	return s
}

// Open returns the store in a directory, which it makes if there is none.
func Open(t testing.TB, dir string) *Store {
	s := &Store{t: t, Dir: dir, Now: 1000}
	t.Cleanup(s.Close)
	s.Reopen()
	return s
}

// Close closes the journal, if it is open.
func (s *Store) Close() {
	if s.Journal == nil {
		return
	}
	if err := s.Journal.Close(); err != nil {
		s.t.Error(err)
	}
	s.Journal = nil
}

// Reopen closes the journal and opens it again.
func (s *Store) Reopen() {
	s.t.Helper()
	if err := s.TryReopen(func(d disk.Disk) disk.Disk { return d }); err != nil {
		s.t.Fatal(err)
	}
}

// TryReopen is Reopen that may fail, and that lets the test stand between the journal and its disk.
func (s *Store) TryReopen(wrap func(disk.Disk) disk.Disk) (err error) {
	s.Close()
	format := journal.Format(journal.FirstEntry(s.Now, rand.Uint64()))
	s.Disk, s.epoch = Must(disk.Open(s.t.Context(), s.Dir, format)), rand.Uint64()
	if s.Journal, err = journal.Open(wrap(s.Disk), rand.Uint64()); err != nil {
		return errors.Join(err, s.Disk.Close())
	}
	return nil
}

// Fork returns a copy of the store as it is now.
func (s *Store) Fork() *Store {
	dir := s.t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(s.Dir)); err != nil {
		s.t.Fatal(err)
	}
	return Open(s.t, dir)
}

// Entry returns an entry with some operations, in the epoch of this opening.
func (s *Store) Entry(ops ...op.Op) op.Entry {
	if !s.State().InEpoch(s.epoch) {
		Must(s.Append(op.Entry{Now: s.Now, Ops: []op.Op{&op.BeginEpoch{ID: s.epoch}}}, nil))
	}
	return op.Entry{Now: s.Now, Ops: ops}
}

// Do stores some operations, none of which may be refused.
func (s *Store) Do(ops ...op.Op) []journal.Result {
	s.t.Helper()
	results := Must(s.Append(s.Entry(ops...), nil)).Results
	for i, result := range results {
		if result.Refusal != nil {
			s.t.Fatalf("operation %d, a %T, is refused: %v", i, ops[i], result.Refusal)
		}
	}
	return results
}

// Create makes a relation with the columns of a struct.
func Create[T any](s *Store, name string) {
	s.Do(&op.Create{Definition: Must(Must(messages.DefinitionOf[T](name)).Checked())})
}

// Relation returns one as it is now.
func (s *Store) Relation(name string) *journal.Relation {
	return Must(s.State().Lookup(messages.Target{Name: name}))
}

// Alter changes a relation.
func (s *Store) Alter(name string, change messages.Alteration) {
	s.Do(Must(s.Relation(name).Alteration(change)))
}

// CreateIndex makes an index.
func (s *Store) CreateIndex(name, on string, columns ...string) {
	s.Do(&op.Derive{
		Definition: messages.Definition{Name: name, Kind: messages.Index},
		Derivation: catalog.Derivation{Sources: []uint64{s.Relation(on).Generation()}, Columns: columns},
	})
}

// Encode returns some structs as rows of a version.
func Encode[T any](v *catalog.Version, rows ...T) *messages.Batch {
	return Must(messages.Encode(v.Schema, messages.Limits{}, messages.Structs(rows)))
}

// Commit returns the operation that appends lines to a stream, after so many others that are not stored yet.
func (s *Store) Commit(name string, pending int, lines ...Line) *op.Append {
	r := s.Relation(name)
	rows := op.BatchRows(r.Version(), Encode(r.Version(), lines...))
	return &op.Append{Generation: r.Generation(), First: r.Head() + 1 + uint64(pending), Rows: rows}
}

// Write commits lines to "logs".
func (s *Store) Write(lines ...Line) messages.Receipt {
	result := s.Do(s.Commit("logs", 0, lines...))[0]
	return result.Receipt(result.Relation.Cursors())
}

// Finish runs a task on a relation to its end, and returns its operation.
func (s *Store) Finish(name string, task compact.Task, sizes extent.Sizes) op.Op {
	job := compact.Begin(s.Relation(name), task, sizes)
	for {
		if done := Must(job.Step()); done != nil {
			return done
		}
	}
}

// Seal moves the first runs of a relation's tail into a segment.
func (s *Store) Seal(name string) {
	r := s.Relation(name)
	task, _ := compact.TailTask(r.Extents(), extent.DefaultSizes(), r.Head())
	s.Do(s.Finish(name, task, extent.DefaultSizes()))
}

// Scan returns the rows that a scan gives.
func Scan[T any](r *journal.Relation, spec read.ScanSpec) []T {
	var rows []T
	for scan := Must(read.NewScan(r, spec)); !scan.Done(); {
		rows = append(rows, Must(messages.Decode[T](Must(scan.Next())))...)
	}
	return rows
}
