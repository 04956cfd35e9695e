package crash_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/sim/internal/rig"
)

var damageRounds = flag.Int("damage-rounds", 1, "how many times each page of a store is damaged in each way")

// contents is all that a store tells of its streams.
type contents struct {
	Relations []leat.Relation
	Commits   [][]leat.Commit[rig.Event]
	Scanned   [][]rig.Event
	Found     []rig.Event
	Counter   uint64
	Marked    leat.Receipt
}

func readContents(r *rig.Rig) (c contents) {
	c.Relations = rig.Need(r.DB.Relations(r.Ctx))(r)
	for _, relation := range c.Relations {
		stream := rig.Need(leat.Use[rig.Event](r.Ctx, r.DB, relation.Name))(r)
		c.Scanned = append(c.Scanned, rig.Need(rig.Gather(stream.Scan(r.Ctx)))(r))
		c.Commits = append(c.Commits, rig.NewFollower(r, stream.Subscribe(r.Ctx, leat.FromStart())).Replay())
	}
	c.Found = rig.Need(r.Events.Get(r.Ctx, "a", 7))(r)
	var err error
	c.Counter, c.Marked, err = r.Events.Mark(r.Ctx, "p")
	r.OK(err)
	return c
}

// variedStore has several streams and openings, small and large commits, marks, and a dropped stream.
func variedStore(t *testing.T) (file []byte, want contents) {
	r := rig.New(t, t.TempDir())
	for i := range 60 {
		if i%25 == 24 {
			r.Reopen()
		}
		note := strings.Repeat(fmt.Sprint(i, " "), []int{1, 40, 3, 150, 0, 9}[i%6])
		if i%20 == 10 {
			note = strings.Repeat("large ", 3000)
		}
		rows := []rig.Event{{Account: "a", N: int64(i)}, {Account: "b", N: int64(i), Note: &note}}
		r.Write(rows, leat.Producer("p", uint64(i+1)))
		other := rig.Need(leat.Declare[rig.Event](r.Ctx, r.DB, []string{"second", "third", "gone"}[i%3]))(r)
		rig.Need(other.Append(r.Ctx, rig.EventsOf("c", 10*i, 10), leat.Producer("q", uint64(i/3+1))))(r)
	}
	r.OK(r.DB.Drop(r.Ctx, "gone"))
	r.Write(rig.EventsOf("z", 1, 1))
	want = readContents(r)
	r.OK(r.Close())
	return rig.Need(os.ReadFile(filepath.Join(r.Dir, "leat.db")))(r), want
}

// pagesInUse reads the higher of the counts in a bbolt file's meta pages.
func pagesInUse(file []byte) int {
	const offset = 56
	first := binary.NativeEndian.Uint64(file[offset:])
	second := binary.NativeEndian.Uint64(file[os.Getpagesize()+offset:])
	return int(max(first, second))
}

// refusesOrAnswers puts a file in a store's place, and reports whether the store was refused.
func refusesOrAnswers(t *testing.T, file []byte, want contents) bool {
	r := &rig.Rig{T: t, Ctx: t.Context(), Way: rig.Opened, Dir: t.TempDir()}
	path := filepath.Join(r.Dir, "leat.db")
	r.OK(os.WriteFile(path, file, 0o600))
	report, verdict := leat.Verify(r.Ctx, r.Dir)
	if verdict != nil {
		r.Refused(verdict, leat.ErrCorrupt, report.Damage[0].String())
		r.Refused(rig.ErrorOf(leat.Open(r.Ctx, r.Dir)), leat.ErrCorrupt, "leat.db", "leat verify")
		rig.Same(r, "the file is unchanged", bytes.Equal(rig.Need(os.ReadFile(path))(r), file), true)
		return true
	}
	r.Open()
	rig.Same(r, "contents", readContents(r), want)
	rig.Same(r, "a repeat is a duplicate", r.Write(want.Scanned[0][:2], leat.Producer("p", 1)).Duplicate, true)
	r.OK(r.DB.Drop(r.Ctx, "second"))
	rig.Same(r, "the next number", r.Write(rig.EventsOf("z", 2, 1)).First, want.Relations[0].Last+1)
	r.OK(r.Close())
	rig.Need(leat.Verify(r.Ctx, r.Dir))(r)
	return false
}

func TestADamagedFileGivesTheRightAnswersOrCorrupt(t *testing.T) {
	t.Parallel()
	whole, want := variedStore(t)
	const sector = 512
	size, random := os.Getpagesize(), rand.New(rand.NewPCG(1, 2))
	flip := func(within int) func([]byte, int) []byte {
		return func(file []byte, at int) []byte {
			file[at+random.IntN(within)] ^= 1 << random.IntN(8)
			return file
		}
	}
	zero := func(length int) func([]byte, int) []byte {
		return func(file []byte, at int) []byte {
			clear(file[at+length*random.IntN(size/length):][:length])
			return file
		}
	}
	for _, way := range []struct {
		name   string
		rounds int
		damage func(file []byte, pageStart int) []byte
	}{
		{"cut at a page", 1, func(file []byte, at int) []byte { return file[:at] }},
		{"cut in a page", *damageRounds, func(file []byte, at int) []byte { return file[:at+random.IntN(size)] }},
		{"zeroed to the end", 1, func(file []byte, at int) []byte { clear(file[at:]); return file }},
		{"zeroed page", 1, zero(size)},
		{"zeroed sector", *damageRounds, zero(sector)},
		{"flip in a header", *damageRounds, flip(16)},
		{"flip in the first entries", *damageRounds, flip(128)},
		{"flip anywhere", *damageRounds, flip(size)},
	} {
		cases, refused := way.rounds*pagesInUse(whole), 0
		for i := range cases {
			page := i % pagesInUse(whole)
			t.Run(fmt.Sprint(way.name, " ", page), func(t *testing.T) {
				if refusesOrAnswers(t, way.damage(slices.Clone(whole), page*size), want) {
					refused++
				}
			})
		}
		t.Logf("%s: %d cases, %d refused", way.name, cases, refused)
	}
}

func TestALostFileIsNotANewStore(t *testing.T) {
	rig.EachWay(t, func(r *rig.Rig) {
		r.OK(r.Close())
		path := filepath.Join(r.Dir, "leat.db")
		r.OK(os.Remove(path))
		r.Refused(rig.ErrorOf(leat.Open(r.Ctx, r.Dir)), leat.ErrCorrupt, "missing", "leat.created")
		r.Refused(rig.ErrorOf(leat.Open(r.Ctx, r.Dir, leat.MustExist())), leat.ErrCorrupt)
		r.Refused(rig.ErrorOf(leat.Verify(r.Ctx, r.Dir)), leat.ErrCorrupt, "missing")
		rig.Same(r, "the file is still absent", errors.Is(rig.ErrorOf(os.Stat(path)), os.ErrNotExist), true)

		// This is what a crash during creation leaves.
		r.OK(os.Remove(filepath.Join(r.Dir, "leat.created")))
		r.OK(os.WriteFile(path+".new", []byte("half"), 0o600))
		r.Open()
		rig.Same(r, "first number", r.Write(rig.EventsOf("a", 1, 1)).First, 1)
	})
}
