package extent

import (
	"slices"

	"github.com/leatdb/leat/journal/disk"
)

// Strays is the files that an opening found, which the store does not list and cannot prove to be leftovers.
type Strays struct {
	SetAside []string
	// Left are still where they were. A listed file is missing too, so the records
	// may not be those of this folder, and the right ones may yet be put in their place.
	Left []string
}

// SortStrays deals with the files that are present and not listed. One may be left over from a crash. It may
// also hold the only copy of some rows, if the records were put back from an earlier time. So it is removed
// only with proof: it was never finished, or the records name it as garbage. Any other is set aside.
// partial says that listed files may be only in an archive.
func (f *FileStore) SortStrays(listed, garbage []string, partial bool) (Strays, error) {
	present, err := f.disk.List()
	if err != nil {
		return Strays{}, err
	}
	missing, proven := setOf(listed), setOf(garbage)
	var leftovers, unproven []string
	for _, name := range present {
		switch {
		case missing[name]:
			delete(missing, name)
		case !ourName(name):
		case disk.Unfinished(name) || proven[name]:
			leftovers = append(leftovers, name)
		default:
			unproven = append(unproven, name)
		}
	}
	if len(missing) > 0 && !partial {
		return Strays{Left: unproven}, nil
	}
	for _, name := range unproven {
		if err := f.disk.SetAside(name); err != nil {
			return Strays{}, err
		}
	}
	f.Discard(leftovers)
	return Strays{SetAside: unproven}, nil
}

// Unlisted returns the files that are present, that a store could have written, and that are not among some.
func (f *FileStore) Unlisted(listed []string) ([]string, error) {
	present, err := f.disk.List()
	isListed := setOf(listed)
	return slices.DeleteFunc(present, func(name string) bool { return isListed[name] || !ourName(name) }), err
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}
