package disk_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/leatdb/leat/journal/disk"
)

// sector is the most that a disk is trusted to write whole.
const sector = 512

// contents is every record of a disk.
type contents map[recordName]string

type recordName struct {
	bucket disk.Bucket
	key    string
}

func contentsOf(d disk.Disk) (contents, error) {
	all := contents{}
	return all, d.Load(func(bucket disk.Bucket, key, value []byte) error {
		all[recordName{bucket, string(key)}] = string(value)
		return nil
	})
}

// become returns the transaction that takes a disk from one state to another.
func (c contents) become(next contents) func(disk.Tx) error {
	return func(tx disk.Tx) (err error) {
		for name := range c {
			if _, kept := next[name]; !kept {
				err = errors.Join(err, tx.Delete(name.bucket, []byte(name.key)))
			}
		}
		for name, value := range next {
			if c[name] != value {
				err = errors.Join(err, tx.Put(name.bucket, []byte(name.key), []byte(value)))
			}
		}
		return err
	}
}

// changed returns the state after some puts and deletes, with values from a few bytes to many pages.
func (c contents) changed(random *rand.Rand, edits int) contents {
	next := maps.Clone(c)
	next[recordName{disk.Head, "head"}] = fmt.Sprint(random.Uint64())
	for range edits {
		name := recordName{disk.State + disk.Bucket(random.IntN(2)), fmt.Sprintf("key %03d", random.IntN(100))}
		repeats := []int{0, 0, 1, 1, 5, 5, 40, 40, 300, 1200}[random.IntN(10)]
		next[name] = string(bytes.Repeat(fmt.Appendf(nil, "%016x", random.Uint64()), repeats))
		if repeats == 0 {
			delete(next, name)
		}
	}
	return next
}

func imageOf(t testing.TB, dir string) []byte {
	t.Helper()
	image, err := os.ReadFile(filepath.Join(dir, "leat.db"))
	if err != nil {
		t.Fatal(err)
	}
	return image
}

// reopen opens an image as the store in dir, and returns its records. It then runs
// the transaction that next makes of them, if next is set.
func reopen(t *testing.T, dir string, image []byte, next func(contents) contents) (contents, error) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, "leat.db"), image, 0o600); err != nil {
		t.Fatal(err)
	}
	d, err := disk.Open(t.Context(), dir, nil)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	found, err := contentsOf(d)
	if err != nil || next == nil {
		return found, err
	}
	return found, d.Update(found.become(next(found)))
}

// transition is a file before and after one transaction. bbolt grows the file, writes
// the data, syncs, writes one meta page, and syncs again.
type transition struct {
	before, after []byte
	data, meta    []int // the offsets of the sectors that changed
}

func newTransition(before, after []byte) transition {
	tr := transition{before: before, after: after}
	grown := tr.cut(len(after), nil)
	for at := 0; at < len(after); at += sector {
		switch {
		case bytes.Equal(grown[at:at+sector], after[at:at+sector]):
		case at < 2*os.Getpagesize():
			tr.meta = append(tr.meta, at)
		default:
			tr.data = append(tr.data, at)
		}
	}
	return tr
}

// cut returns the file if it has this size, and only these sectors reached the disk.
func (tr transition) cut(size int, written []int) []byte {
	image := make([]byte, len(tr.after))
	copy(image, tr.before)
	for _, at := range written {
		copy(image[at:at+sector], tr.after[at:])
	}
	return image[:size]
}

// cutsBeforeTheMetaPage returns files that a cut could leave before the first sync returned.
func (tr transition) cutsBeforeTheMetaPage(random *rand.Rand) map[string][]byte {
	cuts := map[string][]byte{}
	for _, size := range slices.Compact([]int{len(tr.before), (len(tr.before) + len(tr.after)) / 2, len(tr.after)}) {
		for _, percent := range []int{0, 10, 50, 90, 100} {
			written := slices.DeleteFunc(slices.Clone(tr.data), func(int) bool { return random.IntN(100) >= percent })
			cuts[fmt.Sprintf("%d%% of the data in %d bytes", percent, size)] = tr.cut(size, written)
		}
	}
	garbled := tr.cut(len(tr.after), nil)
	for _, at := range tr.data {
		copy(garbled[at:], bytes.Repeat([]byte{byte(random.Uint32())}, sector))
	}
	cuts["garbage in place of the data"] = garbled
	return cuts
}

func TestAPowerCutLeavesTheOldStateOrTheNew(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	dir, scratch := t.TempDir(), t.TempDir()
	d := open(t, dir)
	defer d.Close()
	old, grew := contents{}, 0
	for step := range 24 {
		before, next := imageOf(t, dir), old.changed(random, 1<<(step%6))
		if err := d.Update(old.become(next)); err != nil {
			t.Fatal(err)
		}
		tr := newTransition(before, imageOf(t, dir))
		if len(tr.meta) != 1 {
			t.Fatalf("step %d changed the meta pages at %v: more than one sector can be torn", step, tr.meta)
		}
		if len(tr.after) > len(tr.before) {
			grew++
		}
		opensAs := func(name string, image []byte, want contents, then func(contents) contents) {
			if got, err := reopen(t, scratch, image, then); err != nil || !maps.Equal(got, want) {
				t.Fatalf("step %d, %s: got %d records that are not the %d wanted, and the error %v",
					step, name, len(got), len(want), err)
			}
		}
		for name, image := range tr.cutsBeforeTheMetaPage(random) {
			opensAs(name, image, old, func(contents) contents { return next })
			opensAs(name+", then written again", imageOf(t, scratch), next, nil)
		}
		opensAs("the data and the meta page", tr.cut(len(tr.after), slices.Concat(tr.data, tr.meta)), next, nil)

		// The sync between the two rules this file out. It shows that the sectors left out above matter.
		if got, err := reopen(t, scratch, tr.cut(len(tr.after), tr.meta), nil); err == nil && maps.Equal(got, next) {
			t.Fatalf("step %d: the meta page gives the new state without its data", step)
		}
		old = next
	}
	if grew < 2 {
		t.Errorf("only %d transactions grew the file", grew)
	}
}
