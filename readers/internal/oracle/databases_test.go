//go:build cgo

package oracle

import (
	"cmp"
	"errors"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/duck"
)

// result is a statement's columns with their types, and its rows as text, sorted.
type result struct{ columns, rows []string }

func resultOf(schema *messages.Schema, pages iter.Seq2[*messages.Batch, error]) (r result, err error) {
	if schema == nil {
		return r, nil
	}
	for _, c := range schema.Columns() {
		r.columns = append(r.columns, c.Name+" "+c.Type.String())
	}
	for page, err := range pages {
		if err != nil {
			return result{}, err
		}
		for i := range page.Len() {
			r.rows = append(r.rows, spellRow(page, i))
		}
	}
	slices.Sort(r.rows)
	return r, nil
}

func spellRow(page *messages.Batch, row int) string {
	values := make([]string, page.Schema().Len())
	for i, c := range page.Schema().Columns() {
		cell := page.Cell(row, i)
		values[i] = c.Type.Format(cell)
		if cell != nil && (c.Type.Kind == messages.KindUUID || c.Type.Kind == messages.KindTimestampTZ) {
			values[i] = "generated"
		}
	}
	return strings.Join(values, "|")
}

type store struct {
	*leat.Session
	t   *testing.T
	dir string
	db  *leat.DB
}

func openStore(t *testing.T) *store {
	s := &store{t: t, dir: t.TempDir()}
	s.reopen()
	t.Cleanup(s.close)
	return s
}

func (s *store) reopen() {
	s.close()
	db, err := leat.Open(s.t.Context(), s.dir)
	if err != nil {
		s.t.Fatal(err)
	}
	s.db, s.Session = db, db.Session()
}

func (s *store) close() {
	if s.db == nil {
		return
	}
	s.Close()
	if err := s.db.Close(); err != nil {
		s.t.Error(err)
	}
	s.db = nil
}

func (s *store) run(sql string) (result, error) {
	rows, err := s.Query(s.t.Context(), sql)
	if err != nil {
		return result{}, err
	}
	return resultOf(rows.Schema(), rows.Batches())
}

// duckDB has tables of its own, and is given statements as they are written.
type duckDB struct {
	*duck.Conn
	t       *testing.T
	pending []string // BEGIN and the writes that have succeeded since, in a transaction
}

func openDuckDB(t *testing.T) *duckDB {
	db, err := duck.Open(duck.Config{Memory: 1 << 30, OneThread: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(db.Close)
	conn, err := db.Connect()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Release)
	return &duckDB{Conn: conn, t: t}
}

func (d *duckDB) query(sql string) (result, error) {
	rows, err := d.Query(d.t.Context(), sql, nil)
	if err != nil {
		return result{}, err
	}
	defer rows.Close()
	return resultOf(rows.Schema(), func(yield func(*messages.Batch, error) bool) {
		for {
			page, err := rows.Next()
			if page == nil && err == nil || !yield(page, err) {
				return
			}
		}
	})
}

func (d *duckDB) control(word string) error {
	d.pending = nil
	if word == "BEGIN" {
		d.pending = []string{word}
	}
	return d.Exec(d.t.Context(), word)
}

// run returns a step's rows or its refusal. A refusal ends a transaction in DuckDB, so that is begun again.
func (d *duckDB) run(s *step) (r result, refusal *messages.Error) {
	statements := s.bareWrites
	if statements == nil {
		statements = []string{cmp.Or(s.bare, s.sql)}
	}
	r, err := d.atomically(statements, s)
	if err != nil && s.rebuild != "" && cannotAlter.MatchString(err.Error()) {
		r, err = d.atomically([]string{s.rebuild}, s)
	}
	if err != nil && !errors.As(err, &refusal) {
		d.t.Fatal(err)
	}
	return r, refusal
}

func (d *duckDB) atomically(statements []string, s *step) (all result, err error) {
	begins := d.pending == nil && (len(statements) > 1 || strings.Contains(statements[0], ";"))
	if begins {
		d.must("BEGIN")
	}
	for _, sql := range statements {
		var r result
		switch {
		case !s.givesRows:
			err = d.Exec(d.t.Context(), sql)
		case s.writes != nil:
			r, err = d.query("WITH returned AS (" + sql + ") FROM returned")
		default:
			r, err = d.query(sql)
		}
		if err != nil {
			if begins || d.pending != nil {
				d.must("ROLLBACK; " + strings.Join(d.pending, "; "))
			}
			return result{}, err
		}
		all.columns, all.rows = r.columns, append(all.rows, r.rows...)
	}
	if begins {
		d.must("COMMIT")
	} else if d.pending != nil {
		d.pending = append(d.pending, statements...)
	}
	slices.Sort(all.rows)
	return all, nil
}

func (d *duckDB) must(script string) {
	if err := d.Exec(d.t.Context(), script); err != nil {
		d.t.Fatalf("%s: %v", script, err)
	}
}
