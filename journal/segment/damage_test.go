package segment

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/leatdb/leat/identity"
	"github.com/leatdb/leat/messages"
)

var smallSizes = Sizes{PageRows: 3, GroupRows: 6}

// small has a dictionary, a compressed column, NULLs and nesting.
func small() (*Layout, *messages.Batch) {
	schema := schemaOf("key TEXT NOT NULL", "text TEXT", "list BIGINT[]")
	return fullLayout(schema), batchOf(schema, 8, func(row int) []any {
		return []any{[]string{"even", "odd"}[row%2], strings.Repeat("ab", 30+row), []any{row, nil}}
	})
}

// use reads a small segment in every way that does not check whole files. A wrong answer is fatal.
func use(t *testing.T, r *Reader, batch *messages.Batch) []error {
	t.Helper()
	_, hashes := r.layout.Keys(batch)
	stamp, stampErr := r.Stamp(7)
	if stampErr == nil && stamp != stampOf(7) {
		t.Fatalf("the last commit is %v", stamp)
	}
	errs := []error{stampErr, fetch(t, r, batch, count(0, 8), math.MaxInt)}
	for index, want := range [][]int{{1}, {1, 3, 5, 7}} {
		got, err := r.Find(index, hashes[index][1:2], 0, 8, 8)
		errs = append(errs, err)
		if err == nil && !slices.Equal(got, want) {
			t.Fatalf("index %d has the rows %v, want %v", index, got, want)
		}
	}
	return errs
}

func TestDamageGivesTheRightAnswerOrCorrupt(t *testing.T) {
	layout, batch := small()
	files := newMemory()
	info := must(write(files, layout, smallSizes, batch, 8))
	for i, name := range info.Files() {
		try := func() {
			r, backup := Open(files, NewCache(1<<20), layout, info), newMemory()
			check := []func(context.Context) error{r.Check, r.CheckIndex}[i]
			whole := []error{check(t.Context()), r.Copy(t.Context(), backup)}
			failed := slices.DeleteFunc(use(t, r, batch), func(err error) bool { return err == nil })
			for _, err := range append(whole, failed...) {
				if !errors.Is(err, messages.ErrCorrupt) || !strings.Contains(err.Error(), name) {
					t.Fatalf("damage to %s gave %v", name, err)
				}
			}
			if len(backup.files) > 0 || backup.open > 0 {
				t.Fatalf("a copy of the damaged %s left files behind", name)
			}
		}
		good := files.files[name]
		for at := range good {
			files.files[name] = bytes.Clone(good)
			files.files[name][at] ^= 1 << (at % 8)
			try()
			files.files[name] = good[:at]
			try()
		}
		delete(files.files, name)
		try()
		files.files[name] = good
	}
}

// useEveryWay writes a segment, and does all that can be done with it.
func useEveryWay(t *testing.T, files, backup *memory) error {
	layout, batch := small()
	info, err := write(files, layout, smallSizes, batch, 5)
	if err != nil {
		if len(files.files) > 0 {
			t.Fatalf("an abandoned writer left %v", must(files.List()))
		}
		return err
	}
	r, ctx := Open(files, NewCache(700), layout, info), t.Context()
	errs := append(use(t, r, batch), r.Check(ctx), r.Rebuild(ctx), r.CheckIndex(ctx), r.Copy(ctx, backup))
	return errors.Join(errs...)
}

// watched runs useEveryWay with a hook on every call to the files.
func watched(t *testing.T, before func(call string) error) (files, backup *memory, err error) {
	files, backup = newMemory(), newMemory()
	files.before, backup.before = before, before
	return files, backup, useEveryWay(t, files, backup)
}

func TestEveryRunMakesTheSameCallsAndBytes(t *testing.T) {
	var calls []string
	record := func(call string) error { calls = append(calls, call); return nil }
	first, _, _ := watched(t, record)
	want := calls
	for range 20 {
		calls = nil
		_, backup, err := watched(t, record)
		if err != nil || !slices.Equal(calls, want) || !maps.EqualFunc(first.files, backup.files, bytes.Equal) {
			t.Fatalf("a run differs from the first: %v", err)
		}
	}
}

func TestTheFilesErrorsAndPanicsComeThrough(t *testing.T) {
	fault, total := errors.New("the disk failed"), 0
	_, _, _ = watched(t, func(string) error { total++; return nil })
	for nth := 1; nth <= total; nth++ {
		at := func(fail func() error) func(string) error {
			calls := 0
			return func(string) error {
				calls++
				if calls == nth {
					return fail()
				}
				return nil
			}
		}
		files, backup, err := watched(t, at(func() error { return fault }))
		if !errors.Is(err, fault) || !errors.Is(err, messages.ErrUnavailable) || files.open+backup.open > 0 {
			t.Fatalf("failing call %d gave %v, and left %d files open", nth, err, files.open+backup.open)
		}
		func() {
			defer func() {
				if got := recover(); got != nth {
					t.Fatalf("a panic in call %d came out as %v", nth, got)
				}
			}()
			_, _, _ = watched(t, at(func() error { panic(nth) }))
		}()
	}
}

func TestReadersShareACache(t *testing.T) {
	layout, batch := small()
	cache := NewCache(1500)
	var readers errgroup.Group
	for range 4 {
		readers.Go(func() error {
			r := open(newMemory(), layout, smallSizes, batch)
			r.cache = cache
			return errors.Join(append(use(t, r, batch), r.Check(t.Context()))...)
		})
	}
	if err := readers.Wait(); err != nil {
		t.Fatal(err)
	}
	var held int64
	for _, p := range []*pool{&cache.tables, &cache.dictionaries} {
		for _, element := range p.entries {
			held += element.Value.(*cached).size()
		}
	}
	if held == 0 || held > 1500 {
		t.Fatalf("a cache of 1500 bytes holds %d", held)
	}
}

func TestAReadMayRunInsideAnother(t *testing.T) {
	layout, batch := small()
	files, inside := newMemory(), false
	r := Open(files, NewCache(700), layout, must(write(files, layout, smallSizes, batch, 8)))
	files.before = func(string) error {
		if inside {
			return nil
		}
		inside = true
		defer func() { inside = false }()
		return errors.Join(append(use(t, r, batch), r.Rebuild(t.Context()))...)
	}
	if err := errors.Join(append(use(t, r, batch), r.Check(t.Context()))...); err != nil {
		t.Fatal(err)
	}
}

func TestCheckRemembersUntilTheFileChanges(t *testing.T) {
	layout, batch := small()
	files := newMemory()
	r := open(files, layout, smallSizes, batch)
	must(0, r.Check(t.Context()))
	var calls []string
	files.before = func(call string) error { calls = append(calls, call); return nil }
	if err := r.Check(t.Context()); err != nil || !slices.Equal(calls, []string{"stat s.parquet 0"}) {
		t.Fatalf("a second check made the calls %q: %v", calls, err)
	}
	files.files["s.parquet"][9]++
	files.modified = files.modified.Add(1)
	if err := r.Check(t.Context()); !errors.Is(err, messages.ErrCorrupt) {
		t.Fatalf("checking a changed file gave %v", err)
	}
}

func TestRebuildKeepsTheSideFileIfTheKeysDiffer(t *testing.T) {
	layout, batch := small()
	files := newMemory()
	r := open(files, layout, smallSizes, batch)
	keys := layout.Keys
	layout.Keys = func(rows *messages.Batch) ([]identity.ID, [][]uint64) {
		ids, hashes := keys(rows)
		return ids, [][]uint64{hashes[1], hashes[0]}
	}
	if err := r.Rebuild(t.Context()); !errors.Is(err, messages.ErrCorrupt) || r.CheckIndex(t.Context()) != nil {
		t.Fatalf("rebuilding with other keys gave %v", err)
	}
}

func TestMisuseIsRefused(t *testing.T) {
	layout, batch := small()
	files := newMemory()
	want := func(code messages.Code, err error) {
		t.Helper()
		if !errors.Is(err, code) {
			t.Fatalf("got %v, want %s", err, code)
		}
	}
	w := NewWriter(files, "s", layout, Sizes{}, "events")
	for _, spoil := range []func(*Rows){
		func(r *Rows) { r.IDs = nil },
		func(r *Rows) { r.Hashes[1] = nil },
		func(r *Rows) { r.Commits = r.Commits[:1] },
		func(r *Rows) { r.Batch = sessions(8, true) },
	} {
		rows := rowsOf(layout, batch, 0, 8)
		spoil(&rows)
		want(messages.ErrInvalid, w.Write(rows))
	}
	tooMany := must(messages.NewBatch(schemaOf("a TEXT"), make([]byte, MaxRows+1)))
	want(messages.ErrTooLarge, w.Write(Rows{Batch: tooMany}))
	must(0, w.Write(rowsOf(layout, batch, 0, 8)))
	info := must(w.Finish())
	r := Open(files, NewCache(0), layout, info)
	wantRows(t, r, batch)
	for _, rows := range [][2]int{{-1, 3}, {8, 9}, {2, 2}} {
		_, _, err := r.Read(rows[0], rows[1], 1)
		want(messages.ErrInvalid, err)
	}
	info.Directory.Size = -1
	_, err := Open(files, NewCache(0), layout, info).Stamp(0)
	want(messages.ErrCorrupt, err)
	info.Format++
	want(messages.ErrUnsupported, Open(files, NewCache(0), layout, info).Check(t.Context()))
	w.Abandon()
	if len(files.files) > 0 {
		t.Fatalf("abandoning a finished segment left %v", must(files.List()))
	}
	_, err = NewWriter(files, "s", layout, Sizes{}, "events").Finish()
	want(messages.ErrInvalid, err)
}

func TestACacheForgetsOnlyTheFilesThatAreGone(t *testing.T) {
	layout, batch := small()
	r := open(newMemory(), layout, smallSizes, batch)
	if err := errors.Join(use(t, r, batch)...); err != nil {
		t.Fatal(err)
	}
	held := func() int64 {
		return r.cache.tables.limit - r.cache.tables.room + r.cache.dictionaries.limit - r.cache.dictionaries.room
	}
	before := held()
	r.cache.Forget([]string{"another.parquet"})
	if before == 0 || held() != before {
		t.Errorf("forgetting another file leaves %d bytes of %d", held(), before)
	}
	r.cache.Forget(r.info.Files())
	if held() != 0 {
		t.Errorf("forgetting its files leaves %d bytes", held())
	}
}
