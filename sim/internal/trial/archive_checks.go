package trial

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/machine"
)

// checkChange runs at each change to the bucket, whoever made it. The archive must be whole after any of them.
func (t *trial) checkChange(c machine.Change) {
	a := t.archiving
	t.Trace.Logf("the bucket has the change %+v", c)
	a.late[c.Key] = c.Late
	if c.Deleted && c.Writer != a.head.Writer {
		a.taken[c.Key] = true
	}
	if !c.Deleted && strings.HasPrefix(c.Key, "log/") {
		head, err := a.chain.Latest(background)
		if err != nil {
			t.violate(archived, "the latest link cannot be read: %v", err)
		} else if head != a.head {
			t.checkLink(head)
		}
	}
	if t.oneIn(40) {
		t.restoreSome()
	}
}

// checkLink takes in a new latest link.
func (t *trial) checkLink(link archive.Link) {
	a := t.archiving
	before := a.head
	a.head, a.moments[link.Position.Moment] = link, true
	t.Trace.Logf("the latest link is %+v", link)
	if t.Archive.History.Find(link.Position) != nil && link.Position.Entries > a.shipped.Entries {
		a.shipped = link.Position
	}
	if t.isRivals(link) || link.Branch && a.contested {
		a.exactFrom = max(a.exactFrom, link.Reached+1)
	}
	if link.IsJump() {
		// Each request to set the archive makes a writer, which begins with a jump. So does each erasure.
		explained := t.isRivals(link) || t.people != nil || t.Archive.MayHaveGap || t.everDamaged()
		if link.Writer == a.jumped && !explained {
			t.violate(archived, "the link %d skips a part of the log, and no fault explains that", link.Number)
		}
		a.jumped = link.Writer
	}
	moved := link.Boundary != before.Boundary && before.Base != archive.Base{} && link.Erased == before.Erased
	if latest := t.latestClock(); moved && link.Earliest().Time().After(latest.Add(-a.window)) {
		t.violate(archived, "by %v, the moments before %v are given up", latest, link.Earliest().Time())
	}
}

func (t *trial) checkArchiveStatus(status *messages.ArchiveStatus, entriesBefore uint64) {
	a := t.archiving
	switch {
	case status.Shipped.After(a.shipped.Moment.Time()) && !a.contested,
		status.State == messages.ArchiveShipped && a.shipped.Entries < entriesBefore:
		t.violate(archived, "the archive is at %+v, and the status after entry %d is %+v",
			a.shipped, entriesBefore, *status)
	case status.State == messages.ArchiveFenced && !a.contested:
		t.violate(archived, "the only writer is fenced off: %s", status.Error)
	case !status.Shipped.IsZero() && t.oneIn(4):
		t.checkRestore(timeline.MomentOf(status.Shipped))
	}
}

// someMoment returns one at or beside that of an entry, and mostly in the window.
func (t *trial) someMoment() timeline.Moment {
	moments := t.Archive.History.Moments()
	kept := slices.DeleteFunc(slices.Clone(moments), func(m timeline.Moment) bool {
		return m < t.archiving.head.Earliest() || m > t.archiving.head.Reached
	})
	if len(kept) > 0 && !t.oneIn(10) {
		moments = kept
	}
	return pick(t, moments...) + pick[timeline.Moment](t, 0, 0, -1, -2, 1)
}

func (t *trial) restoreSome() {
	t.checkRestore(pick(t, journal.Latest, t.archiving.head.Earliest(), t.someMoment(), t.someMoment()))
}

// checkRestore requires a restore to give the store as it was at a moment, or to be refused for a reason.
func (t *trial) checkRestore(at timeline.Moment) {
	a := t.archiving
	if a.head.Base == (archive.Base{}) || t.Failure() != nil {
		return
	}
	state, link, err := journal.Replay(background, a.chain, nil, at)
	if errors.Is(err, messages.ErrTrimmed) && (at < a.head.Earliest() || t.isInGap(at)) {
		t.Trace.Count("path: restore refused as trimmed")
		return
	}
	if err == nil {
		err = errors.Join(t.compareRestored(state, link, at), t.findFiles(state))
	}
	if err != nil {
		t.violate(archived, "a restore of the moment %d is wrong: %v", at, err)
	}
	t.Trace.Count("path: archive restored")
}

// isInGap reports whether a jump passes over a moment.
func (t *trial) isInGap(at timeline.Moment) bool {
	a := t.archiving
	for number := a.head.Boundary.Link + 1; number <= a.head.Number; number++ {
		link, err := a.chain.Link(background, number)
		if err == nil && link.IsJump() && link.Previous.Moment < at && at < link.Until() {
			return true
		}
	}
	return false
}

// compareRestored is given the last link that the restore took whole.
func (t *trial) compareRestored(state *journal.State, link archive.Link, at timeline.Moment) error {
	a := t.archiving
	switch {
	case at == journal.Latest && state.Position() != a.head.Position:
		return fmt.Errorf("it is at %+v, and the archive at %+v", state.Position(), a.head.Position)
	case state.Moment() > at:
		return fmt.Errorf("it has a commit of %d", state.Moment())
	case at == journal.Latest, at < a.exactFrom, t.isRivals(a.head), a.contested && a.head.Number == a.head.Claimed:
		return t.compareWithAny(state, at)
	}
	want := t.Archive.History.At(at, a.head.Position.Entries)
	if want == nil {
		return errors.New("the store did not exist then")
	}
	// What has no commit, such as a trim, counts by its clock. A gap can hide that, and a faulty clock can reorder it.
	next, _ := a.chain.Link(background, link.Number+1)
	isLoose := a.clockIsFaulty || next.Number > 0 && next.IsJump() || link.Until() > at
	isInDoubt := state.Entries() > t.Archive.History.At(journal.Latest, state.Entries()).Entries()
	if isLoose && want.Moment() == state.Moment() || isInDoubt {
		return t.compareWithAny(state, at)
	}
	return machine.CompareStates(state, want)
}

// compareWithAny requires a state to be one that the store or a rival has had.
func (t *trial) compareWithAny(state *journal.State, at timeline.Moment) error {
	histories := []*machine.History{&t.Archive.History}
	for _, r := range t.archiving.rivals {
		histories = append(histories, &r.Archive.History)
	}
	err := fmt.Errorf("no store has been at %+v", state.Position())
	for _, h := range histories {
		for _, had := range []*journal.State{h.Find(state.Position()), h.At(at, state.Entries())} {
			if had != nil && had.Position() == state.Position() && err != nil {
				err = machine.CompareStates(state, had)
			}
		}
	}
	return err
}

func (t *trial) findFiles(state *journal.State) error {
	for _, file := range state.ArchiveFiles() {
		key := archive.FileKey(file.Name)
		if xxh3.Hash(t.Archive.Objects.Contents(key)) != file.Sum && !t.archiving.taken[key] {
			return fmt.Errorf("%s is missing or damaged", key)
		}
	}
	return nil
}

// checkNoGarbage runs once the store has been idle for longer than its window.
func (t *trial) checkNoGarbage() {
	objects := t.Archive.Objects
	var listed []string
	for _, name := range slices.Sorted(slices.Values(t.Journal.State().FileNames())) {
		listed = append(listed, archive.FileKey(name))
	}
	if files := objects.Keys("files/"); !slices.Equal(files, listed) {
		t.violate(liveness, "the archive has the files %v, and the store lists %v", files, listed)
	}
	head, links, bases := t.archiving.head, objects.Keys("log/"), objects.Keys("bases/")
	if len(bases) != 1 || head.Changed != 0 || uint64(len(links)) != max(head.Number-head.Base.Link, 1) {
		t.violate(liveness, "an idle store's archive keeps %v and %v", links, bases)
	}
}

// checkNotArchived looks for an erased person in every object. One that landed late may stay for a minute, so it
// counts only when the store is at rest, and the clock has been sound.
func (t *trial) checkNotArchived(p *person, atRest bool) {
	a := t.archiving
	if a == nil {
		return
	}
	for _, key := range t.Archive.Objects.Keys("") {
		excused := a.late[key] && (!atRest || a.clockIsFaulty)
		if !excused && bytes.Contains(t.plainContents(key), []byte(p.name)) {
			t.violate(erased, "%s is erased, and yet is in the archive's %s", p.name, key)
		}
	}
}

// plainContents returns those of an object or, if it is a link or a base, what is compressed in it.
func (t *trial) plainContents(key string) []byte {
	const lastNumber uint64 = 1e19 - 1
	chain := t.archiving.chain
	var base archive.Base
	var contents archive.Contents
	if _, err := fmt.Sscanf(key, "bases/%d-%x", &base.Link, &base.ID); err == nil {
		contents, _ = chain.ReadBase(background, base)
	} else if _, err := fmt.Sscanf(key, "log/%d", &base.Link); err == nil {
		links, _ := chain.Read(background, lastNumber-base.Link, lastNumber-base.Link)
		contents = links[0]
	} else {
		return t.Archive.Objects.Contents(key)
	}
	return bytes.Join(contents.Entries, nil)
}
