package messages

// Transact stores writes to any relations at one moment, or none of them. It is answered by [Appended] once they are
// on disk. The receipt is for the relation of the write that has a producer, or else for that of the first [Append].
//
// Each relation gets one commit, with its writes in order. Conditions are on the relations as they were before any of
// the writes. At most one write may have a producer, whose counter then stands for all of them.
type Transact struct {
	ID     uint64
	Writes []Write // their own IDs are not used
	// Transaction, if set, is one from [Begin], which this ends. Its writes come before Writes. If anything
	// that it has read has changed, the error is [ErrConflict] with Rerun set.
	Transaction uint64
}

// Write is a part of a [Transact]: an [*Append] or an [*Ack].
type Write interface {
	Request
	write()
}

func (*Append) write() {}
func (*Ack) write()    {}

// Begin opens a transaction, and is answered by [SnapshotOpened]. That number names it as the Snapshot of a read or
// a [Query], and as the Transaction of an [Append] or a [Transact]. Wait for each write's reply before the next
// request.
//
// It reads one moment of the store and its own writes, and holds up no other writer. It ends with [Done] when a
// [Transact] takes it. [Cancel] rolls it back, as does its sender's stopping, or a limit.
type Begin struct {
	ID uint64
}

// Timers is the table that has the writes which are scheduled: see [Terms]. Deleting a row cancels its write.
const Timers = "leat_timers"

// RequestID returns ID.
func (r *Transact) RequestID() uint64 { return r.ID }
func (*Transact) request()            {}

// RequestID returns ID.
func (r *Begin) RequestID() uint64 { return r.ID }
func (*Begin) request()            {}
