//go:build cgo

package conformance_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

func TestABacklogMakesRoomForWritersAndLosesNoRow(t *testing.T) {
	onSmallDisk(t, func(r *rig.Rig) {
		folder := filepath.Join(r.TempDir(), "archive")
		r.OK(r.DB.SetArchive(r.Ctx, leat.Archive{URL: "file://" + folder}))
		r.OK(r.DB.SyncArchive(r.Ctx))
		r.OK(os.Rename(folder, folder+" unmounted"))
		writeUntilFull(r)
		rig.Same(r, "there is a backlog", rig.Need(r.DB.Status(r.Ctx))(r).Archive.BacklogBytes > 4<<20, true)
		pause()
		r.Write([]rig.Event{noise(-1, 80_000)})

		writeUntilFull(r)
		r.Alter(messages.Trim{Before: r.Last() - 30})
		pause()
		pause()
		r.Write(rig.EventsOf("b", 1, 1))
		r.OK(os.Rename(folder+" unmounted", folder))
		r.OK(r.DB.SyncArchive(r.Ctx))
		rig.Same(r, "the restored rows", restoreFrom(r, "file://"+folder).Scan(), r.Scan())
	})
}
