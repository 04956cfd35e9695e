package main

import (
	"database/sql"
	"path/filepath"
	"strings"

	_ "github.com/mattn/go-sqlite3"
)

// sqlite has WAL, synchronous=FULL, a cache of 256 MB and prepared statements. It is given no
// context, since with one that can be cancelled the driver starts a goroutine in each call.
type sqlite struct {
	*sql.DB
	b         *bench
	one, many *sql.Stmt
}

// sqliteRows is how many rows go in one INSERT, which is quicker than one each.
const sqliteRows = 100

func (b *bench) sqlite() *sqlite {
	const settings = "?_journal_mode=WAL&_synchronous=FULL&_cache_size=-262144&_mutex=no"
	db := must(sql.Open("sqlite3", filepath.Join(b.tempDir(), "lite.db")+settings))
	b.cleanup(func() { _ = db.Close() })
	db.SetMaxOpenConns(1) // it has one writer anyway, and the others then queue without polling
	must(db.Exec("CREATE TABLE rows (seq INTEGER PRIMARY KEY, " +
		"session TEXT NOT NULL, line INTEGER NOT NULL, value REAL NOT NULL, body TEXT NOT NULL)"))
	const insert = "INSERT INTO rows (session, line, value, body) VALUES (?, ?, ?, ?)"
	s := &sqlite{DB: db, b: b}
	s.one, s.many = s.prepare(insert), s.prepare(insert+strings.Repeat(", (?, ?, ?, ?)", sqliteRows-1))
	return s
}

func (s *sqlite) prepare(text string) *sql.Stmt {
	statement := must(s.Prepare(text))
	s.b.cleanup(func() { _ = statement.Close() })
	return statement
}

// index gives it what an identity and a routing key give Leat.
func (s *sqlite) index() *sqlite {
	must(s.Exec("CREATE INDEX by_identity ON rows (session, line)"))
	return s
}

func (*sqlite) name() string { return "sqlite" }

func (s *sqlite) append(_ int, rows []row) {
	if r := &rows[0]; len(rows) == 1 {
		must(s.one.Exec(r.Session, r.Line, r.Value, r.Body))
		return
	}
	tx := must(s.Begin())
	insert, values := tx.Stmt(s.many), make([]any, 0, 4*sqliteRows)
	for i := range rows {
		r := &rows[i]
		values = append(values, r.Session, r.Line, r.Value, r.Body)
		if len(values) == cap(values) {
			must(insert.Exec(values...))
			values = values[:0]
		}
	}
	expect("values left over", len(values), 0)
	check(tx.Commit())
}

// readRows reads the result of a query for whole rows, and returns how many it has.
func readRows(query *sql.Stmt, params ...any) (n int) {
	rows := must(query.Query(params...))
	defer rows.Close()
	for r := new(row); rows.Next(); n++ {
		check(rows.Scan(&r.Session, &r.Line, &r.Value, &r.Body))
	}
	check(rows.Err())
	return n
}
