package journal

import (
	"fmt"
	"slices"
	"strings"

	"github.com/leatdb/leat/journal/disk"
)

// A file that no record lists may be left over from a crash. It may also hold the only copy of some rows, if
// leat.db was put back from an earlier time. So a store removes one only with proof: it was never finished, or
// the garbage record names it. Every transaction that changes the list of files writes that record again.

// garbage returns the edit that records the files which nothing will list again, with those of a transaction.
func (s *shelf) garbage(t *transaction) edit {
	s.mu.Lock()
	defer s.mu.Unlock()
	names := slices.Concat(s.removing, t.unused)
	for _, retired := range s.retired {
		names = append(names, retired.names...)
	}
	for _, gone := range t.unlisted {
		names = append(names, gone.File.Files()...)
	}
	record := edit{bucket: disk.State, key: stateKey(garbageRecord, 0)}
	if len(names) > 0 {
		record.value = []byte(strings.Join(names, " "))
	}
	return record
}

// Strays is the files that an opening found, which the store does not list and cannot prove to be leftovers.
type Strays struct {
	SetAside []string
	// Left are still where they were. A listed file is missing too, so the records
	// may not be those of this folder, and the right ones may yet be put in their place.
	Left []string
}

// Strays returns those that the opening found.
func (j *Journal) Strays() Strays { return j.strays }

// sortStrays has the leftovers removed, and sets the other unlisted files aside.
func (s *shelf) sortStrays(v *View, garbage map[string]bool) (Strays, error) {
	present, err := s.files.List()
	if err != nil {
		return Strays{}, err
	}
	missing := map[string]bool{}
	for _, name := range v.FileNames() {
		missing[name] = true
	}
	var leftovers, unproven []string
	for _, name := range present {
		switch {
		case missing[name]:
			delete(missing, name)
		case !ourName(name):
		case disk.Unfinished(name) || garbage[name]:
			leftovers = append(leftovers, name)
		default:
			unproven = append(unproven, name)
		}
	}
	if len(missing) > 0 {
		return Strays{Left: unproven}, nil
	}
	for _, name := range unproven {
		if err := s.files.SetAside(name); err != nil {
			return Strays{}, err
		}
	}
	s.discard(leftovers)
	return Strays{SetAside: unproven}, nil
}

// ourName reports whether a store could have given a file its name.
func ourName(name string) bool {
	var opening, serial uint64
	var rest string
	n, _ := fmt.Sscanf(name, "%16x-%d.%s", &opening, &serial, &rest)
	return n == 3
}
