package entity

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"

	"github.com/leatdb/leat/messages"
)

// snapshot is a row of the table of snapshots. Each version of the state has its own, so
// that an older program and a newer one do not replace each other's.
type snapshot struct {
	Entity       string `leat:",primary"`
	StateVersion int    `leat:",primary"`
	Generation   uint64 // of the stream, which may have been dropped and created again
	Seq          uint64
	Number       int64
	State        json.RawMessage `leat:",notnull"`
	Once         []string        // the names of the latest named commands
	OnceDigests  []string        // one for each name, or none in the first storage format
	Shape        *string         // of the state, or nil in the first storage format
}

type storedSnapshot struct {
	snapshot
	Change uint64 `leat:"_leat_seq"`
}

var storedSnapshotColumns = []string{
	messages.SeqColumn, "entity", "state_version", "generation", "seq", "number", "state",
	"once", "once_digests", "shape",
}

// snapshotMark is what an entity knows of its snapshot.
type snapshotMark struct {
	number int64  // of the last event in it
	change uint64 // the sequence number of the row's last change
}

func (k *kind[S, C, E]) snapshotTable() messages.Target {
	return messages.Target{Name: k.definitions.snapshots.Name}
}

// loadSnapshot passes to then the snapshot's position or the entity's own, whichever is later.
// A snapshot that may be used only in place of trimmed events is passed as the fallback.
func (c *child[S, C, E]) loadSnapshot(then func(from position, fallback *position)) {
	scan := &messages.Scan{Relation: c.snapshotTable(), Columns: storedSnapshotColumns}
	scan.Filters = []messages.Filter{
		{Column: "entity", Operator: messages.Equal, Values: []any{c.key}},
		{Column: "state_version", Operator: messages.Equal, Values: []any{c.StateVersion}},
	}
	var found []storedSnapshot
	c.scan(scan, func(page *messages.Batch) error {
		rows, err := messages.Decode[storedSnapshot](page)
		found = append(found, rows...)
		return err
	}, func(err error) {
		switch {
		case err != nil && !errors.Is(err, messages.ErrNotFound):
			c.fail(err)
		case len(found) == 0:
			then(c.at, nil)
		default:
			then(c.adopt(found[0]))
		}
	})
}

func (c *child[S, C, E]) adopt(row storedSnapshot) (from position, fallback *position) {
	c.snapshots.change = row.Change
	if row.Generation != c.events.Generation || !c.fits(row.snapshot) {
		return c.at, nil
	}
	// With no shape recorded, a field may have been added or retyped in a way that its JSON does not show.
	certain := row.Shape != nil || isScalar(reflect.TypeFor[S]())
	if certain {
		c.snapshots.number = row.Number
	}
	switch {
	case row.Seq <= c.at.seq:
		return c.at, nil
	case certain:
		return row.position(), nil
	}
	return c.at, new(row.position())
}

// fits reports whether a snapshot is of this shape of state, as far as it shows.
func (c *child[S, C, E]) fits(row snapshot) bool {
	if row.Shape == nil {
		return hasSameFields(row.State, new(S))
	}
	return *row.Shape == c.shape && decodeStored(row.State, new(S)) == nil
}

// position copies what it takes, or it would keep the whole row in memory.
func (s snapshot) position() position {
	at := position{state: bytes.Clone(s.State), seq: s.Seq, number: s.Number}
	for i, name := range s.Once {
		command := namedCommand{name: strings.Clone(name)}
		if i < len(s.OnceDigests) {
			command.digest = strings.Clone(s.OnceDigests[i])
		}
		at.named = append(at.named, command)
	}
	return at
}

// snapshotIfDue stores a snapshot if enough events have passed. It never replaces a later snapshot, on which
// a trim may have relied. That holds because the write is conditional on the snapshot row's last change, and
// the entity's position is known to have been the latest at some moment since it learned of that change.
func (c *child[S, C, E]) snapshotIfDue() {
	if c.SnapshotEvery < 0 || c.at.number-c.snapshots.number < int64(c.SnapshotEvery) {
		return
	}
	row := snapshot{
		Entity: c.key, StateVersion: c.StateVersion, Generation: c.events.Generation,
		Seq: c.at.seq, Number: c.at.number, State: c.at.state, Shape: &c.shape,
	}
	for _, command := range c.at.named {
		row.Once = append(row.Once, command.name)
		row.OnceDigests = append(row.OnceDigests, command.digest)
	}
	unchanged := messages.KeySeq{Key: messages.Key{c.key, c.StateVersion}, Seq: c.snapshots.change}
	request := &messages.Append{
		ID: c.nextID(), Relation: c.snapshotTable(), Rows: messages.Structs([]snapshot{row}),
		Terms: messages.Terms{Action: messages.UpsertRows, IfKeys: []messages.KeySeq{unchanged}},
	}
	c.ask(request, func(reply messages.Reply) {
		if appended, ok := reply.(*messages.Appended); ok {
			c.snapshots = snapshotMark{number: row.Number, change: appended.Receipt.Last}
			return
		}
		switch err := failure(reply); err.Code {
		case messages.ErrConflict:
			c.snapshots.change = err.Actual
		case messages.ErrOverloaded, messages.ErrClosed:
		default:
			c.snapshots.number = row.Number // This keeps it from failing again after each command.
			c.ctx.Logger().Warn("leat: an entity's snapshot was not stored", "stream", c.Stream, "cause", err)
		}
	})
}
