package crash_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/rig"
)

// sealedFile seals the store, and returns the path of the last Parquet file of "events".
func sealedFile(r *rig.Rig) string {
	r.Helper()
	r.Seal()
	files := rig.Need(r.DB.Files(r.Ctx, "events"))(r)
	return files[len(files)-1]
}

// flipFirstPage damages the first rows of a Parquet file.
func flipFirstPage(r *rig.Rig, path string) {
	r.Helper()
	content := rig.Need(os.ReadFile(path))(r)
	for i := 4; i < 64; i++ {
		content[i] ^= 1
	}
	r.OK(os.WriteFile(path, content, 0o600))
}

// whileClosed does something to a store's files, and opens it again.
func whileClosed(r *rig.Rig, change func()) {
	r.Helper()
	r.OK(r.Close())
	change()
	r.Open()
}

func sideOf(path string) string { return strings.TrimSuffix(path, ".parquet") + ".index" }

func TestOtherRowsAreSealedAndMergedAroundADamagedFile(t *testing.T) {
	var log bytes.Buffer
	rig.Local(t, func(r *rig.Rig) {
		r.Write(rig.EventsOf("a", 1, 100))
		path := sealedFile(r)
		whileClosed(r, func() { flipFirstPage(r, path) })
		other := rig.Need(leat.Declare[rig.Event](r.Ctx, r.DB, "other"))(r)
		const seals = 3
		for i := range seals {
			r.Write(rig.EventsOf("b", i+1, 1))
			rig.Need(other.Append(r.Ctx, rig.EventsOf("c", i+1, 1)))(r)
			r.Refused(r.DB.Seal(r.Ctx), leat.ErrCorrupt, filepath.Base(path), "leat repair")
		}
		rig.Same(r, "the files of events", len(rig.Need(r.DB.Files(r.Ctx, "events"))(r)), 2)
		rig.Same(r, "the files of other", len(rig.Need(r.DB.Files(r.Ctx, "other"))(r)), 1)
		rig.Same(r, "the later rows", r.Scan(leat.Key("b")), rig.EventsOf("b", 1, seals))
		time.Sleep(30 * time.Minute) // on the bubble's clock
		r.OK(r.Close())
		rig.Same(r, "the lines in the log", strings.Count(log.String(), "\n"), 1)
	}, leat.WithLogger(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn}))))
}

func TestADamagedFileGoesOnceItsRowsAreTrimmedAndItsKeysStay(t *testing.T) {
	for how, harm := range harms {
		t.Run(how, func(t *testing.T) {
			rig.Local(t, func(r *rig.Rig) {
				r.Write(rig.EventsOf("a", 1, 600))
				r.Write(rig.EventsOf("b", 1, 400))
				path := sealedFile(r)
				whileClosed(r, func() { r.OK(harm(path, rig.Need(os.ReadFile(path))(r))) })
				r.Write(rig.EventsOf("c", 1, 1))
				r.Refused(r.DB.Seal(r.Ctx), leat.ErrCorrupt)

				r.Alter(messages.Trim{Before: 1001})
				rig.Settle()
				rig.Same(r, "the file is there", rig.Exists(path) || rig.Exists(sideOf(path)), false)
				r.Seal()
				whileClosed(r, func() { rig.Need(leat.Verify(r.Ctx, r.Dir))(r) })
				for key, want := range map[string]uint64{"a": 600, "b": 1000, "c": 1001, "new": 0} {
					rig.Same(r, "the last number of "+key, rig.Need(r.Events.LastSeq(r.Ctx, key))(r), want)
				}

				r.Alter(messages.Trim{Before: 1002})
				r.Seal()
				rig.Need(r.DB.Exec(r.Ctx, "ERASE FROM events WHERE account = 'c'"))(r)
				for key, want := range map[string]uint64{"a": 600, "c": 0} {
					rig.Same(r, "after an erasure, that of "+key, rig.Need(r.Events.LastSeq(r.Ctx, key))(r), want)
				}
				rig.Need(r.DB.Exec(r.Ctx, "ERASE FROM events WHERE account = 'a'"))(r)
				for key, want := range map[string]uint64{"a": 0, "b": 1000} {
					rig.Same(r, "once a hashed key is erased, "+key, rig.Need(r.Events.LastSeq(r.Ctx, key))(r), want)
				}
			})
		})
	}
}

func TestOnlyAForcedTrimGivesUpKeysThatNoFileHas(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		r.Write(rig.EventsOf("a", 1, 100))
		path := sealedFile(r)
		whileClosed(r, func() {
			flipFirstPage(r, path)
			r.OK(os.Remove(sideOf(path)))
		})
		r.Alter(messages.Trim{Before: 101})
		r.Refused(r.DB.Seal(r.Ctx), leat.ErrCorrupt, "TRIM BEFORE 101 FORCE")
		r.Refused(rig.ErrorOf(r.Events.LastSeq(r.Ctx, "a")), leat.ErrCorrupt)

		r.Alter(messages.Trim{Before: 101, Force: true})
		rig.Settle()
		rig.Same(r, "the file is there", rig.Exists(path), false)
		rig.Same(r, "the key's number", rig.Need(r.Events.LastSeq(r.Ctx, "a"))(r), 0)
		r.Seal()
	})
}

func TestRetentionGoesUpToADamagedFileAndThenPastIt(t *testing.T) {
	var log bytes.Buffer
	rig.Local(t, func(r *rig.Rig) {
		r.Write(rig.EventsOf("a", 1, 1))
		r.Seal()
		rig.Need(r.DB.Exec(r.Ctx, "ALTER STREAM events ADD COLUMN x TEXT"))(r) // so that the files are not merged
		for i := range 3 {
			r.Write(rig.EventsOf("b", i+1, 1))
			time.Sleep(10 * time.Minute) // on the bubble's clock
		}
		path := sealedFile(r)
		whileClosed(r, func() { r.OK(os.Remove(path)) })
		r.Alter(messages.Retain{For: 25 * time.Minute})
		rig.Settle()
		rig.Same(r, "the first row", r.Describe().First, 2)
		time.Sleep(20 * time.Minute)
		rig.Same(r, "later, the first row", r.Describe().First, 5)
		r.OK(r.Close())
		rig.Same(r, "retention has failed", strings.Contains(log.String(), "retention"), false)
	}, leat.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
}

func TestAnErasureDoesNotSucceedWhileADamagedFileMayHaveItsRows(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		const erase = "ERASE FROM events WHERE account = 'a'"
		r.Write(rig.EventsOf("a", 1, 100))
		path, backup := sealedFile(r), r.TempDir()
		rig.Need(r.DB.Backup(r.Ctx, backup))(r)
		whileClosed(r, func() { flipFirstPage(r, path) })
		r.Refused(rig.ErrorOf(r.DB.Exec(r.Ctx, erase)), leat.ErrCorrupt)
		whileClosed(r, func() { rig.Need(leat.Repair(r.Ctx, backup, r.Dir))(r) })
		rig.Need(r.DB.Exec(r.Ctx, erase))(r)
		rig.Same(r, "the file is there", rig.Exists(path), false)
	})
}

func TestAnErasureWaitsForADamagedPageOfOtherRowsToBeTrimmed(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		const many = 40_000
		rows := rig.EventsOf("a", 1, many)
		for i := range rows {
			rows[i].Note = new(fmt.Sprint(i * 7919))
		}
		const mark = "QZXJKVWY"
		rows[many/2].Note = new(mark)
		r.Write(rows)
		r.Write(rig.EventsOf("b", 1, 1))
		r.Write(rig.EventsOf("c", 1, 1))
		path := sealedFile(r)
		whileClosed(r, func() {
			content := rig.Need(os.ReadFile(path))(r)
			content[bytes.Index(content, []byte(mark))] ^= 1
			r.OK(os.WriteFile(path, content, 0o600))
		})
		for range 2 {
			r.Refused(rig.ErrorOf(r.DB.Erase(r.Ctx, "events", leat.Key("b"))), leat.ErrOutcomeUnknown, "damaged")
		}
		r.Alter(messages.Trim{Before: many + 1})
		rig.Need(r.DB.Erase(r.Ctx, "events", leat.Key("b")))(r)
		rig.Same(r, "the file is there", rig.Exists(path), false)
		rig.Same(r, "the rows", r.Scan(), rig.EventsOf("c", 1, 1))
		rig.Same(r, "a trimmed key's number", rig.Need(r.Events.LastSeq(r.Ctx, "a"))(r), many)
	})
}

func TestATablesDamagedChangesStopNoOtherWork(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		rig.Need(r.DB.Exec(r.Ctx, "CREATE TABLE t (id BIGINT PRIMARY KEY); INSERT INTO t VALUES (1), (2)"))(r)
		r.Seal()
		path := rig.Need(r.DB.Files(r.Ctx, "t"))(r)[0]
		whileClosed(r, func() { r.OK(os.Remove(path)) })
		rig.Need(r.DB.Exec(r.Ctx, "ALTER TABLE t TRIM BEFORE 3"))(r)
		other := rig.Need(leat.Declare[rig.Event](r.Ctx, r.DB, "other"))(r)
		rig.Need(other.Append(r.Ctx, rig.EventsOf("a", 1, 1)))(r)
		r.Refused(r.DB.Seal(r.Ctx), leat.ErrCorrupt, filepath.Base(path))
		rig.Same(r, "the files of other", len(rig.Need(r.DB.Files(r.Ctx, "other"))(r)), 1)
		r.OK(r.DB.Drop(r.Ctx, "t"))
		r.Seal()
		rig.Same(r, "its index is there", rig.Exists(sideOf(path)), false)
	})
}

func TestRepairPutsBackWhatABackupHasWhole(t *testing.T) {
	for how, harm := range harms {
		t.Run(how, func(t *testing.T) {
			rig.Local(t, func(r *rig.Rig) {
				rows, good, bad := rig.EventsOf("a", 1, 1000), r.TempDir(), r.TempDir()
				r.Write(rows)
				path := sealedFile(r)
				name := "segments/" + filepath.Base(path)
				rig.Need(r.DB.Backup(r.Ctx, good))(r)
				rig.Need(r.DB.Backup(r.Ctx, bad))(r)
				r.Refused(rig.ErrorOf(leat.Repair(r.Ctx, good, r.Dir)), leat.ErrLocked)
				r.OK(r.Close())
				flipFirstPage(r, filepath.Join(bad, name))
				r.Refused(leat.Restore(r.Ctx, bad, r.TempDir()), leat.ErrCorrupt, name, "leat repair", "leat salvage")
				r.OK(harm(path, rig.Need(os.ReadFile(path))(r)))
				before, _ := os.ReadFile(path)

				repairs, err := leat.Repair(r.Ctx, bad, r.Dir)
				r.Refused(err, leat.ErrCorrupt, name)
				rig.Same(r, "the counts", []int{len(repairs.Mended), len(repairs.Lacking)}, []int{0, 1})
				after, _ := os.ReadFile(path)
				rig.Same(r, "a bad copy was taken", bytes.Equal(before, after), true)

				r.OK(os.WriteFile(path+".new", []byte("what a crash in a repair leaves"), 0o600))
				r.OK(os.Remove(sideOf(path)))
				r.OK(os.Remove(sideOf(filepath.Join(good, name))))
				repairs = rig.Need(leat.Repair(r.Ctx, good, r.Dir))(r)
				rig.Same(r, "the counts", []int{len(repairs.Mended), len(repairs.Lacking)}, []int{2, 0})
				d := repairs.Mended[0]
				rig.Same(r, "the first", []any{d.File, d.Relation, d.Last}, []any{name, "events", uint64(1000)})
				rig.Need(leat.Verify(r.Ctx, r.Dir))(r)
				r.Open()
				rig.Same(r, "the rows", r.Scan(), rows)
			})
		})
	}
}
