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
}

// TraitsOf returns those of a request.
func TraitsOf(request messages.Request) Traits {
	switch r := request.(type) {
	case *messages.Ingest, *messages.Seal:
		return Traits{Access: ReadWrite, Lasts: true}
	case *messages.Backup:
		return Traits{Access: Owner, Lasts: true}
	case *messages.Describe, *messages.List, *messages.ReadMark:
		return Traits{Access: ReadOnly}
	case *messages.ReadLastSeq:
		return Traits{Access: ReadOnly, ReadsNow: r.Snapshot == 0, Relation: &r.Relation}
	case *messages.Scan:
		return Traits{Access: ReadOnly, Lasts: true, ReadsNow: r.Snapshot == 0, Relation: &r.Relation}
	case *messages.Get:
		return Traits{Access: ReadOnly, Lasts: true, ReadsNow: r.Snapshot == 0, Relation: &r.Relation}
	case *messages.Query:
		return Traits{Access: ReadOnly, Lasts: true, ReadsNow: r.Snapshot == 0, SQL: &r.SQL}
	case *messages.OpenSnapshot:
		return Traits{Access: ReadOnly, Lasts: true, ReadsNow: true}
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
