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
	covers uint64 // and that of its last event, if a trim may rely on it
}

func (k *kind[S, C, E]) snapshotTable() messages.Target {
	return messages.Target{Name: k.definitions.snapshots.Name}
}

// loadSnapshot passes to then the snapshot's position or the entity's own, whichever is later.
// A snapshot that may be used only in place of trimmed events is passed as the fallback.
func (c *child[S, C, E]) loadSnapshot(then func(from position, fallback *position)) {
	ofThisVersion := messages.Filter{Column: "state_version", Operator: messages.Equal, Values: []any{c.StateVersion}}
	c.findSnapshots(func(found []storedSnapshot) {
		if len(found) == 0 {
			then(c.at, nil)
		} else {
			then(c.adopt(found[0]))
		}
	}, ofThisVersion)
}

// upgradeSnapshot passes to then the position of the entity's latest snapshot of any version and shape, with its
// state upgraded, or nil if none is later than a sequence number.
func (c *child[S, C, E]) upgradeSnapshot(after uint64, then func(*position)) {
	c.findSnapshots(func(found []storedSnapshot) {
		var latest *storedSnapshot
		for i, row := range found {
			if row.Generation == c.events.Generation && row.Seq > after {
				latest, after = &found[i], row.Seq
			}
		}
		if latest == nil {
			then(nil)
			return
		}
		at := latest.position()
		state, err := c.UpgradeState(latest.StateVersion, at.state)
		if err == nil {
			at.state, err = encode(state)
		}
		if err != nil {
			c.fail(messages.ErrUnsupported.Errorf("the snapshot of %q of state version %d cannot be upgraded: %w",
				c.key, latest.StateVersion, err))
			return
		}
		then(&at)
	})
}

// findSnapshots passes to then the entity's snapshots that pass some filters.
func (c *child[S, C, E]) findSnapshots(then func([]storedSnapshot), filters ...messages.Filter) {
	scan := &messages.Scan{Relation: c.snapshotTable(), Columns: storedSnapshotColumns}
	scan.Filters = []messages.Filter{{Column: "entity", Operator: messages.Equal, Values: []any{c.key}}}
	scan.Filters = append(scan.Filters, filters...)
	var found []storedSnapshot
	c.scan(scan, func(page *messages.Batch) error {
		rows, err := messages.Decode[storedSnapshot](page)
		found = append(found, rows...)
		return err
	}, func(err error) {
		if err != nil && !errors.Is(err, messages.ErrNotFound) {
			c.fail(err)
		} else {
			then(found)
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
	if row.Shape != nil {
		c.snapshots.covers = row.Seq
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

// snapshotIfDue stores a snapshot if enough events have passed.
func (c *child[S, C, E]) snapshotIfDue() {
	if c.SnapshotEvery < 0 || c.at.number-c.snapshots.number < int64(c.SnapshotEvery) {
		return
	}
	number := c.at.number
	c.storeSnapshot(func(err *messages.Error) {
		if err != nil && !hasCode(err, messages.ErrConflict, messages.ErrOverloaded, messages.ErrClosed) {
			c.snapshots.number = number // This keeps it from failing again after each command.
			c.ctx.Logger().Warn("leat: an entity's snapshot was not stored", "stream", c.Stream, "cause", err)
		}
	})
}

// snapshotThenFinish answers a job once a snapshot covers the entity's position.
func (c *child[S, C, E]) snapshotThenFinish(reply *finished[S]) {
	c.storeSnapshot(func(err *messages.Error) {
		switch {
		case err == nil:
			reply.saved = true
			c.finish(reply)
		case err.Code == messages.ErrConflict: // another holder has stored one, and may have got further
			c.catchUp(reply)
		default:
			c.fail(err)
		}
	})
}

// storeSnapshot never replaces a later snapshot, on which a trim may have relied. That holds because the write is
// conditional on the snapshot row's last change, and the entity's position is known to have been the latest at some
// moment since it learned of that change.
func (c *child[S, C, E]) storeSnapshot(done func(*messages.Error)) {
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
		Terms: messages.Terms{
			Action: messages.UpsertRows, IfKeys: []messages.KeySeq{unchanged}, Owner: messages.Entities,
		},
	}
	c.ask(request, func(reply messages.Reply) {
		if appended, ok := reply.(*messages.Appended); ok {
			c.snapshots = snapshotMark{number: row.Number, change: appended.Receipt.Last, covers: row.Seq}
			done(nil)
			return
		}
		err := failure(reply)
		if err.Code == messages.ErrConflict {
			c.snapshots.change = err.Actual
		}
		done(err)
	})
}
