package segment

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/leatdb/leat/identity"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// tester is what testing.T, testing.B and rapid.T share.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// memory is disk.Files. before, if set, runs ahead of each call that can fail.
type memory struct {
	files    map[string][]byte
	open     int
	modified time.Time
	before   func(call string) error
}

func newMemory() *memory { return &memory{files: map[string][]byte{}} }

func (m *memory) call(what, name string, at int64) error {
	if m.before == nil {
		return nil
	}
	return m.before(fmt.Sprint(what, " ", name, " ", at))
}

func (m *memory) Create(name string) (disk.NewFile, error) {
	if err := m.call("create", name, 0); err != nil {
		return nil, err
	}
	m.open++
	return &memoryFile{m: m, name: name}, nil
}

func (m *memory) ReadAt(name string, p []byte, offset int64) error {
	data, ok := m.files[name]
	switch err := m.call("read", name, offset); {
	case err != nil:
		return err
	case !ok:
		return fs.ErrNotExist
	case int(offset)+len(p) > len(data):
		return io.ErrUnexpectedEOF
	}
	copy(p, data[offset:])
	return nil
}

func (m *memory) Stat(name string) (disk.FileState, error) {
	data, ok := m.files[name]
	if !ok {
		return disk.FileState{}, fs.ErrNotExist
	}
	return disk.FileState{Size: int64(len(data)), Modified: m.modified}, m.call("stat", name, 0)
}

func (m *memory) List() ([]string, error) { return slices.Sorted(maps.Keys(m.files)), nil }
func (m *memory) Path(name string) string { return name }

func (*memory) SetAside(string) error { return errors.ErrUnsupported }

func (m *memory) Draft(name string) (disk.Draft, error) {
	m.open++
	return &memoryFile{m: m, name: name}, nil
}

func (m *memory) Remove(name string) error {
	delete(m.files, name)
	return nil
}

type memoryFile struct {
	m     *memory
	name  string
	data  []byte
	ended bool
}

func (f *memoryFile) Write(p []byte) (int, error) {
	f.data = append(f.data, p...)
	return len(p), f.m.call("write", f.name, int64(len(f.data)))
}

func (f *memoryFile) ReadAt(p []byte, offset int64) (int, error) {
	return copy(p, f.data[offset:]), nil
}

func (f *memoryFile) Commit() error {
	f.Abandon()
	f.m.files[f.name] = f.data
	return f.m.call("commit", f.name, 0)
}

func (f *memoryFile) Abandon() {
	if !f.ended {
		f.ended = true
		f.m.open--
	}
}

// schemaOf takes columns such as "a INTEGER" and "b TEXT NOT NULL".
func schemaOf(columns ...string) *messages.Schema {
	var parsed []messages.Column
	for _, column := range columns {
		name, rest, _ := strings.Cut(column, " ")
		spelled, notNull := strings.CutSuffix(rest, " NOT NULL")
		parsed = append(parsed, messages.Column{Name: name, Type: must(messages.ParseType(spelled)), NotNull: notNull})
	}
	return must(messages.NewSchema(parsed...))
}

func plainLayout(schema *messages.Schema) *Layout {
	layout := &Layout{Schema: schema}
	for i := range schema.Len() {
		layout.FieldIDs = append(layout.FieldIDs, int32(2*i+1))
	}
	return layout
}

// fullLayout indexes the whole row, and its first cell.
func fullLayout(schema *messages.Schema) *Layout {
	layout := plainLayout(schema)
	layout.Identity, layout.Stamped, layout.Indexes = []string{schema.Column(0).Name}, true, 2
	layout.Keys = func(rows *messages.Batch) (ids []identity.ID, hashes [][]uint64) {
		hashes = make([][]uint64, 2)
		for i := range rows.Len() {
			id := xxh3.Hash128(rows.Slice(i, i+1).Bytes())
			ids = append(ids, id.Bytes())
			hashes[0], hashes[1] = append(hashes[0], id.Hi), append(hashes[1], xxh3.Hash(rows.Cell(i, 0)))
		}
		return ids, hashes
	}
	return layout
}

const firstSeq = 1001

// stampOf gives commits of seven rows, whose times jump both ways.
func stampOf(row int) Stamp {
	last := uint64(firstSeq + row - row%7 + 6)
	return Stamp{Last: last, Time: int64(last*0x9e3779b97f4a7c15) >> 12}
}

func stampsOf(rows []int) (stamps []Stamp) {
	for _, row := range rows {
		stamps = append(stamps, stampOf(row))
	}
	return slices.Compact(stamps)
}

func count(from, to int) (rows []int) {
	for row := from; row < to; row++ {
		rows = append(rows, row)
	}
	return rows
}

func rowsOf(layout *Layout, batch *messages.Batch, from, to int) Rows {
	rows := Rows{Batch: batch.Slice(from, to), First: uint64(firstSeq + from), Commits: stampsOf(count(from, to))}
	if layout.Keys != nil {
		rows.IDs, rows.Hashes = layout.Keys(rows.Batch)
	}
	return rows
}

// write writes a batch in steps of so many rows, and passes its Info through JSON.
func write(files disk.Files, layout *Layout, sizes Sizes, batch *messages.Batch, step int) (info Info, err error) {
	w := NewWriter(files, "s", layout, sizes, "events")
	for from := 0; from < batch.Len() && err == nil; from += step {
		err = w.Write(rowsOf(layout, batch, from, min(from+step, batch.Len())))
	}
	written, err := w.Finish()
	if err != nil {
		w.Abandon()
		return info, err
	}
	err = json.Unmarshal(must(json.Marshal(written)), &info)
	return info, err
}

func open(files disk.Files, layout *Layout, sizes Sizes, batch *messages.Batch) *Reader {
	return Open(files, NewCache(1<<20), layout, must(write(files, layout, sizes, batch, batch.Len())))
}

// fetch gets rows through Pick, or through Read if they are adjacent. A wrong answer is fatal, and an error is not.
func fetch(t tester, r *Reader, all *messages.Batch, positions []int, maxBytes int) error {
	t.Helper()
	for len(positions) > 0 {
		get := func() (*messages.Batch, []Stamp, error) { return r.Pick(positions, maxBytes) }
		if end := positions[len(positions)-1] + 1; end-positions[0] == len(positions) {
			get = func() (*messages.Batch, []Stamp, error) { return r.Read(positions[0], end, maxBytes) }
		}
		got, stamps, err := get()
		if err != nil {
			return err
		}
		taken := positions[:got.Len()]
		if want := rows.Pick(all, taken); got.Len() == 0 || !bytes.Equal(got.Bytes(), want.Bytes()) {
			t.Fatalf("rows %v are\n%.300x, want\n%.300x", taken, got.Bytes(), want.Bytes())
		}
		if want := stampsOf(taken); r.layout.Stamped && !slices.Equal(stamps, want) {
			t.Fatalf("rows %v have the commits %v, want %v", taken, stamps, want)
		}
		positions = positions[got.Len():]
	}
	return nil
}

func wantRows(t tester, r *Reader, all *messages.Batch) {
	t.Helper()
	if err := fetch(t, r, all, count(0, all.Len()), math.MaxInt); err != nil {
		t.Fatalf("reading every row: %v", err)
	}
}

func batchOf(schema *messages.Schema, rows int, values func(row int) []any) *messages.Batch {
	b := messages.NewBuilder(schema, messages.Limits{Row: 1 << 30, Commit: 1 << 30})
	cells := make([][]byte, schema.Len())
	for row := range rows {
		for i, v := range values(row) {
			cells[i] = must(schema.Column(i).Type.Cell(v))
		}
		if err := b.AppendCells(cells...); err != nil {
			panic(err)
		}
	}
	return b.Batch()
}
