package leat_test

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/leatdb/leat"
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
	withLocalRig(t, func(r *rig) {
		records, segments := filepath.Join(r.dir, "leat.db"), filepath.Join(r.dir, "segments")
		r.write(eventsOf("a", 1, 1))
		older := need(os.ReadFile(records))(r)
		r.ingest(eventsOf("b", 1, bulkRows))
		r.ok(r.close())
		newer, files := need(os.ReadFile(records))(r), namesIn(segments)

		r.ok(os.WriteFile(records, older, 0o600))
		r.open()
		same(r, "the rows of the older records", r.scan(), eventsOf("a", 1, 1))
		r.ok(r.close())
		same(r, "the files set aside", namesIn(filepath.Join(r.dir, "set-aside")), files)
		same(r, "the files that a verification lists", len(need(leat.Verify(r.ctx, r.dir))(r).SetAside), len(files))
		if !strings.Contains(log.String(), "set aside 4 files") {
			r.Errorf("the log says %q", &log)
		}

		r.ok(os.WriteFile(records, newer, 0o600))
		r.ok(os.CopyFS(segments, os.DirFS(filepath.Join(r.dir, "set-aside"))))
		r.open()
		same(r, "the rows once all is back", len(r.scan()), 1+bulkRows)
	}, smallCommits, leat.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
}

func TestFilesThatAreKnownLeftoversAreRemovedAfterACrash(t *testing.T) {
	withLocalRig(t, func(r *rig) {
		r.ingest(eventsOf("b", 1, bulkRows))
		snapshot := need(r.db.Snapshot(r.ctx))(r) // which keeps the files
		defer snapshot.Close()
		r.recreate()
		settle()
		crashed := r.TempDir()
		r.ok(os.CopyFS(crashed, os.DirFS(r.dir)))
		segments := filepath.Join(crashed, "segments")
		r.ok(os.WriteFile(filepath.Join(segments, "0000000000000001-000001.parquet.new"), nil, 0o600))
		same(r, "the files after the crash", len(namesIn(segments)), 3)

		r.ok(newRig(r.T, crashed).close())
		same(r, "the files after a reopening", namesIn(segments), nil)
		same(r, "the files set aside", namesIn(filepath.Join(crashed, "set-aside")), nil)
	}, smallCommits)
}
