package call

import "github.com/leatdb/leat/messages"

// Traits is all that must be known of a request before whoever serves it has it.
type Traits struct {
	// Access is the least that it takes. A SQL statement is checked again when it writes.
	Access Access
	// Lasts is set if it goes on until it is finished or cancelled, and ends if its sender stops.
	Lasts bool
	// ReadsNow is set if it reads rows as of the moment that it is sent. It then waits for the views and
	// transforms that write Relation, or that SQL names, or for all of them if it has neither.
	ReadsNow bool
	Relation *messages.Target
	SQL      *string
	// Snapshot is the snapshot or the transaction that it reads, if any.
	Snapshot uint64
}

// TraitsOf returns those of a request.
func TraitsOf(request messages.Request) Traits {
	ofRows := func(snapshot uint64, relation *messages.Target, lasts bool) Traits {
		return Traits{Access: ReadOnly, Lasts: lasts, ReadsNow: snapshot == 0, Relation: relation, Snapshot: snapshot}
	}
	switch r := request.(type) {
	case *messages.Ingest, *messages.Erase, *messages.Seal, *messages.Work, *messages.SyncArchive:
		return Traits{Access: ReadWrite, Lasts: true}
	case *messages.Backup, *messages.SetArchive:
		return Traits{Access: Owner, Lasts: true}
	case *messages.Describe:
		return Traits{Access: ReadOnly, Snapshot: r.Snapshot}
	case *messages.List:
		return Traits{Access: ReadOnly, Snapshot: r.Snapshot}
	case *messages.ReadMark, *messages.ReadStatus:
		return Traits{Access: ReadOnly}
	case *messages.ReadLastSeq:
		return ofRows(r.Snapshot, &r.Relation, false)
	case *messages.Scan:
		return ofRows(r.Snapshot, &r.Relation, true)
	case *messages.Get:
		return ofRows(r.Snapshot, &r.Relation, true)
	case *messages.Query:
		return Traits{Access: ReadOnly, Lasts: true, ReadsNow: r.Snapshot == 0, SQL: &r.SQL, Snapshot: r.Snapshot}
	case *messages.OpenSnapshot:
		return Traits{Access: ReadOnly, Lasts: true, ReadsNow: true}
	case *messages.Begin:
		return Traits{Access: ReadOnly, Lasts: true}
	case *messages.Transact:
		if len(r.Writes) == 0 { // each write of an open transaction has been checked
			return Traits{Access: ReadOnly}
		}
	case *messages.Live:
		return Traits{Access: ReadOnly, Lasts: true}
	case *messages.Subscribe:
		if r.Name != "" { // the store keeps its place
			return Traits{Access: ReadWrite, Lasts: true}
		}
		return Traits{Access: ReadOnly, Lasts: true}
	}
	return Traits{Access: ReadWrite}
}
