package op

import (
	"encoding/json"

	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/journal/op/internal/oppb"
	"github.com/leatdb/leat/journal/timeline"
)

// Version is that of the encoding. Code refuses an entry with a higher one.
const Version = 1

// Encode returns an entry as bytes, which are the same for equal entries.
func Encode(entry Entry) ([]byte, error) {
	encoded := &oppb.Entry{Version: Version, Now: int64(entry.Now)}
	for _, o := range entry.Ops {
		encoded.Ops = append(encoded.Ops, encodeOp(o))
	}
	return proto.MarshalOptions{Deterministic: true}.Marshal(encoded)
}

func encodeOp(o Op) *oppb.Op {
	encoded := new(oppb.Op)
	switch o := o.(type) {
	case *Ticketed:
		encoded = encodeOp(o.Op)
		encoded.Ticket = &oppb.Ticket{Client: o.Ticket.Client, Number: o.Ticket.Number, Slot: o.Ticket.Slot}
	case *BeginEpoch:
		encoded.Kind = &oppb.Op_BeginEpoch{BeginEpoch: o.ID}
	case *Append:
		encoded.Kind = &oppb.Op_Append{Append: encodeAppend(o)}
	case *Transaction:
		encoded.Kind = &oppb.Op_Transaction{Transaction: encodeTransaction(o)}
	case *Create:
		encoded.Kind = &oppb.Op_Create{Create: &oppb.Create{
			DefinitionJson: asJSON(o.Definition), Initial: encodeAppend(o.Initial),
		}}
	case *Alter:
		encoded.Kind = &oppb.Op_Alter{Alter: &oppb.Alter{
			Generation: o.Generation, Action: string(o.Action), ColumnsJson: listAsJSON(o.Columns),
			Retired: o.Retired, Retention: int64(o.Retention), Trimmed: encodeStamp(o.Trimmed), Awaited: o.Awaited,
			Owner: string(o.Owner), ConstraintsJson: optionalAsJSON(o.Constraints), Name: o.Name,
			RetentionBytes: o.RetentionBytes, RecoveryJson: asJSON(o.Recovery), Forced: o.Forced,
		}}
	case *WidenView:
		widen := &oppb.WidenView{Generation: o.Generation, ColumnsJson: listAsJSON(o.Columns)}
		encoded.Kind = &oppb.Op_WidenView{WidenView: widen}
	case *Drop:
		encoded.Kind = &oppb.Op_Drop{Drop: &oppb.Drop{Generation: o.Generation, Cascade: o.Cascade}}
	case *Derive:
		encoded.Kind = &oppb.Op_Derive{Derive: encodeDerive(o)}
	case *Redefine:
		encoded.Kind = &oppb.Op_Redefine{Redefine: encodeRedefine(o)}
	case *Advance:
		encoded.Kind = &oppb.Op_Advance{Advance: encodeAdvance(o)}
	case *Stall:
		encoded.Kind = &oppb.Op_Stall{Stall: &oppb.Stall{Generation: o.Generation, Reason: []byte(o.Reason)}}
	case *Acknowledge:
		encoded.Kind = &oppb.Op_Acknowledge{Acknowledge: &oppb.Acknowledge{
			Generation: o.Generation, Passed: o.Place.Passed, Acknowledged: o.Place.Acknowledged,
			LastReset: int64(o.Reset),
		}}
	case *Dispatch:
		encoded.Kind = &oppb.Op_Dispatch{Dispatch: &oppb.Dispatch{
			Generation: o.Generation, Read: o.Read, Retried: o.Retried,
			SetJson: listAsJSON(o.Set), Remove: o.Remove, Opened: o.Opened,
		}}
	case *Declare:
		encoded.Kind = &oppb.Op_Declare{Declare: &oppb.Declare{
			Generation: o.Generation, OptionsJson: asJSON(o.Options),
		}}
	case *Reset:
		encoded.Kind = &oppb.Op_ResetTo{ResetTo: &oppb.Reset{Generation: o.Generation, After: o.After}}
	case *RetryParked:
		encoded.Kind = &oppb.Op_RetryParked{RetryParked: o.Generation}
	case *SetSelection:
		encoded.Kind = &oppb.Op_SetSelection{SetSelection: &oppb.SetSelection{
			Generation: o.Generation, SelectionJson: asJSON(o.Selection),
		}}
	case *Replace:
		encoded.Kind = &oppb.Op_Replace{Replace: &oppb.Replace{
			Generation: o.Generation, From: o.From, Through: o.Through, Old: o.Old, Reclaimed: o.Reclaimed,
			SegmentsJson: listAsJSON(o.Segments), ResiduesJson: listAsJSON(o.Residues), OldResidues: o.OldResidues,
		}}
	case *AddCheckpoint:
		encoded.Kind = &oppb.Op_AddCheckpoint{AddCheckpoint: &oppb.AddCheckpoint{
			Generation: o.Generation, Head: encodeStamp(o.Head), CheckpointJson: asJSON(o.Checkpoint),
		}}
	case *AddIndexFile:
		encoded.Kind = &oppb.Op_AddIndexFile{AddIndexFile: &oppb.AddIndexFile{
			Generation: o.Generation, First: o.First, Segment: o.Segment, FileJson: asJSON(o.File),
		}}
	case *Erase:
		encoded.Kind = &oppb.Op_Erase{Erase: encodeErase(o)}
	case *Purge:
		encoded.Kind = &oppb.Op_Purge{Purge: &oppb.Purge{
			Generation: o.Generation, Purged: o.Purged, Wiped: o.Wiped,
			ResiduesJson: listAsJSON(o.Residues), OldResidues: o.OldResidues,
		}}
	case *SetArchive:
		encoded.Kind = &oppb.Op_SetArchiveJson{SetArchiveJson: asJSON(o.Setting)}
	case *RestartWindow:
		encoded.Kind = &oppb.Op_RestartWindow{RestartWindow: true}
	case *ForgetTickets:
		encoded.Kind = &oppb.Op_ForgetTickets{ForgetTickets: o.Client}
	}
	return encoded
}

func encodeAppend(o *Append) *oppb.Append {
	if o == nil {
		return nil
	}
	return &oppb.Append{
		Generation: o.Generation, First: o.First, Skipped: o.Skipped,
		Version: uint32(o.Rows.Version), Data: o.Rows.Data, FilesJson: listAsJSON(o.Rows.Files), Parted: o.Rows.Parted,
		Producer: o.Claim.Producer, Counter: o.Claim.Counter, Digest: o.Claim.Digest, Preceded: o.Claim.Preceded,
		Cleared: o.Claim.Cleared,
		Advance: encodeAdvance(o.Advance),
	}
}

func encodeTransaction(o *Transaction) *oppb.Transaction {
	encoded := &oppb.Transaction{Receipt: o.Receipt, NotBefore: int64(o.NotBefore)}
	for _, commit := range o.Commits {
		encoded.Commits = append(encoded.Commits, encodeAppend(commit))
	}
	for _, acknowledgement := range o.Acknowledgements {
		encoded.Acknowledgements = append(encoded.Acknowledgements, encodeOp(acknowledgement))
	}
	return encoded
}

func encodeErase(o *Erase) *oppb.Erase {
	encoded := new(oppb.Erase)
	for _, part := range o.Parts {
		erasure := &oppb.Erasure{Generation: part.Generation, After: part.After, Rows: part.Rows.Append(nil)}
		encoded.Parts = append(encoded.Parts, erasure)
	}
	for _, then := range o.Then {
		encoded.Then = append(encoded.Then, encodeOp(then))
	}
	return encoded
}

func encodeAdvance(o *Advance) *oppb.Advance {
	if o == nil {
		return nil
	}
	encoded := &oppb.Advance{Generation: o.Generation, ProgressJson: asJSON(o.Progress)}
	for _, commit := range o.Commits {
		encoded.Commits = append(encoded.Commits, encodeAppend(commit))
	}
	return encoded
}

func encodeDerive(o *Derive) *oppb.Derive {
	encoded := &oppb.Derive{
		DefinitionJson: asJSON(o.Definition), DerivationJson: asJSON(o.Derivation), StartJson: asJSON(o.Start),
	}
	for _, checked := range o.Checked {
		version := &oppb.VersionOf{Generation: checked.Generation, Version: uint32(checked.Version)}
		encoded.Checked = append(encoded.Checked, version)
	}
	return encoded
}

func encodeRedefine(o *Redefine) *oppb.Redefine {
	derive := &Derive{Definition: o.Definition, Derivation: o.Derivation, Start: o.Progress, Checked: o.Checked}
	return &oppb.Redefine{
		Generation: o.Generation, Derive: encodeDerive(derive),
		Rows: encodeAppend(o.Rows), Groups: encodeAppend(o.Groups),
	}
}

func encodeStamp(s timeline.Stamp) *oppb.Stamp { return &oppb.Stamp{Last: s.Last, Time: int64(s.Time)} }

func asJSON[T any](record T) []byte {
	encoded, _ := json.Marshal(record) // no record has a type that can fail
	return encoded
}

func listAsJSON[T any](records []T) []byte {
	if len(records) == 0 {
		return nil
	}
	return asJSON(records)
}

func optionalAsJSON[T any](record *T) []byte {
	if record == nil {
		return nil
	}
	return asJSON(record)
}
