package disk

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// badPage is a file of which the disk cannot read one page.
type badPage struct {
	*os.File
	page int64
}

func (f badPage) ReadAt(p []byte, offset int64) (int, error) {
	size := int64(os.Getpagesize())
	if offset < (f.page+1)*size && f.page*size < offset+int64(len(p)) {
		return 0, syscall.EIO
	}
	return f.File.ReadAt(p, offset)
}

func TestAPageThatTheDiskCannotReadLosesOnlyItsOwnRecords(t *testing.T) {
	const records, inAPage = 200, 20
	path := filepath.Join(t.TempDir(), RecordsFile)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	check(create(path, func(tx Tx) error {
		for i := range records {
			check(tx.Put(State, []byte{byte(i)}, make([]byte, os.Getpagesize()/inAPage)))
		}
		return tx.Put(Head, []byte("head"), []byte("value"))
	}))
	file, err := os.Open(path)
	check(err)
	defer file.Close()
	fewest := records
	for page := range int64(records) {
		r, err := newRemnant(badPage{file, page})
		check(err)
		found := 0
		check(r.Leaves(t.Context(), func(_, _ []byte) { found++ }))
		fewest = min(fewest, found)
		roots, err := r.Roots(t.Context())
		check(err)
		for _, root := range roots {
			check(r.Tree(root, func(Bucket, []byte, []byte) error { return nil }))
		}
	}
	if fewest == records || fewest < records-inAPage {
		t.Errorf("with the worst page unreadable, %d records of %d are found", fewest, records)
	}
}
