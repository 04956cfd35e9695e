package crash_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/sim/internal/rig"
)

// rowsOfBackup returns the rows of a store that is restored from a backup.
func rowsOfBackup(r *rig.Rig, backup string) []rig.Event {
	r.Helper()
	dir := r.TempDir()
	r.OK(leat.Restore(r.Ctx, backup, dir))
	return rig.New(r.T, dir).Scan()
}

func inBackup(backup, path string) string {
	return filepath.Join(backup, "segments", filepath.Base(path))
}

func TestASecondBackupCopiesOnlyWhatIsNewAndRemovesWhatIsOld(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		r.Write(rig.EventsOf("a", 1, 100))
		path, backup := sealedFile(r), r.TempDir()
		copied := inBackup(backup, path)
		rig.Need(r.DB.Backup(r.Ctx, backup))(r)
		first := rig.Need(os.Stat(copied))(r)
		r.Reopen()
		r.Write(rig.EventsOf("b", 1, 1))
		rig.Need(r.DB.Backup(r.Ctx, backup))(r)
		rig.Same(r, "the file was left alone", os.SameFile(first, rig.Need(os.Stat(copied))(r)), true)
		rig.Same(r, "the rows", rowsOfBackup(r, backup), r.Scan())

		flipFirstPage(r, copied)
		rig.Need(r.DB.Backup(r.Ctx, backup))(r)
		rig.Need(leat.Verify(r.Ctx, backup))(r)

		rig.Need(r.DB.Erase(r.Ctx, "events", leat.Key("a")))(r)
		rig.Need(r.DB.Backup(r.Ctx, backup))(r)
		rig.Same(r, "the erased rows' file is there", rig.Exists(copied), false)
		rig.Same(r, "the rows", rowsOfBackup(r, backup), rig.EventsOf("b", 1, 1))
	})
}

func TestASecondBackupThatIsCutShortLeavesOneOrTheOther(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		backup := r.TempDir()
		r.Write(rig.EventsOf("a", 1, 10))
		old := inBackup(backup, sealedFile(r))
		rig.Need(r.DB.Backup(r.Ctx, backup))(r)
		oldContent := rig.Need(os.ReadFile(old))(r)
		r.Write(rig.EventsOf("a", 11, 10))
		merged := inBackup(backup, sealedFile(r))

		// The new files are copied, and then the records cannot be written.
		obstacle := filepath.Join(backup, "leat.db.new")
		r.OK(os.MkdirAll(filepath.Join(obstacle, "x"), 0o700))
		r.Refused(rig.ErrorOf(r.DB.Backup(r.Ctx, backup)), leat.ErrUnavailable)
		r.OK(os.RemoveAll(obstacle))
		rig.Same(r, "the new file is there", rig.Exists(merged), true)
		for _, unfinished := range []string{obstacle, old + ".new"} {
			r.OK(os.WriteFile(unfinished, []byte("cut short"), 0o600))
		}
		rig.Same(r, "the first backup", rowsOfBackup(r, backup), rig.EventsOf("a", 1, 10))

		rig.Need(r.DB.Backup(r.Ctx, backup))(r)
		rig.Same(r, "what was left is there", rig.Exists(old) || rig.Exists(old+".new"), false)

		// The records are replaced, and an old file is not removed yet.
		r.OK(os.WriteFile(old, oldContent, 0o600))
		rig.Same(r, "the second backup", rowsOfBackup(r, backup), rig.EventsOf("a", 1, 20))
		r.OK(rig.Need(leat.Open(r.Ctx, backup))(r).Close())
		rig.Same(r, "it was kept", rig.Exists(old) || rig.Exists(filepath.Join(backup, "set-aside")), false)
	})
}

func TestABackupReplacesOnlyAnEarlierOneOfTheSameStore(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		foreign, written, later, restored := r.TempDir(), r.TempDir(), r.TempDir(), r.TempDir()
		rig.Need(rig.New(r.T, r.TempDir()).DB.Backup(r.Ctx, foreign))(r)
		r.Refused(rig.ErrorOf(r.DB.Backup(r.Ctx, foreign)), leat.ErrExists, "another store")

		rig.Need(r.DB.Backup(r.Ctx, written))(r)
		r.OK(leat.Restore(r.Ctx, written, restored))
		opened := rig.New(r.T, written)
		r.Refused(rig.ErrorOf(r.DB.Backup(r.Ctx, written)), leat.ErrLocked)
		opened.Write(rig.EventsOf("mine", 1, 1))
		r.OK(opened.Close())
		r.Fill(5)
		r.Refused(rig.ErrorOf(r.DB.Backup(r.Ctx, written)), leat.ErrExists, "writes that this one lacks")
		rig.Same(r, "its rows", rowsOfBackup(r, written), rig.EventsOf("mine", 1, 1))

		rig.Need(r.DB.Backup(r.Ctx, later))(r)
		behind := rig.New(r.T, restored)
		for range 2 {
			r.Refused(rig.ErrorOf(behind.DB.Backup(r.Ctx, later)), leat.ErrExists, "writes that this one lacks")
			behind.Fill(10)
		}
	})
}

func TestABackupOfADamagedStoreHasAllThatIsWholeAndLosesNoGoodCopy(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		unsealed, sealed, fresh := r.TempDir(), r.TempDir(), r.TempDir()
		r.Write(rig.EventsOf("a", 1, 100))
		rig.Need(r.DB.Backup(r.Ctx, unsealed))(r)
		path := sealedFile(r)
		rig.Need(r.DB.Backup(r.Ctx, sealed))(r)
		whileClosed(r, func() { flipFirstPage(r, path) })
		r.Write(rig.EventsOf("b", 1, 1))

		rig.Need(r.DB.Backup(r.Ctx, sealed))(r)
		rig.Same(r, "the rows of one that had the file", len(rowsOfBackup(r, sealed)), 101)

		r.Refused(rig.ErrorOf(r.DB.Backup(r.Ctx, unsealed)), leat.ErrCorrupt, "left as it was")
		rig.Same(r, "the rows of one that had them elsewhere", len(rowsOfBackup(r, unsealed)), 100)

		for range 2 {
			r.Refused(rig.ErrorOf(r.DB.Backup(r.Ctx, fresh)), leat.ErrCorrupt, "all that is whole", "1 to 100")
		}
		rig.Same(r, "the damaged file was copied", rig.Exists(inBackup(fresh, path)), true)
		rig.Need(leat.Repair(r.Ctx, sealed, fresh))(r)
		rig.Same(r, "the rows of a new one, once repaired", len(rowsOfBackup(r, fresh)), 101)
	})
}
