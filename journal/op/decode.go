package op

import (
	"cmp"
	"encoding/json"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/op/internal/oppb"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// Decode returns the entry that [Encode] made some bytes of. One that is malformed is corrupt, and one from
// a later version of Leat is unsupported. Whether its operations fit a store is for that store to say.
func Decode(data []byte) (Entry, error) {
	var encoded oppb.Entry
	if err := proto.Unmarshal(data, &encoded); err != nil || encoded.Version == 0 {
		return Entry{}, messages.ErrCorrupt.Errorf("an entry of the log is malformed")
	}
	if encoded.Version > Version {
		return Entry{}, messages.ErrUnsupported.Errorf(
			"an entry of the log has version %d, and this version of Leat reads up to %d", encoded.Version, Version)
	}
	entry := Entry{Now: timeline.Moment(encoded.Now)}
	var d decoder
	for _, x := range encoded.Ops {
		o := d.op(x)
		if t := x.GetTicket(); t != nil {
			o = &Ticketed{Op: o, Ticket: Ticket{Client: t.Client, Number: t.Number, Slot: t.Slot}}
		}
		entry.Ops = append(entry.Ops, o)
	}
	if d.err != nil {
		return Entry{}, messages.ErrCorrupt.Errorf("an entry of the log is malformed: %w", d.err)
	}
	return entry, nil
}

// decoder keeps the first error that it meets.
type decoder struct{ err error }

// fromJSON returns the zero record for no bytes.
func fromJSON[T any](d *decoder, encoded []byte) (record T) {
	if len(encoded) > 0 {
		d.err = cmp.Or(d.err, json.Unmarshal(encoded, &record))
	}
	return record
}

func (d *decoder) op(encoded *oppb.Op) Op {
	switch kind := encoded.GetKind().(type) {
	case *oppb.Op_BeginEpoch:
		return &BeginEpoch{ID: kind.BeginEpoch}
	case *oppb.Op_Append:
		return d.append(kind.Append)
	case *oppb.Op_Transaction:
		return d.transaction(kind.Transaction)
	case *oppb.Op_Create:
		x := kind.Create
		return &Create{Definition: fromJSON[messages.Definition](d, x.DefinitionJson), Initial: d.append(x.Initial)}
	case *oppb.Op_Alter:
		x := kind.Alter
		return &Alter{
			Generation: x.Generation, Action: catalog.Action(x.Action),
			Columns: fromJSON[[]catalog.Column](d, x.ColumnsJson),
			Retired: x.Retired, Retention: time.Duration(x.Retention), Owner: messages.Owner(x.Owner),
			Trimmed: decodeStamp(x.Trimmed), Awaited: x.Awaited, Name: x.Name,
			Constraints:    fromJSON[*catalog.ConstraintChange](d, x.ConstraintsJson),
			Recovery:       fromJSON[catalog.Recovery](d, x.RecoveryJson),
			RetentionBytes: x.RetentionBytes, Forced: x.Forced,
		}
	case *oppb.Op_WidenView:
		x := kind.WidenView
		return &WidenView{Generation: x.Generation, Columns: fromJSON[[]catalog.Column](d, x.ColumnsJson)}
	case *oppb.Op_Drop:
		return &Drop{Generation: kind.Drop.Generation, Cascade: kind.Drop.Cascade}
	case *oppb.Op_Derive:
		return d.derive(kind.Derive)
	case *oppb.Op_Redefine:
		return d.redefine(kind.Redefine)
	case *oppb.Op_Advance:
		return d.advance(kind.Advance)
	case *oppb.Op_Stall:
		return &Stall{Generation: kind.Stall.Generation, Reason: string(kind.Stall.Reason)}
	case *oppb.Op_Acknowledge:
		x := kind.Acknowledge
		place := catalog.Place{Passed: x.Passed, Acknowledged: x.Acknowledged}
		return &Acknowledge{Generation: x.Generation, Place: place, Reset: timeline.Moment(x.LastReset)}
	case *oppb.Op_Dispatch:
		x := kind.Dispatch
		return &Dispatch{
			Generation: x.Generation, Read: x.Read, Retried: x.Retried,
			Set: fromJSON[[]catalog.Lane](d, x.SetJson), Remove: x.Remove, Opened: x.Opened,
		}
	case *oppb.Op_Declare:
		x := kind.Declare
		return &Declare{Generation: x.Generation, Options: fromJSON[messages.SubscriptionOptions](d, x.OptionsJson)}
	case *oppb.Op_ResetTo:
		return &Reset{Generation: kind.ResetTo.Generation, After: kind.ResetTo.After}
	case *oppb.Op_RetryParked:
		return &RetryParked{Generation: kind.RetryParked}
	case *oppb.Op_SetSelection:
		x := kind.SetSelection
		return &SetSelection{Generation: x.Generation, Selection: fromJSON[catalog.Selection](d, x.SelectionJson)}
	case *oppb.Op_Replace:
		x := kind.Replace
		return &Replace{
			Generation: x.Generation, Span: timeline.Span{From: x.From, Through: x.Through},
			Old: x.Old, Reclaimed: x.Reclaimed, Segments: fromJSON[[]extent.SegmentRecord](d, x.SegmentsJson),
			Residues: fromJSON[[]extent.SegmentRecord](d, x.ResiduesJson), OldResidues: x.OldResidues,
		}
	case *oppb.Op_AddCheckpoint:
		x := kind.AddCheckpoint
		checkpoint := fromJSON[extent.CheckpointRecord](d, x.CheckpointJson)
		return &AddCheckpoint{Generation: x.Generation, Head: decodeStamp(x.Head), Checkpoint: checkpoint}
	case *oppb.Op_AddIndexFile:
		x := kind.AddIndexFile
		file := fromJSON[extent.IndexFile](d, x.FileJson)
		return &AddIndexFile{Generation: x.Generation, First: x.First, Segment: x.Segment, File: file}
	case *oppb.Op_SetArchiveJson:
		return &SetArchive{Setting: fromJSON[catalog.Archive](d, kind.SetArchiveJson)}
	case *oppb.Op_RestartWindow:
		return new(RestartWindow)
	case *oppb.Op_Erase:
		return d.erase(kind.Erase)
	case *oppb.Op_Purge:
		x := kind.Purge
		return &Purge{
			Generation: x.Generation, Purged: x.Purged, Wiped: x.Wiped,
			Residues: fromJSON[[]extent.SegmentRecord](d, x.ResiduesJson), OldResidues: x.OldResidues,
		}
	case *oppb.Op_ForgetTickets:
		return &ForgetTickets{Client: kind.ForgetTickets}
	}
	d.err = cmp.Or(d.err, errors.New("an operation is of no known kind"))
	return nil
}

func (d *decoder) append(x *oppb.Append) *Append {
	if x == nil {
		return nil
	}
	files := fromJSON[[]extent.SegmentRecord](d, x.FilesJson)
	return &Append{
		Generation: x.Generation, First: x.First, Skipped: x.Skipped,
		Rows: Rows{Version: int(x.Version), Data: x.Data, Files: files, Parted: x.Parted},
		Claim: Claim{
			Producer: x.Producer, Counter: x.Counter, Digest: x.Digest, Cleared: x.Cleared, Preceded: x.Preceded,
		},
		Advance: d.advance(x.Advance),
	}
}

func (d *decoder) transaction(x *oppb.Transaction) *Transaction {
	o := &Transaction{Receipt: x.GetReceipt(), NotBefore: timeline.Moment(x.GetNotBefore())}
	for _, commit := range x.GetCommits() {
		o.Commits = append(o.Commits, d.append(commit))
	}
	for _, acknowledgement := range x.GetAcknowledgements() {
		o.Acknowledgements = append(o.Acknowledgements, d.op(acknowledgement))
	}
	return o
}

func (d *decoder) erase(x *oppb.Erase) *Erase {
	o := new(Erase)
	for _, part := range x.GetParts() {
		rows, ok := timeline.DecodeNumbers(part.GetRows())
		if !ok {
			d.err = cmp.Or(d.err, errors.New("an erasure's numbers are malformed"))
		}
		o.Parts = append(o.Parts, Erasure{Generation: part.GetGeneration(), After: part.GetAfter(), Rows: rows})
	}
	for _, then := range x.GetThen() {
		o.Then = append(o.Then, d.op(then))
	}
	return o
}

func (d *decoder) advance(x *oppb.Advance) *Advance {
	if x == nil {
		return nil
	}
	o := &Advance{Generation: x.Generation, Progress: fromJSON[catalog.Progress](d, x.ProgressJson)}
	for _, commit := range x.Commits {
		o.Commits = append(o.Commits, d.append(commit))
	}
	return o
}

func (d *decoder) derive(x *oppb.Derive) *Derive {
	o := &Derive{
		Definition: fromJSON[messages.Definition](d, x.DefinitionJson),
		Derivation: fromJSON[catalog.Derivation](d, x.DerivationJson),
		Start:      fromJSON[catalog.Progress](d, x.StartJson),
	}
	for _, checked := range x.Checked {
		o.Checked = append(o.Checked, VersionOf{Generation: checked.Generation, Version: int(checked.Version)})
	}
	return o
}

func (d *decoder) redefine(x *oppb.Redefine) *Redefine {
	as := d.derive(cmp.Or(x.Derive, new(oppb.Derive)))
	return &Redefine{
		Generation: x.Generation, Definition: as.Definition, Derivation: as.Derivation, Checked: as.Checked,
		Progress: as.Start, Rows: d.append(x.Rows), Groups: d.append(x.Groups),
	}
}

func decodeStamp(x *oppb.Stamp) timeline.Stamp {
	return timeline.Stamp{Last: x.GetLast(), Time: timeline.Moment(x.GetTime())}
}
