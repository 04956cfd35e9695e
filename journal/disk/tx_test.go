package disk_test

import (
	"bytes"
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
