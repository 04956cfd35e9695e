package wire

import (
	"cmp"
	reflect "reflect"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	"github.com/leatdb/leat/messages"
)

// EncodeRequest returns all of a request but its ID and its rows. The result shares no memory with the request.
func EncodeRequest(request messages.Request) (*Request, error) {
	// An append is the hot path, so its text is checked here and not by the trial marshalling below.
	if r, ok := request.(*messages.Append); ok {
		if !utf8.ValidString(r.Relation.Name) || !utf8.ValidString(r.Producer) || !utf8.ValidString(r.Timer) {
			return nil, errText()
		}
		terms, err := encodeTerms(&r.Terms)
		x := &Request{Terms: terms}
		x.setTarget(Request_APPEND, r.Relation, r.Transaction)
		return x, err
	}
	if r, ok := request.(*messages.Transact); ok {
		return encodeTransact(r)
	}
	x := &Request{Details: new(Details)}
	known, err := x.encodeRead(request)
	if !known {
		err = x.encodeChange(request)
	}
	if err != nil {
		return nil, err
	}
	if len(x.Details.Sql) > messages.MaxSQLBytes {
		return nil, messages.ErrTooLarge.Errorf("the SQL has %d bytes, and the limit is %d",
			len(x.Details.Sql), messages.MaxSQLBytes)
	}
	if _, err := proto.Marshal(x); err != nil {
		return nil, errText()
	}
	return x, nil
}

func encodeTransact(r *messages.Transact) (*Request, error) {
	x := &Request{Kind: Request_TRANSACT, Snapshot: r.Transaction}
	for _, w := range r.Writes {
		if w == nil || reflect.ValueOf(w).IsNil() {
			return nil, messages.ErrInvalid.Errorf("one of the transaction's writes is nil")
		}
		encoded, err := EncodeRequest(w)
		if err != nil {
			return nil, err
		}
		encoded.Snapshot = 0
		x.Writes = append(x.Writes, encoded)
	}
	return x, nil
}

func errText() error {
	return messages.ErrInvalid.Errorf("a name, a cursor or some SQL is not valid UTF-8")
}

func (x *Request) setTarget(kind Request_Kind, target messages.Target, snapshot uint64) {
	x.Kind = kind
	x.Relation = encodeTarget(target)
	x.Snapshot = snapshot
}

func (x *Request) encodeRead(request messages.Request) (known bool, err error) {
	d := x.Details
	switch r := request.(type) {
	case *messages.Describe:
		x.setTarget(Request_DESCRIBE, r.Relation, r.Snapshot)
		d.Files = r.Files
	case *messages.List:
		x.Kind = Request_LIST
		x.Snapshot = r.Snapshot
	case *messages.ReadStatus:
		x.Kind = Request_READ_STATUS
	case *messages.ReadMark:
		x.setTarget(Request_READ_MARK, r.Relation, 0)
		d.Name = r.Producer
	case *messages.ReadLastSeq:
		x.setTarget(Request_READ_LAST_SEQ, r.Relation, r.Snapshot)
		d.Values, err = encodeValues(r.Key)
	case *messages.Subscribe:
		x.setTarget(Request_SUBSCRIBE, r.Relation, 0)
		d.Name = r.Name
		d.Also = mapped(r.Also, encodeTarget)
		d.Columns = slices.Clone(r.Columns)
		err = d.encodeRange(r.From, r.Selection)
	case *messages.Scan:
		x.setTarget(Request_SCAN, r.Relation, r.Snapshot)
		d.Through = r.Through
		d.Columns = slices.Clone(r.Columns)
		err = d.encodeRange(r.From, r.Selection)
	case *messages.Get:
		x.setTarget(Request_GET, r.Relation, r.Snapshot)
		d.Values, err = encodeValues([]any{r.Match})
	case *messages.Query:
		x.Kind = Request_QUERY
		x.Snapshot = r.Snapshot
		d.Sql = r.SQL
		d.Values, err = encodeValues(r.Params)
	case *messages.Live:
		x.Kind = Request_LIVE
		d.Sql = r.SQL
		d.Cursor = string(r.After)
		d.Values, err = encodeValues(r.Params)
	case *messages.OpenSnapshot:
		x.Kind = Request_OPEN_SNAPSHOT
	case *messages.Begin:
		x.Kind = Request_BEGIN
	default:
		return false, nil
	}
	return true, err
}

func (x *Request) encodeChange(request messages.Request) (err error) {
	d := x.Details
	switch r := request.(type) {
	case *messages.Ingest:
		x.setTarget(Request_INGEST, r.Relation, 0)
		d.Definition = encodeDefinition(r.Create)
		x.Terms, err = encodeTerms(&r.Terms)
	case *messages.Create:
		x.Kind = Request_CREATE
		d.Definition = encodeDefinition(&r.Definition)
		d.Lenient = r.IfAbsent
	case *messages.Drop:
		x.setTarget(Request_DROP, r.Relation, 0)
		d.Lenient = r.IfExists
		d.RelationKind = string(r.Kind)
		d.Cascade = r.Cascade
	case *messages.Alter:
		x.setTarget(Request_ALTER, r.Relation, 0)
		d.encodeAlteration(r.Change)
	case *messages.Erase:
		x.setTarget(Request_ERASE, r.Relation, 0)
		d.Cascade, d.Only = r.Cascade, r.Only
		err = d.encodeRange(messages.Start{}, r.Selection)
	case *messages.Seal:
		x.setTarget(Request_SEAL, r.Relation, 0)
	case *messages.Backup:
		x.Kind = Request_BACKUP
		d.Directory = []byte(r.Dir)
	case *messages.SetArchive:
		x.Kind = Request_SET_ARCHIVE
		d.SetArchive = encodeSetArchive(r)
	case *messages.SyncArchive:
		x.Kind = Request_SYNC_ARCHIVE
	case *messages.RemoveNode:
		x.Kind, d.Name = Request_REMOVE_NODE, r.Node
	case *messages.StepDown:
		x.Kind, d.Name = Request_STEP_DOWN, r.Node
	case *messages.CreateView:
		x.Kind = Request_CREATE_VIEW
		d.OrReplace = r.OrReplace
		d.Plain = r.Plain
		d.KeepTrimmed = r.KeepTrimmed
		d.Columns = r.Columns
		d.Name = r.Name
		d.Sql = r.SQL
		d.Lenient = r.IfAbsent
	case *messages.CreateTransform:
		x.Kind = Request_CREATE_TRANSFORM
		if r.Func != nil {
			x.Relation, d.Columns, d.Function = encodeTarget(r.Source), r.Columns, true
		}
		d.OrReplace = r.OrReplace
		d.Name = r.Name
		d.Into = r.Into
		d.Sql = r.SQL
		d.Lenient = r.IfAbsent
		d.Definition = encodeDefinition(r.Definition)
	case *messages.CreateIndex:
		x.setTarget(Request_CREATE_INDEX, r.Relation, 0)
		d.Name = r.Name
		d.Columns = slices.Clone(r.Columns)
		d.Unique = r.Unique
		d.Lenient = r.IfAbsent
	case *messages.Ack:
		x.Kind = Request_ACK
		d.Name = r.Subscription
		d.Cursor = string(r.Cursor)
		d.Cumulative = r.Through
		if r.Lease != "" {
			d.Working = &Working{Lease: string(r.Lease)}
		}
	default:
		return x.encodeWork(request)
	}
	return err
}

func encodeTerms(t *messages.Terms) (*Terms, error) {
	if t.IfSeq == nil && t.IfKeys == nil && t.Producer == "" && t.Counter == 0 && t.Preceded == 0 && !t.SkipExisting &&
		t.Action == 0 && t.At.IsZero() && t.Timer == "" && t.Owner == "" {
		return nil, nil
	}
	if !utf8.ValidString(string(t.Owner)) {
		return nil, errText()
	}
	terms := &Terms{
		Producer: t.Producer, Counter: t.Counter, Preceded: t.Preceded,
		SkipExisting: t.SkipExisting, Action: uint32(t.Action), At: encodeTime(t.At), Timer: t.Timer,
		Owner: string(t.Owner),
	}
	if t.IfSeq != nil {
		terms.IfSeq = new(*t.IfSeq)
	}
	for _, condition := range t.IfKeys {
		key, err := encodeValues(condition.Key)
		if err != nil {
			return nil, err
		}
		terms.IfKeys = append(terms.IfKeys, &KeySeq{Key: key, Seq: condition.Seq})
	}
	return terms, nil
}

func (x *Details) encodeRange(from messages.Start, selection messages.Selection) (failure error) {
	x.From = &Start{
		Beginning: from.Beginning, Seq: from.Seq, Time: encodeTime(from.Time), After: string(from.After),
		Current: from.Current,
	}
	encode := func(values []any) []*Value {
		encoded, err := encodeValues(values)
		failure = cmp.Or(failure, err)
		return encoded
	}
	x.Keys = mapped(selection.Keys, func(key messages.Key) *List { return &List{Values: encode(key)} })
	x.Filters = mapped(selection.Filters, func(f messages.Filter) *Filter {
		return &Filter{Column: f.Column, Operator: string(f.Operator), Values: encode(f.Values)}
	})
	return failure
}

func (x *Details) encodeAlteration(alteration messages.Alteration) {
	var change isAlteration_Change
	var dropped []string
	var retainBytes int64
	var renamed []*Renaming
	switch a := alteration.(type) {
	case messages.AddColumn:
		change = &Alteration_AddColumn{encodeColumn(a.Column)}
		x.Lenient = a.IfAbsent
	case messages.DropColumn:
		change = &Alteration_DropColumn{a.Name}
		x.Lenient = a.IfExists
	case messages.MigrateTo:
		change = &Alteration_MigrateTo{encodeDefinition(&a.Definition)}
		dropped = slices.Clone(a.Drop)
		for _, r := range a.Rename {
			renamed = append(renamed, &Renaming{Name: r.Name, To: r.To})
		}
	case messages.RenameColumn:
		change = &Alteration_RenameColumn{&Renaming{Name: a.Name, To: a.To}}
	case messages.WidenColumn:
		change = &Alteration_WidenColumn{encodeColumn(messages.Column{Name: a.Name, Type: a.Type})}
	case messages.DropNotNull:
		change = &Alteration_DropNotNull{a.Column}
	case messages.RenameTo:
		change = &Alteration_RenameTo{a.Name}
	case messages.Retire:
		change = &Alteration_Retire{new(Empty)}
	case messages.Revive:
		change = &Alteration_Revive{new(Empty)}
	case messages.Trim:
		change = &Alteration_TrimBefore{a.Before}
		x.Lenient = a.Force
	case messages.Retain:
		change = &Alteration_RetainNanoseconds{int64(a.For)}
		retainBytes = a.Bytes
	case messages.UseSnapshots:
		change = &Alteration_UseSnapshots{
			&UseSnapshots{StateVersion: int64(a.StateVersion), StateShape: text(a.StateShape)},
		}
	case messages.Own:
		change = &Alteration_Owner{string(a.Owner)}
	case messages.Resume:
		change = &Alteration_Resume{new(Empty)}
	case messages.ResetTo:
		change = &Alteration_ResetTo{a.Seq}
	case messages.RetryParked:
		change = &Alteration_RetryParked{new(Empty)}
	case messages.AddConstraint:
		change = &Alteration_AddConstraint{encodeConstraint(a.Constraint)}
	case messages.DropConstraint:
		change = &Alteration_DropConstraint{a.Name}
		x.Lenient = a.IfExists
	case messages.SetDefault:
		change = &Alteration_SetDefault{&Column{Name: a.Column, Default: a.Default}}
	}
	x.Alteration = &Alteration{Change: change, DropColumns: dropped, RenameColumns: renamed, RetainBytes: retainBytes}
}

// Input returns what a client asks in order to learn the columns in which to encode a write's rows.
func (x *Request) Input() *Input {
	return &Input{Relation: x.Relation, Action: x.GetTerms().GetAction(), Create: x.GetDetails().GetDefinition()}
}
