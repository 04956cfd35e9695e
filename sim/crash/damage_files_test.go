package crash_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/sim/internal/rig"
)

var harms = map[string]func(path string, content []byte) error{
	"missing":   func(path string, _ []byte) error { return os.Remove(path) },
	"truncated": func(path string, content []byte) error { return os.WriteFile(path, content[:len(content)/2], 0o600) },
	"changed": func(path string, content []byte) error {
		for i := 100; i < len(content); i += 100 {
			content[i] ^= 1
		}
		return os.WriteFile(path, content, 0o600)
	},
}

func TestADamagedFileIsCorruptOrHarmlessAndIsNeverDeleted(t *testing.T) {
	for how, harm := range harms {
		for _, extension := range []string{".parquet", ".index"} {
			t.Run(how+extension, func(t *testing.T) {
				rig.EachWay(t, func(r *rig.Rig) { surviveHarm(r, harm, extension) })
			})
		}
	}
}

func surviveHarm(r *rig.Rig, harm func(string, []byte) error, extension string) {
	rows := rig.EventsOf("a", 1, rig.BulkRows)
	r.Write(rows)
	r.Seal()
	path := strings.TrimSuffix(rig.Need(r.DB.Files(r.Ctx, "events"))(r)[0], ".parquet") + extension
	r.OK(r.Close())
	r.OK(harm(path, rig.Need(os.ReadFile(path))(r)))
	before := r.Files()

	report, err := leat.Verify(r.Ctx, r.Dir)
	r.Refused(err, leat.ErrCorrupt, filepath.Base(path))
	damage := report.Damage[0]
	rig.Same(r, "the damage", []any{len(report.Damage), damage.File, damage.Relation, damage.First, damage.Last},
		[]any{1, "segments/" + filepath.Base(path), "events", uint64(1), uint64(rig.BulkRows)})
	target := filepath.Join(r.TempDir(), "new")
	if err := leat.Restore(r.Ctx, r.Dir, target); err != nil || extension == ".parquet" {
		r.Refused(err, leat.ErrCorrupt)
		rig.Same(r, "a refused restore left its directory", rig.Exists(target), false)
	} else {
		rig.Need(leat.Verify(r.Ctx, target))(r)
	}

	r.Open()
	rightOrCorrupt := func(got []rig.Event, err error, want []rig.Event) {
		if err != nil {
			r.Refused(err, leat.ErrCorrupt)
		} else {
			rig.Same(r, "an answer", got, want)
		}
	}
	got, err := rig.Gather(r.Events.Scan(r.Ctx))
	rightOrCorrupt(got, err, rows)
	got, err = rig.Gather(r.Events.Scan(r.Ctx, leat.Key("a")))
	rightOrCorrupt(got, err, rows)
	got, err = r.Events.Get(r.Ctx, "a", 7)
	rightOrCorrupt(got, err, rows[6:7])
	if err := r.TryWrite(rows[:1], leat.IfKeySeq("a", 0)); err == nil {
		r.Error("damage made a key look new")
	}
	if extension == ".parquet" {
		r.Refused(rig.ErrorOf(r.DB.Backup(r.Ctx, r.TempDir())), leat.ErrCorrupt)
		r.Write(rig.EventsOf("b", 1, 1))
		r.Refused(r.DB.Seal(r.Ctx), leat.ErrCorrupt)
		r.Reopen()
		for _, file := range before {
			rig.Same(r, file+" is kept", rig.Exists(file), true)
		}
		return
	}
	r.Seal()
	rig.Same(r, "a lookup through the rebuilt index", rig.Need(r.Events.Get(r.Ctx, "a", 7))(r), rows[6:7])
	r.OK(r.Close())
	rig.Need(leat.Verify(r.Ctx, r.Dir))(r)
}
