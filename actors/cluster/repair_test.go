package cluster_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// withSegment runs a test on three nodes that have five rows in one Parquet file, and have long since checked it.
func withSegment(t *testing.T, test func(r *rig, pathAt func(address string) string, whole []byte)) {
	t.Helper()
	withThree(t, func(r *rig) {
		r.through("a", func(c client) { c.add(5); c.seal() })
		time.Sleep(6 * time.Second)
		names := r.node("a").State().FileNames()
		name := names[slices.IndexFunc(names, func(name string) bool { return strings.HasSuffix(name, ".parquet") })]
		pathAt := func(address string) string { return filepath.Join(r.dir(address), disk.FolderName, name) }
		test(r, pathAt, must(os.ReadFile(pathAt("a"))))
	})
}

func damage(path string) {
	data := must(os.ReadFile(path))
	for i := range data {
		data[i] ^= 1
	}
	must(0, os.WriteFile(path, data, 0o600))
}

func (r *rig) awaitWhole(path string, whole []byte) {
	r.Helper()
	r.await("a whole "+path, func() bool {
		data, _ := os.ReadFile(path) // it may be missing
		return bytes.Equal(data, whole)
	})
}

func TestANodeFetchesAgainAFileThatAReadFindsDamaged(t *testing.T) {
	withSegment(t, func(r *rig, pathAt func(string) string, whole []byte) {
		for _, address := range []string{"a", "b"} {
			damage(pathAt(address))
			r.through(address, func(c client) {
				if rows, err := c.tryCount(); !errors.Is(err, messages.ErrCorrupt) {
					r.Errorf("%s read %d rows: %v", address, rows, err)
				}
			})
			r.awaitWhole(pathAt(address), whole)
			r.await("no problem", func() bool { return len(r.reportOf(address).Problems) == 0 })
		}
		r.expectRows(5)
	})
}

func TestANodeThatStartsFetchesWhatIsMissingOrDamagedUnasked(t *testing.T) {
	withSegment(t, func(r *rig, pathAt func(string) string, whole []byte) {
		r.stop("b")
		r.stop("c")
		must(0, os.RemoveAll(filepath.Dir(pathAt("b"))))
		damage(pathAt("c"))
		r.start("b")
		r.start("c")
		r.awaitWhole(pathAt("b"), whole)
		r.awaitWhole(pathAt("c"), whole)
		r.expectRows(5)
	})
}

func TestAJoinerRefusesALeadersDamagedFileAndTheLeaderMendsIt(t *testing.T) {
	withSegment(t, func(r *rig, pathAt func(string) string, whole []byte) {
		damage(pathAt("a"))
		r.start("d", "a")
		r.awaitVoters(4)
		r.awaitWhole(pathAt("a"), whole)
		r.expectRows(5)
	})
}

func TestDamageThatNoNodeCanMendIsAProblemUntilOneCan(t *testing.T) {
	withSegment(t, func(r *rig, pathAt func(string) string, whole []byte) {
		r.stop("c")
		r.stop("b")
		damage(pathAt("a"))
		damage(pathAt("b"))
		r.start("b")
		isDamaged := func() bool { return slices.Contains(kindsOf(r.reportOf("b")), messages.ProblemDamaged) }
		r.await("the problem", isDamaged)
		r.start("c")
		r.awaitWhole(pathAt("a"), whole)
		r.await("its end", func() bool { return !isDamaged() })
		r.expectRows(5)
	})
}

func TestALeaderStandsAsideIfNoNodeHasTheFileOfItsUncommittedEntry(t *testing.T) {
	withThree(t, func(r *rig) {
		var proposed atomic.Bool
		r.setFilter(func(_ string, e *peerpb.Envelope) bool {
			for _, entry := range e.GetRaft().GetEntries() {
				if bytes.Contains(entry.GetData(), []byte(".parquet")) {
					proposed.Store(true)
					return false
				}
			}
			return true
		})
		r.through("a", func(c client) {
			c.add(5)
			c.link.Send(c.Context(), &messages.Seal{}, call.OnLast(func(messages.Reply) {}))
			r.await("the seal's entry", proposed.Load)
			time.Sleep(6 * time.Second) // so that the followers let go of its files
			for _, path := range must(filepath.Glob(filepath.Join(r.dir("*"), disk.FolderName, "*.parquet"))) {
				damage(path)
			}
			r.setFilter(nil)
			r.await("another leader", func() bool { return r.node("b").Status().Leader != r.node("a").Status().ID })
			c.add(1)
		})
		r.expectRows(6)
	})
}

// fullDisk refuses every transaction while it is full.
type fullDisk struct {
	disk.Disk
	full *atomic.Bool
}

func (d fullDisk) Full() bool { return d.full.Load() }

func (d fullDisk) Update(change func(disk.Tx) error) error {
	if d.full.Load() {
		return disk.ErrFull
	}
	return d.Disk.Update(change)
}

func TestAFollowerWithAFullDiskCatchesUpOnceThereIsRoom(t *testing.T) {
	withThree(t, func(r *rig) {
		var full atomic.Bool
		r.stop("c")
		r.wrapDisk = func(d disk.Disk) disk.Disk { return fullDisk{d, &full} }
		r.start("c")
		r.expectRows(0)
		full.Store(true)
		r.through("a", func(c client) { c.add(3); c.seal(); c.add(1) })
		time.Sleep(10 * time.Second)
		if lag := r.reportOf("a").Cluster.Find("c").LagEntries; lag < 4 {
			r.Errorf("c has stored entries with no room, and lacks only %d", lag)
		}
		full.Store(false)
		r.expectRows(4)
	})
}

func TestWritersGoOnWhileABulkCommitsFilesAreSpread(t *testing.T) {
	withThree(t, func(r *rig) {
		var asked atomic.Bool
		r.setFilter(func(_ string, e *peerpb.Envelope) bool {
			asked.CompareAndSwap(false, e.GetFetch() != nil)
			return e.GetChunk() == nil
		})
		r.through("a", func(c client) {
			columns := []messages.Column{{Name: "text", Type: must(messages.ParseType("TEXT"))}}
			must(blocking.Declare(c.Context(), c.link, messages.Definition{Name: notes.Name, Columns: columns}))
			row := messages.JSON([]byte(`{"text": "` + strings.Repeat("x", 512<<10) + `"}`))
			ingest := blocking.Begin(c.Context(), c.link, &messages.Ingest{
				Relation: notes, Source: func(yield func(messages.Rows, error) bool) {
					for i := 0; i < 17 && yield(row, nil); i++ {
						continue
					}
				},
			})
			defer ingest.Close()
			r.await("a fetch", asked.Load)
			began := time.Now()
			c.add(3)
			if waited := time.Since(began); waited > 0 { // by the bubble's clock
				r.Errorf("the other stream's writer waited %v", waited)
			}
			r.setFilter(nil)
			if receipt := must(ingest.Next()).(*messages.Appended).Receipt; receipt.Last != 17 {
				r.Errorf("the ingest's receipt is %+v", receipt)
			}
		})
	})
}
