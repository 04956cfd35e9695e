package crash_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/sim/internal/rig"
)

func namesIn(dir string) (names []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestPuttingTheRecordsBackSetsNewerFilesAside(t *testing.T) {
	var log bytes.Buffer
	rig.Local(t, func(r *rig.Rig) {
		records, segments := filepath.Join(r.Dir, "leat.db"), filepath.Join(r.Dir, "segments")
		r.Write(rig.EventsOf("a", 1, 1))
		older := rig.Need(os.ReadFile(records))(r)
		r.Ingest(rig.EventsOf("b", 1, rig.BulkRows))
		r.OK(r.Close())
		newer, files := rig.Need(os.ReadFile(records))(r), namesIn(segments)

		r.OK(os.WriteFile(records, older, 0o600))
		r.Open()
		rig.Same(r, "the rows of the older records", r.Scan(), rig.EventsOf("a", 1, 1))
		r.OK(r.Close())
		rig.Same(r, "the files set aside", namesIn(filepath.Join(r.Dir, "set-aside")), files)
		report := rig.Need(leat.Verify(r.Ctx, r.Dir))(r)
		rig.Same(r, "the files that a verification lists", len(report.SetAside), len(files))
		if !strings.Contains(log.String(), fmt.Sprintf("set aside %d files", len(files))) || len(files) == 0 {
			r.Errorf("the log says %q", &log)
		}

		r.OK(os.WriteFile(records, newer, 0o600))
		r.OK(os.CopyFS(segments, os.DirFS(filepath.Join(r.Dir, "set-aside"))))
		r.Open()
		rig.Same(r, "the rows once all is back", len(r.Scan()), 1+rig.BulkRows)
	}, rig.SmallCommits, leat.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
}

func TestFilesThatAreKnownLeftoversAreRemovedAfterACrash(t *testing.T) {
	rig.Local(t, func(r *rig.Rig) {
		r.Ingest(rig.EventsOf("b", 1, rig.BulkRows))
		snapshot := rig.Need(r.DB.Snapshot(r.Ctx))(r) // which keeps the files
		defer snapshot.Close()
		r.Recreate()
		rig.Settle()
		crashed := r.TempDir()
		r.OK(os.CopyFS(crashed, os.DirFS(r.Dir)))
		segments := filepath.Join(crashed, "segments")
		r.OK(os.WriteFile(filepath.Join(segments, "0000000000000001-000001.parquet.new"), nil, 0o600))
		rig.Same(r, "the files after the crash", len(namesIn(segments)), 3)

		r.OK(rig.New(r.T, crashed).Close())
		rig.Same(r, "the files after a reopening", namesIn(segments), nil)
		rig.Same(r, "the files set aside", namesIn(filepath.Join(crashed, "set-aside")), nil)
	}, rig.SmallCommits)
}
