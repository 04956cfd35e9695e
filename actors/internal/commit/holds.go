package commit

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/messages"
)

// checkHolds refuses a trim of changes that somebody needs.
func (a *alteration) checkHolds(stored *journal.Relation, trim *op.Alter) error {
	state := a.env.Journal.Pin()
	defer state.Unpin()
	name, through := messages.QuoteName(stored.Name), trim.Trimmed.Last
	// Whoever forces a trim past a subscription may not have thought of the entities, so they take a further step.
	if !trim.Forced || !stored.Recovery.Disowned {
		hold, err := FirstUnsnapshotted(state, stored, through)
		if err != nil {
			return err
		}
		if hold != nil {
			return conflict(hold.From, "the %s %q needs %q from %d on, as no snapshot that it can use covers that: "+
				"have it take one or, to leave it unable to recover, run ALTER STREAM %s SET OWNER NONE and add FORCE",
				hold.Kind, hold.Name, stored.Name, hold.From, name)
		}
	}
	if trim.Forced {
		return nil
	}
	for _, holder := range state.Holders(stored) {
		hold := holder.HoldOn(stored)
		// One that is too new to have been waited for is waited for in the next attempt.
		if hold.From > through || holder.Maintained() && holder.Generation() > a.awaited {
			continue
		}
		verb, remedy := "read", "resume it"
		if hold.Kind == messages.Subscription {
			verb, remedy = "acknowledge", "let it catch up"
		}
		return conflict(hold.From, "the %s %q has yet to %s %q from %d on: %s or drop it first, "+
			"or use TRIM BEFORE %d FORCE", hold.Kind, hold.Name, verb, stored.Name, hold.From, remedy, through+1)
	}
	return nil
}

// snapshotted returns the stream of events, if the write is its owner's to its table of snapshots.
func (w *write) snapshotted(stored *journal.Relation) *journal.Relation {
	if w.owner == "" || w.edit == nil || w.streams == nil || stored == nil {
		return nil
	}
	return w.streams.env.Journal.State().SnapshottedIn(stored)
}

// checkShapes refuses an older program's snapshot if it would take the place of one that a trim may rely on.
func (w *write) checkShapes(stored *journal.Relation) error {
	stream := w.snapshotted(stored)
	if stream == nil || stream.Recovery.StateShape == "" || w.edit.rows == nil {
		return nil
	}
	rows, wanted := w.edit.rows, stream.Recovery
	versionAt, shapeAt := rows.Schema().Index("state_version"), rows.Schema().Index("shape")
	if versionAt < 0 || shapeAt < 0 {
		return nil
	}
	version := binary.LittleEndian.AppendUint64(nil, uint64(wanted.StateVersion))
	for i := range rows.Len() {
		if bytes.Equal(rows.Cell(i, versionAt), version) && string(rows.Cell(i, shapeAt)) != wanted.StateShape {
			return messages.ErrInvalid.Errorf("entities of %q with another shape of state have started since these, "+
				"which therefore take no snapshots until they are started again", stream.Name)
		}
	}
	return nil
}

// FirstUnsnapshotted finds a stream's first event, up to a sequence number, without which an entity or a persistent
// actor could not recover. It returns nil if there is none. It reads storage, so the state must be pinned.
func FirstUnsnapshotted(state *journal.State, stream *journal.Relation, through uint64) (*messages.Hold, error) {
	kind, table := state.Recovers(stream)
	key := stream.Definition().RoutingKey()
	if kind == "" || len(key) != 1 || through < stream.First() {
		return nil, nil
	}
	events, err := read.NewScan(stream, read.ScanSpec{Columns: []string{messages.SeqColumn, key[0]}, Through: through})
	if err != nil {
		return nil, err
	}
	snapshots := snapshots{kind: kind, stream: stream, table: table, known: map[string]uint64{}}
	for !events.Done() {
		page, err := events.Next()
		if err != nil {
			return nil, err
		}
		for i := range page.Len() {
			seq, name := binary.LittleEndian.Uint64(page.Cell(i, 0)), string(page.Cell(i, 1))
			covered, err := snapshots.coveredThrough(name)
			if err != nil {
				return nil, fmt.Errorf("cannot tell what the snapshots in %q cover: %w", table.Name, err)
			}
			if seq > covered {
				return &messages.Hold{Kind: kind, Name: name, From: seq}, nil
			}
		}
	}
	return nil, nil
}

// snapshots reads those that packages entity and provider keep of a stream.
type snapshots struct {
	kind          messages.RelationKind
	stream, table *journal.Relation // the table may be nil
	known         map[string]uint64
}

// coveredThrough returns the last event in the snapshot that an entity or an actor would recover from, or 0.
func (s snapshots) coveredThrough(name string) (seq uint64, err error) {
	seq, known := s.known[name]
	switch {
	case known || s.table == nil:
		return seq, nil
	case s.kind == messages.ActorHolder:
		seq, err = s.ofActor(name)
	case s.stream.Recovery.StateShape != "":
		seq, err = s.ofEntity(name)
	}
	s.known[name] = seq
	return seq, err
}

func (s snapshots) ofEntity(name string) (uint64, error) {
	wanted := s.stream.Recovery
	type entitySnapshot struct{ Seq uint64 }
	row, err := findRow[entitySnapshot](s.table, equal("entity", name), equal("state_version", wanted.StateVersion),
		equal("shape", wanted.StateShape), equal("generation", s.stream.Generation()))
	return row.Seq, err
}

func (s snapshots) ofActor(name string) (uint64, error) {
	type actorSnapshot struct {
		Seq                uint64
		EventIndex, Events int
	}
	row, err := findRow[actorSnapshot](s.table, equal("actor", name), equal("generation", s.stream.Generation()))
	if row.EventIndex < row.Events { // it may or may not include its last event, so the actor does not use it
		return 0, err
	}
	return row.Seq, err
}

func equal(column string, value any) messages.Filter {
	return messages.Filter{Column: column, Operator: messages.Equal, Values: []any{value}}
}

// findRow returns a table's first row that passes some filters, or the zero T.
func findRow[T any](table *journal.Relation, filters ...messages.Filter) (none T, _ error) {
	columns, err := messages.ColumnsOf[T]()
	if err != nil {
		return none, err
	}
	scan, err := read.NewScan(table, read.ScanSpec{Columns: columns, Selection: messages.Selection{Filters: filters}})
	if err != nil {
		return none, err
	}
	for !scan.Done() {
		page, err := scan.Next()
		if err != nil {
			return none, err
		}
		rows, err := messages.Decode[T](page)
		if err != nil {
			return none, err
		}
		if len(rows) > 0 {
			return rows[0], nil
		}
	}
	return none, nil
}
