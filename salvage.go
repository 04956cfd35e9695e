package leat

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"github.com/leatdb/leat/actors/cluster"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/timeline"
)

// Salvage builds a new store in dest, which is absent or empty, from all that is whole of the store in dir. That may
// not open, or may have only its segments. It is not changed. From a cluster's node it makes a lone store.
//
// The report's Relations are those of the new store. Its Damage is what was lost or may have been, which is no error,
// and its SetAside has the files that were not used. The new store refuses, as [ErrDiverged], the old one's cursors
// of each relation that has lost history or may have.
func Salvage(ctx context.Context, dir, dest string) (Report, error) {
	if err := cmp.Or(checkDirectory(ctx, dir), checkDirectory(ctx, dest)); err != nil {
		return Report{}, err
	}
	if within(dest, dir) {
		return Report{}, ErrInvalid.Errorf("%q is inside the store: salvage to a place outside %q", dest, dir)
	}
	return journal.Salvage(ctx, dir, dest, cluster.ReadLog, timeline.MomentOf(time.Now()), rand.Uint64())
}
