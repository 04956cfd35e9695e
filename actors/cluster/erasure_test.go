package cluster_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/cluster/peerpb"
	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// secret has nothing that compression could shorten, so a search of a file's bytes finds it.
const secret = "q7Zx0Kp2Vw9Ld4Hs"

var notes = messages.Target{Name: "notes"}

// addNotes makes the stream notes. It has the secret in a segment, in its tail and in the log, among other rows.
func (c client) addNotes() {
	columns := []messages.Column{{Name: "text", Type: must(messages.ParseType("TEXT"))}}
	must(blocking.Declare(c.Context(), c.link, messages.Definition{Name: notes.Name, Columns: columns}))
	c.addNote(secret)
	c.addNote("other")
	c.seal()
	c.addNote(secret)
	c.addNote("another")
}

func (c client) addNote(text string) {
	rows := messages.JSON(fmt.Appendf(nil, `{"text": %q}`, text))
	must(blocking.Append(c.Context(), c.link, &messages.Append{Relation: notes, Rows: rows}))
}

func (c client) eraseSecret() messages.Receipt {
	erase := &messages.Erase{Relation: notes}
	erase.Filters = []messages.Filter{{Column: "text", Operator: messages.Equal, Values: []any{secret}}}
	return must(call.Ask(c.Context(), c.link, erase)).(*messages.Done).Receipt
}

// filesWithSecret searches all of some nodes' directories, whose addresses are the letters.
func (r *rig) filesWithSecret(addresses string) (found []string) {
	for _, address := range strings.Split(addresses, "") {
		must(0, filepath.WalkDir(r.dir(address), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || entry.Name() == disk.ReserveFile {
				return err
			}
			data, _ := os.ReadFile(path) // it may have been removed since
			if bytes.Contains(data, []byte(secret)) {
				found = append(found, strings.TrimPrefix(path, r.root))
			}
			return nil
		}))
	}
	return found
}

func (r *rig) expectNoSecret(addresses string) {
	r.Helper()
	if found := r.filesWithSecret(addresses); len(found) > 0 {
		r.Errorf("the secret is still in %q", found)
	}
}

func (r *rig) segments(address string) []string {
	return must(filepath.Glob(filepath.Join(r.dir(address), disk.FolderName, "*")))
}

func (r *rig) isErasing(address string) bool { return r.reportOf("a").Cluster.Find(address).Erasing }

func TestAnErasureLeavesNoNodeWithTheRowsAndNeedsNoSnapshot(t *testing.T) {
	withThree(t, func(r *rig) {
		var snapshots atomic.Int64
		r.setFilter(func(_ string, e *peerpb.Envelope) bool {
			if e.GetRaft().GetType() == raftpb.MsgSnap {
				snapshots.Add(1)
			}
			return true
		})
		r.through("b", func(c client) {
			c.addNotes()
			r.expectRows(0)
			if found := r.filesWithSecret("abc"); len(found) < 6 {
				r.Fatalf("each node should have it in a segment and in its records, but it is in %q", found)
			}
			aside := filepath.Join(r.dir("c"), disk.SetAsideName)
			must(0, os.CopyFS(aside, os.DirFS(filepath.Join(r.dir("c"), disk.FolderName))))
			orphan := filepath.Join(r.dir("b"), disk.FolderName, "0123456789abcdef-000001.parquet")
			must(0, os.WriteFile(orphan, []byte(secret), 0o600))

			if receipt := c.eraseSecret(); receipt.Erased != 2 || receipt.PendingNodes != "" {
				r.Errorf("the receipt is %+v", receipt)
			}
		})
		r.expectNoSecret("abc")
		if snapshots.Load() > 0 || r.isErasing("c") {
			r.Errorf("%d snapshots were sent, and the status is %+v", snapshots.Load(), r.reportOf("a").Cluster)
		}
	})
}

func TestAnErasureReportsANodeThatIsDownWhichErasesOnItsReturn(t *testing.T) {
	withThree(t, func(r *rig) {
		r.through("a", client.addNotes)
		r.expectRows(0)
		r.stop("c")
		r.through("a", func(c client) {
			c.addNote(secret) // the log keeps this, and the next file, for c
			c.seal()
			c.addNote(secret)
			if receipt := c.eraseSecret(); receipt.Erased != 4 || receipt.PendingNodes != "c" {
				r.Errorf("the receipt is %+v", receipt)
			}
		})
		r.expectNoSecret("ab")
		if len(r.filesWithSecret("c")) == 0 || !r.isErasing("c") {
			r.Fatalf("c should have the rows, and the status say so: %+v", r.reportOf("a").Cluster)
		}
		r.start("c")
		r.await("c to erase", func() bool { return !r.isErasing("c") })
		r.expectNoSecret("c")
	})
}

func TestANodeThatStopsBeforeItHasErasedDoesSoOnItsReturn(t *testing.T) {
	withThree(t, func(r *rig) {
		r.through("a", client.addNotes)
		r.expectRows(0)
		pinned := r.node("c").State() // so that c cannot finish
		pinned.PinAgain()
		r.through("a", func(c client) {
			if receipt := c.eraseSecret(); receipt.PendingNodes != "c" {
				r.Errorf("the receipt is %+v", receipt)
			}
		})
		r.stop("c")
		if len(r.filesWithSecret("c")) == 0 {
			r.Fatal("c has removed a file that was pinned")
		}
		r.start("c")
		r.await("c to erase", func() bool { return !r.isErasing("c") })
		r.expectNoSecret("c")
	})
}

func TestAnErasureEndsAFollowersReadsOfTheOldFiles(t *testing.T) {
	withThree(t, func(r *rig) {
		r.through("a", client.addNotes)
		r.through("b", func(reader client) {
			snapshot := blocking.Begin(r.Context(), reader.link, new(messages.OpenSnapshot))
			defer snapshot.Close()
			must(snapshot.Next())
			r.through("a", func(c client) {
				if receipt := c.eraseSecret(); receipt.PendingNodes != "" {
					r.Errorf("the receipt is %+v", receipt)
				}
			})
			if _, err := snapshot.Next(); !errors.Is(err, messages.ErrConflict) {
				r.Errorf("the snapshot ended with %v", err)
			}
		})
		r.expectNoSecret("abc")
	})
}

func TestAnErasureWithdrawsASnapshotThatAJoinerIsFetching(t *testing.T) {
	withThree(t, func(r *rig) {
		r.through("a", client.addNotes)
		r.setFilter(func(to string, e *peerpb.Envelope) bool {
			return to != "d" || !strings.HasSuffix(e.GetChunk().GetName(), ".index")
		})
		r.start("d", "a")
		r.await("d to have a file", func() bool { return len(r.filesWithSecret("d")) > 0 })
		r.through("a", func(c client) {
			if receipt := c.eraseSecret(); receipt.PendingNodes != "d" {
				r.Errorf("the receipt is %+v", receipt)
			}
		})
		r.expectNoSecret("abc")
		r.setFilter(nil)
		r.await("d to erase", func() bool { return !r.isErasing("d") })
		r.expectNoSecret("d")
	})
}

func TestAFollowerThatWaitsForAFileWhichAnErasureRemovesCatchesUp(t *testing.T) {
	withThree(t, func(r *rig) {
		r.setFilter(func(to string, e *peerpb.Envelope) bool { return to != "c" || e.GetChunk() == nil })
		r.through("a", func(c client) {
			c.addNotes()
			if receipt := c.eraseSecret(); receipt.PendingNodes != "c" {
				r.Errorf("the receipt is %+v", receipt)
			}
		})
		r.setFilter(nil)
		r.await("c to erase", func() bool { return !r.isErasing("c") })
		r.expectNoSecret("abc")
	})
}

func TestDroppedAndTrimmedRowsLeaveEachNodeInTwoMinutesThoughAMemberIsAway(t *testing.T) {
	for name, request := range map[string]messages.Request{
		"drop": &messages.Drop{Relation: notes},
		"trim": &messages.Alter{Relation: notes, Change: messages.Trim{Before: 4}},
	} {
		t.Run(name, func(t *testing.T) {
			withThree(t, func(r *rig) {
				r.stop("c")
				time.Sleep(70 * time.Second) // past the scrub that follows a start
				r.through("a", func(c client) {
					c.addNotes()
					must(call.Ask(c.Context(), c.link, request))
				})
				if len(r.filesWithSecret("b")) == 0 {
					r.Fatal("b never had the rows")
				}
				time.Sleep(2*time.Minute + 2*time.Second)
				r.expectNoSecret("ab")
			})
		})
	}
}

func TestClosingANodeFinishesADrop(t *testing.T) {
	withThree(t, func(r *rig) {
		r.stop("c")
		r.through("a", func(c client) {
			c.addNotes()
			must(call.Ask(c.Context(), c.link, &messages.Drop{Relation: notes}))
		})
		r.expectRows(0)
		r.stop("b")
		r.stop("a")
		r.expectNoSecret("ab")
	})
}

func TestANodeRemovesOrphansAndMergedFilesAndNoOthers(t *testing.T) {
	withThree(t, func(r *rig) {
		r.through("a", func(c client) { c.add(2); c.seal(); c.add(2); c.seal() })
		r.expectRows(4)
		r.stop("b")
		for _, name := range []string{"0123456789abcdef-1.parquet", "0123456789abcdef-2.parquet.new", "mine"} {
			must(0, os.WriteFile(filepath.Join(r.dir("b"), disk.FolderName, name), []byte("left"), 0o600))
		}
		r.start("b")
		for address, others := range map[string][]string{"a": nil, "b": {"mine"}, "c": nil} {
			want := slices.Sorted(slices.Values(append(r.node(address).State().FileNames(), others...)))
			r.await("only the listed files at "+address, func() bool {
				return slices.EqualFunc(r.segments(address), want, strings.HasSuffix)
			})
		}
		r.expectRows(4)
	})
}
