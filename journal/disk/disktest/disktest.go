// Package disktest holds the real and the simulated [disk.Disk] to one behaviour.
package disktest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/leatdb/leat/journal/disk"
)

// Opener opens one storage, which is empty the first time. It is called again only after Close.
type Opener func() disk.Disk

// Run runs every case, each on a storage of its own.
func Run(t *testing.T, storage func(*testing.T) Opener) {
	for _, c := range []struct {
		name string
		run  func(*testing.T, Opener)
	}{
		{"records equal a model's across reopens", followsModel(anyRecord)},
		{"so does a log of mostly small records that is added to at its end", followsModel(nearTheLogsEnd)},
		{"a scrub keeps every record, whatever is done between its steps", scrubKeepsRecords},
		{"a transaction that fails changes nothing", rollsBack},
		{"a value is copied by the end of its transaction", copiesValues},
		{"a visitor's error ends a load", stopsLoading},
		{"a file has its name only once it is committed, and keeps it", keepsFiles},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(t, storage(t)) })
	}
}

// record is a bucket's number followed by a key, so that records sort as a load gives them.
type record string

func recordOf(bucket disk.Bucket, key []byte) record {
	return record(append([]byte{byte(bucket)}, key...))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func holds(t *testing.T, d disk.Disk, want map[record][]byte) {
	t.Helper()
	var order []record
	check(t, d.Load(func(bucket disk.Bucket, key, value []byte) error {
		r := recordOf(bucket, key)
		order = append(order, r)
		if !bytes.Equal(value, want[r]) {
			return fmt.Errorf("%q has %d bytes that are not the %d stored", r, len(value), len(want[r]))
		}
		return nil
	}))
	if sorted := slices.Sorted(maps.Keys(want)); !slices.Equal(order, sorted) {
		t.Fatalf("loaded %q, want %q", order, sorted)
	}
}

// picker returns the record to change at a step, and the greatest length of its value as a power of two.
type picker func(r *rand.Rand, step int) (bucket disk.Bucket, key []byte, bits int)

func anyRecord(r *rand.Rand, _ int) (disk.Bucket, []byte, int) {
	return disk.Buckets[r.IntN(len(disk.Buckets))], fmt.Appendf(nil, "k%d", r.IntN(12)), r.IntN(17)
}

func nearTheLogsEnd(r *rand.Rand, step int) (disk.Bucket, []byte, int) {
	back := []int{0, 0, 0, 0, 0, 0, 0, 1, 2, 9}[r.IntN(10)]
	bits := []int{4, 6, 7, 7, 7, 7, 8, 8, 10, 16}[r.IntN(10)]
	return disk.Log, fmt.Appendf(nil, "k%04d", max(step-back, 0)), bits
}

func followsModel(pick picker) func(*testing.T, Opener) {
	return func(t *testing.T, open Opener) { runModel(t, open, pick) }
}

func runModel(t *testing.T, open Opener, pick picker) {
	random := rand.NewChaCha8([32]byte{1})
	r := rand.New(random)
	model := map[record][]byte{}
	d := open()
	steps := 0
	step := func(tx disk.Tx) error {
		steps++
		bucket, key, bits := pick(r, steps)
		if got := tx.Get(bucket, key); !bytes.Equal(got, model[recordOf(bucket, key)]) {
			return fmt.Errorf("a transaction reads %d bytes for %s %s, which are not those last put",
				len(got), bucket, key)
		}
		if r.IntN(4) == 0 {
			delete(model, recordOf(bucket, key))
			return tx.Delete(bucket, key)
		}
		value := make([]byte, 1+r.IntN(1<<bits))
		_, _ = random.Read(value)
		model[recordOf(bucket, key)] = value
		return tx.Put(bucket, key, value)
	}
	for i := range 100 {
		check(t, d.Update(func(tx disk.Tx) error {
			for range r.IntN(8) {
				if err := step(tx); err != nil {
					return err
				}
			}
			return nil
		}))
		if i%10 == 9 {
			check(t, d.Close())
			d = open()
		}
		holds(t, d, model)
	}
	check(t, d.Close())
}

func put(t *testing.T, d disk.Disk, value []byte) map[record][]byte {
	t.Helper()
	check(t, d.Update(func(tx disk.Tx) error { return tx.Put(disk.Log, []byte("a"), value) }))
	return map[record][]byte{recordOf(disk.Log, []byte("a")): bytes.Clone(value)}
}

func rollsBack(t *testing.T, open Opener) {
	d, failure := open(), errors.New("given up")
	want := put(t, d, []byte("kept"))
	err := d.Update(func(tx disk.Tx) error {
		return errors.Join(tx.Delete(disk.Log, []byte("a")), tx.Put(disk.State, []byte("b"), []byte("lost")), failure)
	})
	if !errors.Is(err, failure) {
		t.Fatalf("got %v, want the transaction's own error", err)
	}
	holds(t, d, want)
	check(t, d.Close())
	d = open()
	holds(t, d, want)
	check(t, d.Close())
}

func copiesValues(t *testing.T, open Opener) {
	d, value := open(), []byte("first")
	want := put(t, d, value)
	copy(value, "later")
	holds(t, d, want)
	check(t, d.Close())
}

func stopsLoading(t *testing.T, open Opener) {
	d, failure := open(), errors.New("seen enough")
	put(t, d, []byte("one"))
	if err := d.Load(func(disk.Bucket, []byte, []byte) error { return failure }); !errors.Is(err, failure) {
		t.Fatalf("got %v, want the visitor's error", err)
	}
	check(t, d.Close())
}

func keepsFiles(t *testing.T, open Opener) {
	d := open()
	files, buffer := d.Files(), make([]byte, 3)
	begin := func(name, contents string) disk.NewFile {
		file, err := files.Create(name)
		check(t, err)
		_, err = file.Write([]byte(contents))
		check(t, err)
		return file
	}
	reads := func(name string, offset int64, want string, failure error) {
		t.Helper()
		if err := files.ReadAt(name, buffer, offset); !errors.Is(err, failure) || err == nil && string(buffer) != want {
			t.Fatalf("%s at %d reads %q, %v; want %q, %v", name, offset, buffer, err, want, failure)
		}
	}
	kept := begin("kept", "first")
	reads("kept", 0, "", fs.ErrNotExist)
	check(t, kept.Commit())
	kept.Abandon()
	reads("kept", 2, "rst", nil)
	reads("kept", 3, "", io.ErrUnexpectedEOF)

	before, err := files.Stat("kept")
	check(t, err)
	check(t, begin("kept", "second").Commit())
	check(t, begin("gone", "x").Commit())
	check(t, files.Remove("gone"))
	check(t, files.Remove("gone")) // a missing file is no error
	if after, err := files.Stat("kept"); err != nil || after == before || after.Size != 6 {
		t.Fatalf("a file that was replaced goes from %v to %v: %v", before, after, err)
	}
	reads("gone", 0, "", fs.ErrNotExist)
	begin("abandoned", "y").Abandon()
	check(t, errors.Join(begin("aside", "z").Commit(), files.SetAside("aside")))
	draft, err := files.Draft("draft")
	check(t, err)
	_, err = draft.Write([]byte("rough"))
	check(t, err)
	if _, err := draft.ReadAt(buffer, 2); err != nil || string(buffer) != "ugh" {
		t.Fatalf("a draft reads %q, %v", buffer, err)
	}
	draft.Abandon()
	if names, err := files.List(); err != nil || !slices.Equal(names, []string{"kept"}) {
		t.Fatalf("the files are %q: %v", names, err)
	}
	check(t, d.Close())
	d = open()
	files = d.Files()
	reads("kept", 0, "sec", nil)
	check(t, d.Close())
}
