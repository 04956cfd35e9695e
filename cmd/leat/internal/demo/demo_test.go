package demo

import (
	"context"
	"errors"
	"os"
	"sync"
	"testing"

	"github.com/leatdb/leat"
)

var errCannotPrint = errors.New("cannot print")

type failingWriter struct{}

func (failingWriter) Write([]byte) (int, error) { return 0, errCannotPrint }

func TestATourThatCannotPrintFailsAndLeavesNoStore(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	if err := Run(t.Context(), failingWriter{}); !errors.Is(err, errCannotPrint) {
		t.Errorf("the tour gave %v", err)
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("the tour left %v: %v", left, err)
	}
}

func TestTheShopWritesToEachOfItsRelations(t *testing.T) {
	db, err := leat.Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	shop, err := OpenShop(t.Context(), db)
	if err != nil {
		t.Fatal(err)
	}

	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancelCause(t.Context())
	defer stop(nil)
	running.Go(func() { shop.Run(ctx, stop) })
	for _, name := range []string{"clicks", "readings", "orders"} {
		if !awaitRows(ctx, db, name) {
			t.Fatalf("%s got no rows: %v", name, context.Cause(ctx))
		}
	}
}

func awaitRows(ctx context.Context, db *leat.DB, name string) bool {
	for commit, err := range db.Subscribe(ctx, name, leat.FromStart()) {
		if err != nil || commit.Rows.Len() > 0 {
			return err == nil
		}
	}
	return false
}
