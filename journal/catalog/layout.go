package catalog

import (
	"slices"
	"sync"

	"github.com/leatdb/leat/identity"
	"github.com/leatdb/leat/journal/segment"
	"github.com/leatdb/leat/messages"
)

type layouts struct{ plain, stamped segment.Layout }

// Layout returns what a file of the version's rows holds. A stamped one has their numbers and times too.
func (v *Version) Layout(stamped bool) *segment.Layout {
	if stamped {
		return &v.layouts().stamped
	}
	return &v.layouts().plain
}

func (v *Version) setLayouts(identityColumns []string) {
	v.layouts = sync.OnceValue(func() *layouts {
		fieldIDs := make([]int32, v.Stored.Len())
		for i := range fieldIDs {
			fieldIDs[i] = v.fieldID(i)
		}
		partIDs := appendPartIDs(nil, v.Fields()...)
		keys := func(rows *messages.Batch) ([]identity.ID, [][]uint64) { return v.IndexKeys(rows, nil) }
		both := new(layouts)
		for _, l := range []*segment.Layout{&both.plain, &both.stamped} {
			l.Schema, l.FieldIDs, l.PartIDs, l.Identity = v.Stored, fieldIDs, partIDs, identityColumns
			l.Indexes, l.Keys = len(v.Indexes), keys
			l.HugeIntsAsDecimals = v.ofView
		}
		both.stamped.Stamped = true
		return both
	})
}

// IndexKeys returns each row's identity key, and its hash in each of the version's indexes.
// known is the identity keys, if the caller has them.
func (v *Version) IndexKeys(rows *messages.Batch, known []identity.ID) (ids []identity.ID, hashes [][]uint64) {
	ids = known
	if ids == nil && v.Identity != nil {
		ids = v.Identity.Sums(rows)
	}
	hashes = make([][]uint64, len(v.Indexes))
	for i := range hashes {
		hashes[i] = make([]uint64, rows.Len())
	}
	if i := slices.Index(v.Indexes, ByIdentity); i >= 0 {
		for row, id := range ids {
			hashes[i][row] = HashID(id)
		}
	}
	if i := slices.Index(v.Indexes, ByKey); i >= 0 {
		previous := -1
		v.EachKey(rows, func(row int, key []byte) {
			if row == previous { // an update's old key, whose index is the next
				hashes[i+1][row] = HashKey(key)
			} else {
				hashes[i][row] = HashKey(key)
			}
			previous = row
		})
	}
	return ids, hashes
}
