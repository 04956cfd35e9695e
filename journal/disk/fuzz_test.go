package disk_test

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// FuzzPagesAreRefusedOrSafeToWrite patches a file at one place. A changed value is
// the journal's to notice, but a tree that passes must go on working as a tree.
func FuzzPagesAreRefusedOrSafeToWrite(f *testing.F) {
	dir, stored := f.TempDir(), contents{}.changed(rand.New(rand.NewPCG(2, 0)), 24)
	d, err := disk.Open(f.Context(), dir, contents{}.become(stored))
	if err != nil {
		f.Fatal(err)
	}
	if err := d.Close(); err != nil {
		f.Fatal(err)
	}
	intact, pageSize := imageOf(f, dir), os.Getpagesize()
	pages := len(bytes.TrimRight(intact, "\x00"))/pageSize + 1
	for page := range min(pages, 12) {
		for _, offset := range []uint16{8, 10, 12, 16, 20, 24, 28} { // the fields of a header and a first entry
			f.Add(uint8(page), offset, []byte{1})
		}
	}
	f.Fuzz(func(t *testing.T, page uint8, offset uint16, patch []byte) {
		image, dir := bytes.Clone(intact), t.TempDir()
		copy(image[int(page)%pages*pageSize+int(offset)%pageSize:], patch)
		var next contents
		_, err := reopen(t, dir, image, func(found contents) contents {
			next = found.changed(rand.New(rand.NewPCG(3, 0)), 24)
			return next
		})
		if next == nil {
			if !errors.Is(err, messages.ErrCorrupt) || !bytes.Equal(imageOf(t, dir), image) {
				t.Fatalf("got %v, want corrupt and the file as it was", err)
			}
			return
		}
		if err != nil {
			t.Fatalf("the file was read, but cannot be written: %v", err)
		}
		if got, err := reopen(t, dir, imageOf(t, dir), nil); err != nil || !maps.Equal(got, next) {
			t.Fatalf("after a write there are %d records that are not the %d wanted, and the error %v",
				len(got), len(next), err)
		}
	})
}
