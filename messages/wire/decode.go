package wire

import (
	"cmp"
	"math"
	"time"

	"github.com/leatdb/leat/messages"
)

// reader keeps the first error met in a request's values.
type reader struct{ err error }

func (r *reader) values(values []*Value) []any {
	decoded, err := decodeValues(values)
	r.err = cmp.Or(r.err, err)
	return decoded
}

// Decode returns the request, with no ID and no rows. snapshot is the store's own number for
// the snapshot that the request names, or 0.
func (x *Request) Decode(snapshot uint64) (messages.Request, error) {
	var r reader
	request := r.request(x, snapshot)
	if request == nil {
		return nil, messages.ErrUnsupported.Errorf("this server does not know requests of kind %d", x.GetKind())
	}
	return request, r.err
}

func (r *reader) request(x *Request, snapshot uint64) messages.Request {
	d := x.GetDetails()
	target := decodeTarget(x.GetRelation())
	switch x.GetKind() {
	case Request_APPEND:
		return &messages.Append{Relation: target, Terms: r.terms(x.Terms), Transaction: snapshot}
	case Request_TRANSACT:
		return &messages.Transact{Writes: mapped(x.Writes, r.write), Transaction: snapshot}
	case Request_BEGIN:
		return &messages.Begin{}
	case Request_INGEST:
		return &messages.Ingest{
			Relation: target,
			Create:   optionalDefinition(d.GetDefinition()),
			Terms:    r.terms(x.Terms),
		}
	case Request_CREATE:
		return &messages.Create{Definition: decodeDefinition(d.GetDefinition()), IfAbsent: d.GetLenient()}
	case Request_DROP:
		return &messages.Drop{
			Relation: target,
			IfExists: d.GetLenient(),
			Kind:     messages.RelationKind(d.GetRelationKind()),
			Cascade:  d.GetCascade(),
		}
	case Request_DESCRIBE:
		return &messages.Describe{Relation: target, Snapshot: snapshot, Files: d.GetFiles()}
	case Request_LIST:
		return &messages.List{Snapshot: snapshot}
	case Request_READ_STATUS:
		return &messages.ReadStatus{}
	case Request_READ_MARK:
		return &messages.ReadMark{Relation: target, Producer: d.GetName()}
	case Request_READ_LAST_SEQ:
		return &messages.ReadLastSeq{Relation: target, Snapshot: snapshot, Key: r.values(d.GetValues())}
	case Request_SUBSCRIBE:
		return &messages.Subscribe{
			Relation:  target,
			Also:      mapped(d.GetAlso(), decodeTarget),
			From:      decodeStart(d.GetFrom()),
			Selection: r.selection(d),
			Columns:   d.GetColumns(),
			Name:      d.GetName(),
		}
	case Request_SCAN:
		return &messages.Scan{
			Relation:  target,
			Snapshot:  snapshot,
			Columns:   d.GetColumns(),
			From:      decodeStart(d.GetFrom()),
			Through:   d.GetThrough(),
			Selection: r.selection(d),
		}
	case Request_GET:
		match, _ := append(r.values(d.GetValues()), nil)[0].(messages.Row)
		return &messages.Get{Relation: target, Snapshot: snapshot, Match: match}
	case Request_QUERY:
		return &messages.Query{SQL: d.GetSql(), Params: r.values(d.GetValues()), Snapshot: snapshot}
	case Request_LIVE:
		return &messages.Live{SQL: d.GetSql(), Params: r.values(d.GetValues()), After: messages.Cursor(d.GetCursor())}
	case Request_OPEN_SNAPSHOT:
		return &messages.OpenSnapshot{}
	case Request_ALTER:
		return &messages.Alter{Relation: target, Change: decodeAlteration(d)}
	case Request_ERASE:
		return &messages.Erase{Relation: target, Selection: r.selection(d), Cascade: d.GetCascade(), Only: d.GetOnly()}
	case Request_SEAL:
		return &messages.Seal{Relation: target}
	case Request_BACKUP:
		return &messages.Backup{Dir: string(d.GetDirectory())}
	case Request_SET_ARCHIVE:
		return decodeSetArchive(d.GetSetArchive())
	case Request_SYNC_ARCHIVE:
		return &messages.SyncArchive{}
	case Request_REMOVE_NODE:
		return &messages.RemoveNode{Node: d.GetName()}
	case Request_STEP_DOWN:
		return &messages.StepDown{Node: d.GetName()}
	case Request_CREATE_VIEW:
		return &messages.CreateView{
			Name:        d.GetName(),
			SQL:         d.GetSql(),
			IfAbsent:    d.GetLenient(),
			OrReplace:   d.GetOrReplace(),
			Plain:       d.GetPlain(),
			KeepTrimmed: d.GetKeepTrimmed(),
			Columns:     d.GetColumns(),
		}
	case Request_CREATE_TRANSFORM:
		return &messages.CreateTransform{
			Name:       d.GetName(),
			Source:     target,
			Columns:    d.GetColumns(),
			Into:       d.GetInto(),
			OrReplace:  d.GetOrReplace(),
			IfAbsent:   d.GetLenient(),
			SQL:        d.GetSql(),
			Definition: optionalDefinition(d.GetDefinition()),
		}
	case Request_CREATE_INDEX:
		return &messages.CreateIndex{
			Name:     d.GetName(),
			Relation: target,
			Columns:  d.GetColumns(),
			Unique:   d.GetUnique(),
			IfAbsent: d.GetLenient(),
		}
	case Request_ACK:
		return &messages.Ack{
			Subscription: d.GetName(),
			Cursor:       messages.Cursor(d.GetCursor()),
			Through:      d.GetCumulative(),
			Lease:        messages.Lease(d.GetWorking().GetLease()),
		}
	}
	return r.work(x)
}

// write returns nil, which a store refuses, for a request that cannot be part of a transaction.
func (r *reader) write(x *Request) messages.Write {
	if x.GetKind() == Request_TRANSACT {
		return nil
	}
	w, _ := r.request(x, 0).(messages.Write)
	return w
}

func decodeAction(action uint32) messages.Action { return messages.Action(min(action, math.MaxUint8)) }

func (r *reader) terms(t *Terms) messages.Terms {
	if t == nil {
		return messages.Terms{}
	}
	return messages.Terms{
		IfSeq:        t.IfSeq,
		Producer:     t.Producer,
		Counter:      t.Counter,
		Preceded:     t.Preceded,
		SkipExisting: t.SkipExisting,
		Action:       decodeAction(t.Action),
		At:           decodeTime(t.At),
		Timer:        t.Timer,
		Owner:        messages.Owner(t.Owner),
		IfKeys: mapped(
			t.IfKeys,
			func(k *KeySeq) messages.KeySeq { return messages.KeySeq{Key: r.values(k.GetKey()), Seq: k.GetSeq()} },
		),
	}
}

func (r *reader) selection(d *Details) messages.Selection {
	return messages.Selection{
		Keys: mapped(d.GetKeys(), func(key *List) messages.Key { return r.values(key.GetValues()) }),
		Filters: mapped(d.GetFilters(), func(f *Filter) messages.Filter {
			return messages.Filter{
				Column:   f.GetColumn(),
				Operator: messages.Operator(f.GetOperator()),
				Values:   r.values(f.GetValues()),
			}
		}),
	}
}

func decodeStart(s *Start) messages.Start {
	return messages.Start{
		Beginning: s.GetBeginning(),
		Seq:       s.GetSeq(),
		Time:      decodeTime(s.GetTime()),
		After:     messages.Cursor(s.GetAfter()),
		Current:   s.GetCurrent(),
	}
}

// decodeAlteration returns nil, which a store refuses, for one that it does not know.
func decodeAlteration(d *Details) messages.Alteration {
	switch a := d.GetAlteration().GetChange().(type) {
	case *Alteration_AddColumn:
		return messages.AddColumn{Column: decodeColumn(a.AddColumn), IfAbsent: d.Lenient}
	case *Alteration_DropColumn:
		return messages.DropColumn{Name: a.DropColumn, IfExists: d.Lenient}
	case *Alteration_MigrateTo:
		to := messages.MigrateTo{Definition: decodeDefinition(a.MigrateTo), Drop: d.GetAlteration().GetDropColumns()}
		for _, r := range d.GetAlteration().GetRenameColumns() {
			to.Rename = append(to.Rename, messages.RenameColumn{Name: r.GetName(), To: r.GetTo()})
		}
		return to
	case *Alteration_RenameColumn:
		return messages.RenameColumn{Name: a.RenameColumn.GetName(), To: a.RenameColumn.GetTo()}
	case *Alteration_WidenColumn:
		column := decodeColumn(a.WidenColumn)
		return messages.WidenColumn{Name: column.Name, Type: column.Type}
	case *Alteration_DropNotNull:
		return messages.DropNotNull{Column: a.DropNotNull}
	case *Alteration_RenameTo:
		return messages.RenameTo{Name: a.RenameTo}
	case *Alteration_Retire:
		return messages.Retire{}
	case *Alteration_Revive:
		return messages.Revive{}
	case *Alteration_TrimBefore:
		return messages.Trim{Before: a.TrimBefore, Force: d.Lenient}
	case *Alteration_RetainNanoseconds:
		return messages.Retain{For: time.Duration(a.RetainNanoseconds), Bytes: d.GetAlteration().GetRetainBytes()}
	case *Alteration_UseSnapshots:
		return messages.UseSnapshots{
			StateVersion: int(a.UseSnapshots.GetStateVersion()), StateShape: a.UseSnapshots.GetStateShape(),
		}
	case *Alteration_Owner:
		return messages.Own{Owner: messages.Owner(a.Owner)}
	case *Alteration_Resume:
		return messages.Resume{}
	case *Alteration_ResetTo:
		return messages.ResetTo{Seq: a.ResetTo}
	case *Alteration_RetryParked:
		return messages.RetryParked{}
	case *Alteration_AddConstraint:
		return messages.AddConstraint{Constraint: decodeConstraint(a.AddConstraint)}
	case *Alteration_DropConstraint:
		return messages.DropConstraint{Name: a.DropConstraint, IfExists: d.Lenient}
	case *Alteration_SetDefault:
		return messages.SetDefault{Column: a.SetDefault.GetName(), Default: a.SetDefault.GetDefault()}
	}
	return nil
}

// Decode returns the relation and the action of the write that is asked about, and the definition
// from which the write would create the relation, if it has one.
func (x *Input) Decode() (messages.Target, messages.Action, *messages.Definition) {
	return decodeTarget(x.GetRelation()), decodeAction(x.GetAction()), optionalDefinition(x.GetCreate())
}
