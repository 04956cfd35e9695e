// Package op is the operations that change a store, and their encoding.
//
// An [Entry] is plain data. It holds everything that is not a function of the state before it: the
// clock, random ids, and the names of files. So stores that apply the same entries are equal, wherever
// they are. The journal's Apply gives an operation its meaning, and refuses one that does not fit.
//
// [Encode] is for whoever ships an entry elsewhere. A store with no archive never calls it.
package op

import (
	"slices"
	"time"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// Entry is what one transaction does.
type Entry struct {
	Now timeline.Moment // the clock, which may have gone back
	Ops []Op
}

// Op is a pointer to one of this package's operations. It must not change once it is in an entry.
type Op interface{ op() }

// BeginEpoch comes before anything else that an opening of a store writes. The first of all makes the store.
type BeginEpoch struct {
	ID uint64 // random
}

// Append is a commit to a relation. It may have no rows, and then only stores its claim.
type Append struct {
	Generation uint64
	First      uint64 // must follow the relation's head
	Rows       Rows
	Skipped    uint64
	Claim      Claim    // zero without a producer
	Advance    *Advance // that of the transform whose output it is
}

// Rows is those of a commit: a table's or a view's are its changes. It has either Data or Files.
type Rows struct {
	Version int // the number of the relation's version, which must be the current one
	// Data is the rows as a run holds them.
	Data []byte
	// Files have a bulk commit's rows, numbered from 1. Parted is set if that is delivered in parts.
	Files  []extent.SegmentRecord
	Parted bool

	batch *messages.Batch // Data, if its sender had it decoded
}

// BatchRows returns the rows of a batch that has the stored columns of a version.
func BatchRows(v *catalog.Version, batch *messages.Batch) Rows {
	return Rows{Version: v.Number, Data: batch.Bytes(), batch: batch}
}

// Batch returns Data decoded with some columns.
func (r *Rows) Batch(stored *messages.Schema) (*messages.Batch, error) {
	if r.batch != nil && r.batch.Schema().Equal(stored) {
		return r.batch, nil
	}
	return messages.NewBatch(stored, r.Data)
}

// Claim is a producer's name for one write.
type Claim struct {
	Producer string
	Counter  uint64 // must follow the producer's last
	Digest   uint64 // of the rows as they were sent, before any was skipped
	Cleared  uint64 // the digest of where those rows set NULL, if they can replace others; else 0
	Preceded uint64 // the producer's own digest of its earlier writes, or 0
}

// Transaction is commits to several relations, which all get one moment, or are all refused.
type Transaction struct {
	// Commits has at most one for each relation. One with no rows and no claim only checks where its relation ends.
	Commits          []*Append
	Acknowledgements []Op            // that move named subscriptions on
	Receipt          uint64          // the generation whose commit is its result
	NotBefore        timeline.Moment // the earliest moment that it may have
}

// Create makes a stream or a table, with Initial as its first commit if that is set.
type Create struct {
	Definition messages.Definition // already checked
	Initial    *Append             // its Generation is ignored
}

// Alter sets all that can be altered of a relation.
type Alter struct {
	Generation  uint64
	Action      catalog.Action            // for leat_catalog; empty for a trim
	Columns     []catalog.Column          // if set, those of a new version
	Constraints *catalog.ConstraintChange // made after any change of columns
	Name        string                    // if set, a new one
	Retired     bool
	Retention   time.Duration
	Owner       messages.Owner
	Trimmed     timeline.Stamp
	Forced      bool // the trim may take what a subscription, a transform or a view holds

	RetentionBytes int64
	Recovery       catalog.Recovery
	// Awaited, if not 0, is the store's last generation when the sender waited for the relation's transforms.
	// A migration or a trim is refused if a later one reads the relation.
	Awaited uint64
}

// WidenView gives a view the wider columns that its query has come to give.
type WidenView struct {
	Generation uint64
	Columns    []catalog.Column
}

// Drop removes a relation, with its indexes and named subscriptions. If it has views or
// transforms it is refused, unless they are to go too.
type Drop struct {
	Generation uint64
	Cascade    bool
}

// Derive makes a derived relation. It is refused if a source is gone, or if it would make a cycle.
type Derive struct {
	Definition messages.Definition // has only a name and a kind, but for a view's
	Derivation catalog.Derivation
	Start      catalog.Progress
	// Checked are its sources and its target as they were when its columns were found in them.
	// It is refused if one has lost a column since.
	Checked []VersionOf
}

// Redefine gives a view or a transform another query, and ends any stall. It is checked as a [Derive] is.
type Redefine struct {
	Generation uint64
	Definition messages.Definition
	Derivation catalog.Derivation
	Checked    []VersionOf

	// These are for a materialized view: its next progress, and the commits, if any, that leave it and its groups as
	// the new query gives them.
	Progress     catalog.Progress
	Rows, Groups *Append
}

// VersionOf names one version of a relation.
type VersionOf struct {
	Generation uint64
	Version    int
}

// Advance stores a view's or a transform's progress. A view's comes with its commits, and is refused
// unless it follows the last. A transform's goes in the [Append] to its target.
type Advance struct {
	Generation uint64
	Progress   catalog.Progress
	Commits    []*Append // at most one to each relation
}

// Stall records why a view or a transform has stopped or, with no reason, that it may go on.
type Stall struct {
	Generation uint64
	Reason     string
}

// Acknowledge moves a named subscription forward, and never back.
type Acknowledge struct {
	Generation uint64
	Place      catalog.Place
	Reset      timeline.Moment // the last that its sender knew of; after a later one it does nothing
}

// Dispatch changes what a shared subscription has yet to do.
type Dispatch struct {
	Generation uint64
	// Read and Retried are how far it has got in its relation and in its parked stream. Neither moves back.
	Read, Retried uint64
	Set           []catalog.Lane
	Remove        []uint64 // the keys of lanes
	Opened        int64    // how many more changes the lanes stand for
}

// Declare marks a subscription as declared, with some options.
type Declare struct {
	Generation uint64
	Options    messages.SubscriptionOptions
}

// Reset has a subscription go on after a sequence number.
type Reset struct{ Generation, After uint64 }

// RetryParked has a shared subscription give out again all that it has parked.
type RetryParked struct{ Generation uint64 }

// SetSelection gives a named subscription its selection, unless it has one.
type SetSelection struct {
	Generation uint64
	Selection  catalog.Selection
}

// Replace puts new segments in place of the extents of a span. It is refused if those have changed
// since they were read.
type Replace struct {
	Generation uint64
	timeline.Span
	Old       []string // the names of the span's segments, or none if it is runs
	Reclaimed uint64   // how many of its first rows are left out
	Segments  []extent.SegmentRecord
	// Residues have the keys of the rows that are left out, and those of OldResidues, which they replace.
	Residues    []extent.SegmentRecord
	OldResidues []string
}

// AddCheckpoint gives a table or a view a checkpoint.
type AddCheckpoint struct {
	Generation uint64
	Head       timeline.Stamp // the relation's when the checkpoint was begun
	Checkpoint extent.CheckpointRecord
}

// AddIndexFile gives one of a stream's segments its part of an index.
type AddIndexFile struct {
	Generation uint64
	First      uint64 // the segment's first row
	Segment    string // and its name
	File       extent.IndexFile
}

// Erase erases rows of some relations, at one moment. In each it is a commit, which takes one sequence number.
type Erase struct {
	Parts []Erasure // at most one for each relation
	// Then are applied straight after, unless it is refused. It stands even if they do not.
	Then []Op
}

// Erasure is the rows that one relation loses. It names them only by number, so that it holds no value.
type Erasure struct {
	Generation uint64
	After      uint64           // must be the relation's head
	Rows       timeline.Numbers // of a table or a view, the whole history of each of its rows
}

// Purge notes how far a relation's erasures have left its files. Neither number moves back.
type Purge struct {
	Generation    uint64
	Purged, Wiped uint64 // as in [catalog.Record]
	// Residues have the keys of OldResidues, which they replace, but for the erased ones.
	Residues    []extent.SegmentRecord
	OldResidues []string
}

// SetArchive says where the store keeps its archive or, with the zero setting, that it has none.
type SetArchive struct{ Setting catalog.Archive }

// RestartWindow has the archive give up every moment before it, since those may have rows that are to be erased.
type RestartWindow struct{}

// TicketSlots is how many writes one network client may have in flight.
const TicketSlots = 4096

// Ticket names one write of one network client. The zero ticket is none.
type Ticket struct {
	Client uint64 // random, and not 0
	Number uint64 // rises with each write, from 1
	Slot   uint32 // below [TicketSlots]
}

// Ticketed is an operation that is stored along with a ticket, unless it is refused.
type Ticketed struct {
	Op     Op
	Ticket Ticket
}

// ForgetTickets removes the tickets of a client that has said goodbye.
type ForgetTickets struct{ Client uint64 }

func (*BeginEpoch) op()    {}
func (*Append) op()        {}
func (*Transaction) op()   {}
func (*Create) op()        {}
func (*Alter) op()         {}
func (*WidenView) op()     {}
func (*Drop) op()          {}
func (*Derive) op()        {}
func (*Redefine) op()      {}
func (*Advance) op()       {}
func (*Stall) op()         {}
func (*Acknowledge) op()   {}
func (*Dispatch) op()      {}
func (*Declare) op()       {}
func (*Reset) op()         {}
func (*RetryParked) op()   {}
func (*SetSelection) op()  {}
func (*Replace) op()       {}
func (*AddCheckpoint) op() {}
func (*AddIndexFile) op()  {}
func (*Erase) op()         {}
func (*Purge) op()         {}
func (*SetArchive) op()    {}
func (*RestartWindow) op() {}
func (*Ticketed) op()      {}
func (*ForgetTickets) op() {}

// Files returns the names of the files that an operation would list. They must be there before it is applied.
func Files(o Op) []string { return extent.FileNames(Segments(o)...) }

// Segments returns the records of those files.
func Segments(o Op) []extent.SegmentRecord {
	switch o := o.(type) {
	case *Append:
		if o != nil {
			return o.Rows.Files
		}
	case *Transaction:
		return segmentsOfAll(o.Commits)
	case *Create:
		return Segments(o.Initial)
	case *Redefine:
		return segmentsOfAll([]*Append{o.Rows, o.Groups})
	case *Advance:
		return segmentsOfAll(o.Commits)
	case *Replace:
		return slices.Concat(o.Segments, o.Residues)
	case *AddCheckpoint:
		return o.Checkpoint.Files
	case *AddIndexFile:
		return []extent.SegmentRecord{{File: o.File.File}}
	case *Erase:
		return segmentsOfAll(o.Then)
	case *Purge:
		return o.Residues
	case *Ticketed:
		return Segments(o.Op)
	}
	return nil
}

func segmentsOfAll[O Op](ops []O) (all []extent.SegmentRecord) {
	for _, o := range ops {
		all = append(all, Segments(o)...)
	}
	return all
}
