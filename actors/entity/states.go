package entity

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"github.com/leatdb/leat/messages"
)

// stateRow is a row of the table of states. It has either a state or an error.
type stateRow struct {
	Entity       string `leat:",primary"`
	State        json.RawMessage
	Number       *int64 // of the entity's last event
	StateVersion int
	StateShape   string
	Error        *string
}

// stateTable has no generation, so that a program goes on writing to one that is dropped and made again.
func (k *kind[S, C, E]) stateTable() messages.Target {
	return messages.Target{Name: k.definitions.states.Name}
}

// stateWrite returns the write of an entity's row at a position, or else of why it has no state there.
func (k *kind[S, C, E]) stateWrite(key string, at position, problem error) *messages.Append {
	if at.number == 0 && problem == nil {
		return deleting(k.stateTable(), messages.Row{"entity": key})
	}
	row := stateRow{Entity: key, State: at.state, StateVersion: k.StateVersion, StateShape: k.shape}
	if at.number > 0 {
		row.Number = &at.number
	}
	if problem != nil {
		row.State, row.Error = nil, errorText(problem)
	}
	return writing(k.stateTable(), messages.UpsertRows, row)
}

// errorText returns an error as a row can hold it.
func errorText(err error) *string {
	const longest = 2000
	text := err.Error()
	return new(strings.ToValidUTF8(text[:min(len(text), longest)], "\uFFFD"))
}

// mayBeOfState reports whether a write might succeed if its row had no state.
func mayBeOfState(err error) bool {
	coded, ok := errors.AsType[*messages.Error](err)
	return ok && (coded.Code == messages.ErrTooLarge || coded.Column == "state")
}

// maxFilling is how many entities are recovered at once for their rows or their snapshots.
const maxFilling = 128

// filler is one attempt to write the rows that are absent from the table of states, or are not this program's.
type filler[S, C, E any] struct {
	*keeper[S, C, E]
	states messages.Relation

	keyQueue
	running int
	failure error
}

// keyQueue gathers the distinct keys that some scans give.
type keyQueue struct {
	found map[string]bool
	keys  []string // that are left
}

func (q *keyQueue) addKeys(page *messages.Batch) error {
	if q.found == nil {
		q.found = map[string]bool{}
	}
	keys, err := messages.Decode[string](page)
	for _, key := range keys {
		if !q.found[key] {
			key = strings.Clone(key) // or it would keep the page in memory
			q.found[key], q.keys = true, append(q.keys, key)
		}
	}
	return err
}

func (k *keeper[S, C, E]) fillStates(states messages.Relation) {
	f := &filler[S, C, E]{keeper: k, states: states}
	if states.Owner == "" {
		// The snapshots have the entities whose events are all trimmed.
		f.findKeys(keysOf(k.stateTable()), keysOf(k.snapshotTable()), keysOf(k.events))
		return
	}
	where := func(column string, operator messages.Operator, values ...any) *messages.Scan {
		return keysOf(k.stateTable(), messages.Filter{Column: column, Operator: operator, Values: values})
	}
	f.findKeys(
		where("state_version", messages.NotEqual, k.StateVersion),
		where("state_shape", messages.NotEqual, k.shape),
		where("error", messages.IsNotNull),
	)
}

func keysOf(relation messages.Target, filters ...messages.Filter) *messages.Scan {
	selection := messages.Selection{Filters: filters}
	return &messages.Scan{Relation: relation, Columns: []string{"entity"}, Selection: selection}
}

// findKeys makes some scans in turn, and then fills the row of each key that they gave.
func (f *filler[S, C, E]) findKeys(scans ...*messages.Scan) {
	if len(scans) == 0 || f.failure != nil {
		f.found = nil
		f.proceed()
		return
	}
	f.scan(scans[0], f.addKeys, func(err error) {
		f.failure = err
		f.findKeys(scans[1:]...)
	})
}

func (f *filler[S, C, E]) proceed() {
	for f.failure == nil && len(f.keys) > 0 && f.running < maxFilling {
		f.running++
		f.fill(f.keys[0])
		f.keys = f.keys[1:]
	}
	switch {
	case f.running > 0:
	case f.failure != nil || f.states.Owner != "":
		f.end(f.failure)
	default:
		own := messages.Own{Owner: messages.Entities}
		f.ask(&messages.Alter{ID: f.nextID(), Relation: targetOf(f.states), Change: own}, func(reply messages.Reply) {
			if failed, ok := reply.(*messages.Failed); ok {
				f.failure = failed.Err
			}
			f.end(f.failure)
		})
	}
}

// fill writes one row. It notes the row's last change before it reads the entity, and its write is conditional on
// that. So it never replaces the row of a later command.
func (f *filler[S, C, E]) fill(key string) {
	request := &messages.ReadLastSeq{ID: f.nextID(), Relation: f.stateTable(), Key: messages.Key{key}}
	f.ask(request, func(reply messages.Reply) {
		last, ok := reply.(*messages.LastSeq)
		if !ok {
			f.done(failure(reply))
			return
		}
		f.submit(&job[S, C]{Do: Do[C]{Key: key}, read: true, fills: true}, func(read *Reply[S]) {
			switch {
			case read.Err == nil:
				f.store(key, last.Seq, *read.at, nil)
			case hasCode(read.Err, ofOneEntity...):
				f.store(key, last.Seq, position{}, read.Err)
			default:
				f.done(read.Err)
			}
		})
	})
}

// ofOneEntity is the codes with which one entity fails to recover while others do.
var ofOneEntity = []messages.Code{
	messages.ErrTrimmed, messages.ErrUnsupported, messages.ErrInvalid, messages.ErrCorrupt,
}

func (f *filler[S, C, E]) store(key string, lastChange uint64, at position, problem error) {
	f.write(ifUnchanged(f.stateWrite(key, at, problem), lastChange, key), func(err error) {
		switch {
		case errors.Is(err, messages.ErrConflict):
			f.done(nil)
		case problem == nil && mayBeOfState(err):
			f.store(key, lastChange, at, err)
		default:
			f.done(err)
		}
	})
}

func (f *filler[S, C, E]) done(err error) {
	f.running--
	f.failure = cmp.Or(f.failure, err)
	f.proceed()
}

func (f *filler[S, C, E]) end(err error) {
	if err != nil {
		err = f.notOfACommand(err)
		f.warn("the table of states was not brought up to date", err)
	}
	f.ctx.Request(f.ctx.Parent(), filled{err})
	if mayPass(err) || endedByErasure(err) {
		f.retry(err, func() { f.fillStates(f.states) })
	}
}
