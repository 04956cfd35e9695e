package journal_test

import (
	"archive/zip"
	"os"
	"testing"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/op"
)

// A first node may have records of an earlier format, of which its peers have only a copy in today's.
func TestACopyOfAStoreOfTheFirstFormatHasItsDigestUntilEitherChanges(t *testing.T) {
	t.Parallel()
	dir, zipped := t.TempDir(), must(zip.OpenReader("testdata/store-v1.zip"))
	defer zipped.Close()
	must(0, os.CopyFS(dir, zipped))
	replica, _, err := journal.OpenReplica(must(disk.Open(t.Context(), dir, nil)), 1)
	must(0, err)
	defer replica.Close()

	copied := must(replica.Load(must(replica.State().Manifest())))
	if copied.Digest() != replica.State().Digest() {
		t.Error("the copy has another digest")
	}
	must(replica.Apply(op.Entry{Ops: []op.Op{&op.RestartWindow{}}}, nil))
	if copied.Digest() == replica.State().Digest() {
		t.Error("an entry has left the digest as it was")
	}
}
