package disk_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"testing"

	"github.com/leatdb/leat/journal/disk"
)

func TestMostSmallAdditionsToALongLogWriteOnePage(t *testing.T) {
	dir, stored := t.TempDir(), contents{}
	d := open(t, dir)
	add := func(records int) {
		t.Helper()
		err := d.Update(func(tx disk.Tx) error {
			for range records {
				key, value := fmt.Sprintf("run %06d", len(stored)), bytes.Repeat([]byte{byte(len(stored))}, 100)
				stored[recordName{disk.Log, key}] = string(value)
				if err := tx.Put(disk.Log, []byte(key), value); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	add(1000)
	single := 0
	for range 43 {
		before := imageOf(t, dir)
		add(1)
		pages := map[int]bool{}
		for _, at := range newTransition(before, imageOf(t, dir)).data {
			pages[at/os.Getpagesize()] = true
		}
		if len(pages) == 1 {
			single++
		}
	}
	if single < 35 {
		t.Errorf("%d of 43 transactions wrote one page", single)
	}

	if err := d.Close(); err != nil {
		t.Fatal(err)
	}
	inspected := contents{}
	flaws, err := disk.Inspect(t.Context(), dir, func(bucket disk.Bucket, key, value []byte) error {
		inspected[recordName{bucket, string(key)}] = string(value)
		return nil
	})
	if err != nil || len(flaws) > 0 || !maps.Equal(inspected, stored) {
		t.Errorf("an inspection finds %d records of %d, the flaws %q and the error %v",
			len(inspected), len(stored), flaws, err)
	}
}

// A node does this when it has sealed all of its rows, and its peers have all of its log.
func TestATransactionMayEmptyALogOfManyPagesAndThenAddToIt(t *testing.T) {
	const records = 500
	d := open(t, t.TempDir())
	key := func(i int) []byte { return fmt.Appendf(nil, "run %06d", i) }
	for _, change := range []func(disk.Tx) error{
		func(tx disk.Tx) (err error) {
			for i := range records {
				err = errors.Join(err, tx.Put(disk.Log, key(i), make([]byte, 100)))
			}
			return err
		},
		func(tx disk.Tx) (err error) {
			for i := range records {
				err = errors.Join(err, tx.Delete(disk.Log, key(i)))
			}
			return errors.Join(err, tx.Put(disk.Log, key(records), []byte("last")))
		},
	} {
		if err := d.Update(change); err != nil {
			t.Fatal(err)
		}
	}
	var left []string
	err := d.Load(func(bucket disk.Bucket, key, _ []byte) error {
		if bucket == disk.Log {
			left = append(left, string(key))
		}
		return nil
	})
	if err != nil || len(left) != 1 || left[0] != string(key(records)) {
		t.Errorf("the log has %q: %v", left, err)
	}
}
