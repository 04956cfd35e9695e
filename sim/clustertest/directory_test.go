package clustertest_test

import (
	"bytes"
	"io/fs"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/cluster"
	"github.com/leatdb/leat/actors/link"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/clustertest"
)

// contents returns each file of a directory that has any of the store.
func contents(dir string) map[string]string {
	all := map[string]string{}
	must(0, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && name != disk.ReserveFile {
			all[name] = string(must(os.ReadFile(filepath.Join(dir, name))))
		}
		return err
	}))
	return all
}

func expectUnchanged(t *testing.T, dir string, before map[string]string) {
	t.Helper()
	if after := contents(dir); !maps.Equal(before, after) {
		t.Fatalf("the files %v have changed, and are now %v", slices.Sorted(maps.Keys(before)),
			slices.Sorted(maps.Keys(after)))
	}
}

// killedAfter returns the directory of a node that had three rows, and was killed just after some work. The last
// entry of that is then only in its log.
func killedAfter(t *testing.T, work func(*testing.T, *leat.DB)) string {
	running, killed := t.TempDir(), filepath.Join(t.TempDir(), "killed")
	synctest.Test(t, func(t *testing.T) {
		silent := slog.New(slog.DiscardHandler)
		system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return silent }))
		runtime := actors.Runtime{System: system, Clock: actors.WallClock{}, Logger: silent}
		d := must(disk.Open(t.Context(), running, journal.Format(journal.FirstEntry(timeline.MomentOf(time.Now()), 1))))
		host := cluster.NewHost(must(cluster.Start(d, cluster.Config{
			Runtime: runtime, Address: "a", Random: rand.Uint64, Tuning: cluster.DefaultTuning(),
			Store: func() actors.Config {
				return actors.Config{Runtime: runtime, Epoch: rand.Uint64(), Tuning: actors.DefaultTuning()}
			},
		})), link.ClientOptions{})
		defer host.Close()
		db := must(leat.Attach(system, call.NewProcess(system, host, messages.Limits{}, 1<<20).PID()))
		create(t, db)
		add(t, db, 3)
		work(t, db)
		synctest.Wait()
		must(0, os.CopyFS(killed, os.DirFS(running)))
	})
	return killed
}

func expectLoneStore(t *testing.T, dir string, rows int) {
	t.Helper()
	must(leat.Verify(t.Context(), dir))
	db := must(leat.Open(t.Context(), dir, leat.MustExist()))
	defer db.Close()
	add(t, db, 1)
	expectRows(t, db, rows+1)
}

func TestAKilledNodesDirectoryGivesAllOfItsLog(t *testing.T) {
	t.Parallel()
	seal := func(t *testing.T, db *leat.DB) { must(0, db.Seal(t.Context())) }
	for name, c := range map[string]struct {
		work func(*testing.T, *leat.DB)
		rows int
	}{
		"an append": {func(*testing.T, *leat.DB) {}, 3},
		"a seal":    {seal, 3},
		"a bulk commit": {func(t *testing.T, db *leat.DB) {
			definition := leat.Definition{Name: "notes", Columns: []messages.Column{
				{Name: "text", Type: must(messages.ParseType("VARCHAR"))},
			}}
			must(db.Ingest(t.Context(), definition.Name, func(yield func(messages.Rows, error) bool) {
				row := messages.JSON([]byte(`{"text": "` + strings.Repeat("a", 1<<20) + `"}`))
				for i := 0; i < 10 && yield(row, nil); i++ {
					continue
				}
			}, leat.CreateIfAbsent(definition)))
		}, 3},
		"a drop": {func(t *testing.T, db *leat.DB) {
			seal(t, db)
			must(0, db.Drop(t.Context(), "events"))
			create(t, db)
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, dir := t.Context(), killedAfter(t, c.work)
			before, backup, salvaged := contents(dir), t.TempDir(), t.TempDir()
			db := must(leat.Open(ctx, dir))
			expectRows(t, db, c.rows)
			must(db.Backup(ctx, backup))
			must(0, db.Close())
			must(leat.Verify(ctx, dir))
			must(leat.Repair(ctx, backup, dir))
			expectError(t, leat.Restore(ctx, dir, t.TempDir()), leat.ErrInvalid, "not a backup")
			report := must(leat.Salvage(ctx, dir, salvaged))
			expectUnchanged(t, dir, before)

			rowsOf := func(report leat.Report) (rows uint64) {
				for _, r := range report.Relations {
					rows += r.Rows
				}
				return rows
			}
			if whole := must(leat.Verify(ctx, backup)); len(report.Damage) > 0 || rowsOf(report) != rowsOf(whole) {
				t.Errorf("the salvage gave %+v, and the backup has %+v", report, whole)
			}
			expectLoneStore(t, backup, c.rows)
			expectLoneStore(t, salvaged, c.rows)
		})
	}
}

func TestSalvageReportsADamagedEntryThatWasNotApplied(t *testing.T) {
	t.Parallel()
	const mark = "a name that only the last entry has"
	dir := killedAfter(t, func(t *testing.T, db *leat.DB) {
		must(db.Append(t.Context(), "events", messages.JSON([]byte(`{"n": 3}`)), leat.Producer(mark, 1)))
	})
	path := filepath.Join(dir, disk.RecordsFile)
	damaged := bytes.ReplaceAll(must(os.ReadFile(path)), []byte(mark), []byte(strings.ToUpper(mark)))
	must(0, os.WriteFile(path, damaged, 0o600))
	salvaged := t.TempDir()
	report := must(leat.Salvage(t.Context(), dir, salvaged))
	if len(report.Damage) != 1 || !strings.Contains(report.Damage[0].Problem, "cluster's log are left out") {
		t.Errorf("the losses are %v", report.Damage)
	}
	expectLoneStore(t, salvaged, 3)
}

func TestANodesDirectoryAloneReadsAndTakesNoWrites(t *testing.T) {
	t.Parallel()
	ctx, n := t.Context(), clustertest.Open(t, 1).Nodes[0]
	create(t, n.DB)
	must(n.Exec(ctx, "CREATE MATERIALIZED VIEW total AS SELECT count(*) AS rows FROM events"))
	add(t, n.DB, 3)
	other := t.TempDir()
	must(n.Backup(ctx, other))
	n.Stop()

	before := contents(n.Dir)
	db := must(leat.Open(ctx, n.Dir))
	var total int
	rows := must(db.Query(ctx, "SELECT rows FROM total"))
	if !rows.Next() || rows.Scan(&total) != nil || total != 3 {
		t.Errorf("the view says %d: %v", total, rows.Err())
	}
	must(0, rows.Close())
	_, execErr := db.Exec(ctx, "INSERT INTO events VALUES (1)")
	archive := leat.Archive{URL: "file://" + filepath.ToSlash(t.TempDir())}
	for _, err := range []error{tryAdd(t, db, 0), execErr, db.Seal(ctx), db.SetArchive(ctx, archive)} {
		expectError(t, err, leat.ErrUnavailable, "takes no writes alone")
	}
	must(0, db.Close())

	lone := must(leat.Open(ctx, other))
	defer lone.Close()
	_, err := lone.Backup(ctx, n.Dir)
	expectError(t, err, leat.ErrExists, "a node of a cluster")
	expectUnchanged(t, n.Dir, before)
}

func damage(dir string) {
	must(0, os.WriteFile(filepath.Join(dir, disk.RecordsFile), []byte("damaged"), 0o600))
}

func TestADamagedNodeComesBackAsANewMemberWithItsFiles(t *testing.T) {
	t.Parallel()
	for name, harm := range map[string]func(dir string){
		"damaged": damage,
		"missing": func(dir string) { must(0, os.Remove(filepath.Join(dir, disk.RecordsFile))) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := clustertest.Open(t, 3)
			a := c.Nodes[0] // it has no Join
			create(t, a.DB)
			add(t, a.DB, 3)
			must(0, a.Seal(t.Context()))
			id := a.Host().Node.Status().ID
			a.Stop()
			segment := must(filepath.Glob(filepath.Join(a.Dir, disk.FolderName, "*.parquet")))[0]
			link := filepath.Join(t.TempDir(), "link") // so that no new file can take its inode
			must(0, os.Link(segment, link))
			harm(a.Dir)
			_, err := leat.Open(t.Context(), a.Dir)
			expectError(t, err, leat.ErrCorrupt, "fetches a good copy")

			a.Start()
			expectRows(t, a.DB, 3)
			c.AwaitVoters(3)
			if a.Host().Node.Status().ID == id {
				t.Error("it has its old id")
			}
			a.Stop()
			if !os.SameFile(must(os.Stat(segment)), must(os.Stat(link))) {
				t.Error("it has fetched a file that it had")
			}
			if _, kept := contents(a.Dir)[disk.DamagedFile]; kept {
				t.Error("the damaged file is still there")
			}
		})
	}
}

func TestWhenAMajorityIsLostASurvivorRecoversAndDamageIsKept(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), clustertest.Open(t, 2)
	a, b := c.Nodes[0], c.Nodes[1]
	create(t, a.DB)
	add(t, a.DB, 3)
	_, err := leat.RecoverCluster(ctx, t.TempDir())
	expectError(t, err, leat.ErrNotFound, "no store")
	a.Stop()
	b.Stop()

	for range 2 { // the second damage must not replace what the first has left
		damage(a.Dir)
		a.Start()
		a.Stop()
		path := filepath.Join(a.Dir, disk.DamagedFile)
		must(0, os.WriteFile(path, append(must(os.ReadFile(path)), '!'), 0o600))
	}
	if kept := contents(a.Dir)[disk.DamagedFile]; kept != "damaged!!" {
		t.Errorf("a node with no copy has kept %q", kept)
	}
	_, err = leat.Open(ctx, a.Dir)
	expectError(t, err, leat.ErrUnavailable, "has no copy")
	_, err = leat.Salvage(ctx, a.Dir, t.TempDir())
	expectError(t, err, leat.ErrUnavailable, "has no copy")

	if r := must(leat.RecoverCluster(ctx, b.Dir)); !slices.Equal(r.Fenced, []string{a.Config.Listen}) {
		t.Errorf("recovering gave %+v", r)
	}
	b.Start()
	add(t, b.DB, 1)
	expectRows(t, b.DB, 4)

	b.Stop()
	damage(b.Dir)
	before := contents(b.Dir)
	expectError(t, b.TryStart(), leat.ErrCorrupt, "restore a backup")
	expectUnchanged(t, b.Dir, before)
}
