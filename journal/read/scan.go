package read

import (
	"cmp"
	"slices"
	"strings"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/table"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// ScanSpec says what a scan reads.
type ScanSpec struct {
	Columns       []string // may name system columns; if empty, the relation's own
	From, Through uint64   // inclusive; 0 is no bound. For a table, Through must end a commit.
	messages.Selection
}

// Scan gives the rows that a relation holds, in sequence order, with its current columns. A table's
// are its current rows as of Through, each under the number of its last change.
type Scan struct {
	// PageBytes is about how much Next returns at once.
	PageBytes int
	*Projection
	reader *reader
	source source // the reader, or what reads current rows in its place
}

type source interface {
	done() bool
	step() (*extent.Run, error)
	work() int
}

// NewScan starts a scan. It reads nothing yet.
func NewScan(r Relation, spec ScanSpec) (*Scan, error) {
	set := r.Extents()
	selector, err := Select(set.Entry, spec.Selection)
	if err != nil {
		return nil, err
	}
	projection, err := Project(set.Entry, spec.Columns)
	if err != nil {
		return nil, err
	}
	return scanOf(r, selector, projection, spec.From, cmp.Or(spec.Through, set.Head.Last)), nil
}

// ScanSelected starts a scan of all that a selector picks.
func ScanSelected(r Relation, selector *Selector) *Scan {
	set := r.Extents()
	return scanOf(r, selector, projectionTo(set.Version()), 0, set.Head.Last)
}

func scanOf(r Relation, selector *Selector, projection *Projection, from, through uint64) *Scan {
	set := r.Extents()
	reader := newReader(set, selector, from, through)
	s := &Scan{PageBytes: extent.StepBytes, Projection: projection, reader: reader, source: reader}
	if set.HasRows() {
		s.source = &currentReader{reader: reader, table: r.Table(), version: set.Version()}
	} else {
		reader.next = max(from, set.First())
	}
	return s
}

// Selector returns what picks its rows.
func (s *Scan) Selector() *Selector { return s.reader.selector }

// Include has a scan that has not begun, and that goes up to the head, show a transaction's own writes too.
func (s *Scan) Include(own *Own) {
	if current, ok := s.source.(*currentReader); ok {
		current.own = own
	} else if own != nil {
		s.source = &ownReader{reader: s.reader, left: own.Runs}
	}
}

// Narrow confines a scan that has not begun to a range, inclusive.
func (s *Scan) Narrow(from, through uint64) {
	s.reader.next = max(s.reader.next, from)
	s.reader.through = min(s.reader.through, through)
}

// Done reports whether every row has been returned.
func (s *Scan) Done() bool { return s.source.done() }

// Next returns some more rows, possibly none, or nil after the last.
func (s *Scan) Next() (*messages.Batch, error) {
	if s.Done() {
		return nil, nil
	}
	s.reader.bytes = s.PageBytes
	var unchanged []*messages.Batch
	projected := messages.NewBuilder(s.schema, unlimited)
	for size, work := 0, 0; size <= s.PageBytes/2 && work < workPerPage && !s.Done(); {
		work += s.source.work()
		run, err := s.source.step()
		if err != nil {
			return nil, err
		}
		if run == nil {
			continue
		}
		size += len(run.Rows.Bytes())
		if s.Keeps(run.Version) {
			unchanged = append(unchanged, run.Rows)
		} else if err := s.appendTo(projected, run); err != nil {
			return nil, err
		}
	}
	if projected.Len() == 0 && len(unchanged) > 0 {
		return rows.Concat(unchanged...), nil
	}
	// Only rows of the current version are unchanged, and those come last.
	return rows.Concat(append([]*messages.Batch{projected.Batch()}, unchanged...)...), nil
}

// Close does nothing: a scan holds only memory.
func (s *Scan) Close() {}

// currentReader reads current rows: those whose last change is in its reader's span, as they were at
// the end of that. It gives them in the order of their last changes.
type currentReader struct {
	*reader
	table   table.Table
	version *catalog.Version // of the rows that it gives
	own     *Own
	listed  bool
	left    []*table.Row
}

func (r *currentReader) done() bool { return r.listed && len(r.left) == 0 }

func (*currentReader) work() int { return 1 }

func (r *currentReader) step() (*extent.Run, error) {
	if !r.listed {
		if err := r.list(); err != nil || len(r.left) == 0 {
			return nil, err
		}
	}
	run := &extent.Run{Version: r.version, First: r.left[0].Seq}
	var data []byte
	for len(r.left) > 0 && (data == nil || len(data) < r.bytes) {
		row := r.left[0]
		r.left = r.left[1:]
		data = append(data, row.As(run.Version)...)
		run.Seqs = append(run.Seqs, row.Seq)
		if n := len(run.Commits); n == 0 || run.Commits[n-1].Last < row.Seq {
			run.Commits = append(run.Commits, *row.Commit)
		}
	}
	run.Rows = catalog.TrustedBatch(run.Version.Schema, data)
	return r.selector.Apply(run), nil
}

// list finds the rows that may match.
func (r *currentReader) list() error {
	current, err := r.table.RowsAt(r.through)
	if err != nil {
		return err
	}
	prefixes := r.selector.keyPrefixes
	if index := r.selector.index; index != nil {
		if prefixes, err = r.table.Find(index, current, r.selector.fingerprints); err != nil {
			return err
		}
		if prefixes != nil && r.own != nil { // the index lacks those
			prefixes = slices.Compact(slices.Sorted(slices.Values(append(prefixes, r.own.rowKeys()...))))
		}
	}
	current = r.own.Over(current)
	var rows []table.Row
	if prefixes == nil {
		prefixes, rows = []string{""}, make([]table.Row, 0, current.Len())
	}
	for _, prefix := range prefixes {
		current.Ascend(prefix, func(key string, row table.Row) bool {
			if !strings.HasPrefix(key, prefix) {
				return false
			}
			if row.Seq >= r.next {
				rows = append(rows, row)
			}
			return true
		})
	}
	r.left, r.listed = make([]*table.Row, len(rows)), true // pointers, which are quicker to sort
	for i := range rows {
		r.left[i] = &rows[i]
	}
	slices.SortFunc(r.left, bySeq)
	return nil
}

func bySeq(a, b *table.Row) int { return cmp.Compare(a.Seq, b.Seq) }
