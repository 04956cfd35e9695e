package iceberg

import (
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/leatdb/leat/journal/archive"
	"github.com/leatdb/leat/journal/timeline"
)

// A file is in an unbroken run of snapshots, from the one whose id begins its name. So the oldest version that must
// be kept tells all: an older file is garbage unless that version's snapshot lists it.

// tableFolder matches the start of the keys of a table. Its moment is too long for a name such as 2026-01 to match.
var tableFolder = regexp.MustCompile(`^` + archive.IcebergFolder + `[0-9]+-[0-9a-f]{10,}\b`)

// Kept is what a collection has left.
type Kept struct {
	// Files has the names of the store's files that snapshots list, at least those that the archive's log may not.
	Files []string
	// Since is the earliest time at which something was superseded that is still there, or 0 if nothing is.
	Since timeline.Moment
}

// Collect removes what was superseded before a moment, and all that is from before the last erasure. It must follow
// a [Tables.Publish] of all the tables, from the same source.
func (ts *Tables) Collect(ctx context.Context, s *Source, before timeline.Moment) (kept Kept, _ error) {
	keys, err := s.keysIn(ctx, archive.IcebergFolder)
	if err != nil {
		return kept, err
	}
	byFolder := map[string][]string{}
	for _, key := range keys {
		if folder := tableFolder.FindString(key); folder != "" && strings.HasPrefix(key, folder+"/") {
			byFolder[folder] = append(byFolder[folder], key)
		}
	}
	maps.DeleteFunc(ts.index, func(_ string, last shown) bool {
		isOver := last.Withdrawn != 0 && (last.Withdrawn <= before || last.Mark.Pressing.Erased != s.Link.Erased)
		ts.unstored = ts.unstored || isOver
		return isOver
	})
	var garbage []string
	for _, folder := range slices.Sorted(maps.Keys(byFolder)) {
		switch last, known := ts.index[folder]; {
		case !known:
			garbage = append(garbage, byFolder[folder]...)
		case last.Withdrawn != 0:
			kept.Since = earlier(kept.Since, last.Withdrawn)
		default:
			expired, err := table{s, folder}.expire(ctx, byFolder[folder], before, &kept)
			if err != nil {
				return kept, err
			}
			garbage = append(garbage, expired...)
		}
	}
	if err := s.Chain.DeleteKeys(ctx, garbage, s.Confirm); err != nil {
		return kept, err
	}
	return kept, ts.storeIndex(ctx, s)
}

// expire takes old snapshots out of the table, and returns those of its keys that are garbage then.
func (t table) expire(ctx context.Context, keys []string, before timeline.Moment, kept *Kept) ([]string, error) {
	h := &history{table: t, numbers: t.versionsIn(keys), known: map[int]*metadata{}}
	first, entries := h.oldestKept(ctx, before)
	last := len(h.numbers) - 1
	oldest, latest := h.at(ctx, first), h.at(ctx, last)
	if oldest == nil || latest == nil { // the next snapshot begins afresh
		return nil, h.err
	}
	if next := h.at(ctx, first+1); next != nil && oldest.Current != latest.Current {
		kept.Since = earlier(kept.Since, next.updated())
	}
	if h.err != nil {
		return nil, h.err
	}
	if err := t.dropSnapshots(ctx, h.numbers[last], *latest, oldest.Current); err != nil {
		return nil, err
	}

	listed := map[string]bool{}
	for _, e := range entries {
		name := path.Base(e.File.Path)
		if copied, isCopy := parseCopyName(name); isCopy {
			listed[t.copyKey(copied)] = true
		} else {
			kept.Files = append(kept.Files, name)
		}
	}
	return slices.DeleteFunc(keys, func(key string) bool {
		if n, isVersion := versionIn(key); isVersion {
			return n >= h.numbers[first]
		}
		id := snapshotIn(key)
		return id == 0 || id >= oldest.Current || listed[key]
	}), nil
}

// dropSnapshots has the table list none before some id. It also mends a hint that a late write has put back.
func (t table) dropSnapshots(ctx context.Context, version int, latest metadata, keepFrom int64) error {
	isKept := func(s snapshot) bool { return s.ID >= keepFrom }
	if from := slices.IndexFunc(latest.Snapshots, isKept); from > 0 {
		latest.Snapshots = latest.Snapshots[from:]
		return t.commit(ctx, version+1, &latest)
	}
	hint, err := t.read(ctx, t.hintKey())
	if hinted, _ := strconv.Atoi(string(hint)); err != nil || hinted >= version {
		return err
	}
	return t.putHint(ctx, version)
}

// snapshotIn returns the id that the last part of a key or a URL begins with, or 0.
func snapshotIn(key string) int64 {
	digits, _, _ := strings.Cut(path.Base(key), "-")
	id, _ := strconv.ParseInt(digits, 10, 64)
	return id
}

// history reads a table's versions as they are needed. After an error it reads no more.
type history struct {
	table
	numbers []int
	known   map[int]*metadata
	err     error
}

// at returns the ith version, or nil if there is none or it cannot be read.
func (h *history) at(ctx context.Context, i int) *metadata {
	if _, tried := h.known[i]; !tried && h.err == nil && 0 <= i && i < len(h.numbers) {
		h.known[i], h.err = h.readVersion(ctx, h.numbers[i])
	}
	return h.known[i]
}

// oldestKept returns the place of the first version that is whole, is not from before the last erasure, and was still
// the latest after a moment. It also returns its files. If there is none, the place is past the end.
func (h *history) oldestKept(ctx context.Context, before timeline.Moment) (int, []entry) {
	isClean := func(m *metadata) bool { return m != nil && m.Properties.Erased == h.Link.Erased }
	later := sort.Search(len(h.numbers), func(i int) bool {
		m := h.at(ctx, i)
		return isClean(m) && m.updated() > before
	})
	for i := later - 1; i < len(h.numbers) && h.err == nil; i++ {
		if m := h.at(ctx, i); isClean(m) {
			entries, whole, err := h.readEntries(ctx, m)
			if whole {
				return i, entries
			}
			h.err = err
		}
	}
	return len(h.numbers), nil
}
