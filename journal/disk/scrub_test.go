package disk

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"testing"
)

var planted = []byte("planted value")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type contents map[string]string

func contentsOf(d Disk) (contents, error) {
	all := contents{}
	return all, d.Load(func(bucket Bucket, key, value []byte) error {
		all[bucket.String()+string(key)] = string(value)
		return nil
	})
}

// withDeletedValues returns a disk that has had planted values of every size, beside others that it still has.
func withDeletedValues(t *testing.T, dir string) (*boltDisk, contents) {
	t.Helper()
	d, err := Open(t.Context(), dir, func(Tx) error { return nil })
	must(t, err)
	t.Cleanup(func() { must(t, d.Close()) })
	for _, deleting := range []bool{false, true} {
		for i := range byte(100) {
			must(t, d.Update(func(tx Tx) error {
				bucket := Buckets[1+i%2]
				if deleting {
					return tx.Delete(bucket, []byte{i, 1})
				}
				return errors.Join(tx.Put(bucket, []byte{i, 0}, bytes.Repeat([]byte{i}, 1+int(i)*150)),
					tx.Put(bucket, []byte{i, 1}, bytes.Repeat(planted, 1+int(i)*int(i)/2)))
			}))
		}
	}
	kept, err := contentsOf(d)
	must(t, err)
	if !bytes.Contains(recordsIn(t, dir), planted) {
		t.Fatal("deleting has left nothing to scrub")
	}
	return d.(*boltDisk), kept
}

func recordsIn(t *testing.T, dir string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, RecordsFile))
	must(t, err)
	return data
}

// checkCopy opens what a crash would leave of a directory.
func checkCopy(t *testing.T, dir string, want contents) {
	t.Helper()
	copied := t.TempDir()
	must(t, os.CopyFS(copied, os.DirFS(dir)))
	d, err := Open(t.Context(), copied, nil)
	must(t, err)
	got, err := contentsOf(d)
	must(t, err)
	if _, err := os.Stat(filepath.Join(copied, RecordsFile+unfinishedSuffix)); err == nil {
		t.Error("opening leaves the unfinished file")
	}
	must(t, d.Close())
	if !maps.Equal(got, want) {
		t.Error("the records have changed")
	}
}

func TestAScrubLeavesNoDeletedByteAndMayCrashAtAnyStep(t *testing.T) {
	dir := t.TempDir()
	d, kept := withDeletedValues(t, dir)
	before, steps := len(recordsIn(t, dir)), 0
	for done := false; !done; steps++ {
		var err error
		done, err = d.Scrub()
		must(t, err)
		checkCopy(t, dir, kept)
	}
	after := recordsIn(t, dir)
	if bytes.Contains(after, planted) || len(after) > before/2 || steps < 3 {
		t.Errorf("%d steps took %d bytes to %d, with %d planted values",
			steps, before, len(after), bytes.Count(after, planted))
	}
	if d.db.NoSync || d.db.NoGrowSync {
		t.Error("later transactions are not synced")
	}
}

func TestAScrubInPlaceLeavesNoDeletedByte(t *testing.T) {
	dir := t.TempDir()
	d, kept := withDeletedValues(t, dir)
	err := d.punchFreePages()
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip("this file system cannot free a part of a file")
	}
	must(t, err)
	if bytes.Contains(recordsIn(t, dir), planted) {
		t.Error("a planted value is left")
	}
	checkCopy(t, dir, kept)
}
