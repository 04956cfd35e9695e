package messages

import "fmt"

// Report is what a verification found.
type Report struct {
	Relations []Checked // those whose catalog entries could be read, oldest first
	Damage    []Damage
	// SetAside has the files that were found in the store at an opening, that its journal did not list,
	// and that were kept because they might not be mere leftovers. They do not count as damage.
	SetAside []string
}

// Checked counts the parts of one relation that were read, and passed their checksums.
type Checked struct {
	Relation string `json:"relation"`
	Rows     uint64 `json:"rows"`
	Commits  uint64 `json:"commits"`
	Segments uint64 `json:"segments"`
	Marks    uint64 `json:"marks"` // producers' receipts
	// Erased counts the rows that are missing because they were erased. They are not among Rows.
	Erased uint64 `json:"erased,omitempty"`
}

// Damage is one thing that is wrong with a store. A field that is not known is zero.
type Damage struct {
	File     string `json:"file"` // in the store's directory
	Relation string `json:"relation,omitempty"`
	First    uint64 `json:"first,omitempty"` // First and Last are sequence numbers, inclusive
	Last     uint64 `json:"last,omitempty"`
	Problem  string `json:"problem"`
}

func (d Damage) String() string {
	place := d.File
	if d.Relation != "" {
		place += fmt.Sprintf(", in %q", d.Relation)
	}
	switch {
	case d.Last > 0 && d.Last == d.First:
		place += fmt.Sprintf(" at sequence number %d", d.First)
	case d.Last > 0:
		place += fmt.Sprintf(" at sequence numbers %d to %d", d.First, d.Last)
	case d.First > 0:
		place += fmt.Sprintf(" from sequence number %d", d.First)
	}
	return place + ": " + d.Problem
}
