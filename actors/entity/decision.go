package entity

import (
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/leatdb/leat/messages"
)

// Decision takes what a command does besides causing events. All of it is stored in the commit of those events, or
// none of it is, and so a decision that does any of it must cause an event. It is valid only within DecideWith.
type Decision[C any] struct {
	Key string    // of the entity
	Now time.Time // for a timer's command, never before that was due

	writes []messages.Write
	timers []timerChange[C]
}

// timerChange sets a timer or cancels it.
type timerChange[C any] struct {
	name    string
	cancel  bool
	at      time.Time
	command C
}

// Write adds writes to other relations, such as leat.Appending gives. If one is refused, its error is the command's.
// None can have a producer: name the command with [Once] instead.
func (d *Decision[C]) Write(writes ...messages.Write) { d.writes = append(d.writes, writes...) }

// SetTimer has the entity sent a command, whose type is among the Behavior's Commands, once a time has come.
// It replaces the entity's timer of that name, even one that is due and has yet to be handled.
func (d *Decision[C]) SetTimer(name string, at time.Time, command C) {
	d.timers = append(d.timers, timerChange[C]{name: name, at: at, command: command})
}

// CancelTimer makes sure that the command of the entity's timer with a name, if there is one, is not handled.
func (d *Decision[C]) CancelTimer(name string) {
	d.timers = append(d.timers, timerChange[C]{name: name, cancel: true})
}

// writesOf returns what a decision with some number of events stores besides them.
func (s *shared[S, C, E]) writesOf(d *Decision[C], events int) ([]messages.Write, error) {
	if events == 0 && len(d.writes)+len(d.timers) > 0 {
		// Only an event moves the entity on, which is what keeps a repeat or another holder from storing them again.
		return nil, messages.ErrInvalid.Errorf("a decision that writes, or sets or cancels a timer, needs an event")
	}
	for _, w := range d.writes {
		if err := s.checkWrite(w); err != nil {
			return nil, err
		}
	}
	writes := slices.Clip(d.writes)
	for _, change := range d.timers {
		more, err := s.timerWrites(d.Key, change)
		if err != nil {
			return nil, err
		}
		writes = append(writes, more...)
	}
	return writes, nil
}

func (s *shared[S, C, E]) checkWrite(w messages.Write) error {
	r, _ := w.(*messages.Append)
	switch {
	case r == nil:
		return nil
	case r.Producer != "": // a repeat of its counter would succeed, and store no event
		return messages.ErrInvalid.Errorf("a decision's write cannot have a producer: name the command with Once")
	case messages.FoldName(r.Relation.Name) == messages.FoldName(s.Stream):
		return messages.ErrInvalid.Errorf("a decision cannot write to its own stream, %q: return events", s.Stream)
	}
	return nil
}

// timerWrites returns the writes that change a timer. Both a replacement and a cancellation must reach it wherever it
// is: still in leat_timers, or already among the commands that are due.
func (s *shared[S, C, E]) timerWrites(key string, change timerChange[C]) ([]messages.Write, error) {
	switch {
	case len(s.Commands) == 0:
		return nil, messages.ErrInvalid.Errorf("a Behavior that has timers needs Commands")
	case change.name == "" || !utf8.ValidString(change.name):
		return nil, messages.ErrInvalid.Errorf("the timer's name %.300q is empty, or is not valid UTF-8", change.name)
	case !change.cancel && change.at.IsZero():
		return nil, messages.ErrInvalid.Errorf("the timer %.300q has no time at which it is due", change.name)
	}
	name, notDue := timerName(s.Stream, key, change.name), deleting(s.due, dueKey{key, change.name})
	if change.cancel {
		notPending := deleting(messages.Target{Name: messages.Timers}, messages.Row{"name": name})
		return []messages.Write{notDue, notPending}, nil
	}
	row := dueCommand{dueKey: dueKey{key, change.name}, Generation: s.events.Generation, Due: change.at}
	var err error
	if row.Type, row.Command, err = s.commands.encode(change.command); err != nil {
		return nil, err
	}
	later := writing(s.due, messages.UpsertRows, row)
	later.At, later.Timer = change.at, name
	return []messages.Write{notDue, later}, nil
}

var escapeSlashes = strings.NewReplacer("%", "%25", "/", "%2F").Replace

// timerName returns the name in leat_timers of an entity's timer. It is stored, so its form must never change.
func timerName(stream, key, timer string) string {
	return escapeSlashes(messages.FoldName(stream)) + "/" + escapeSlashes(key) + "/" + escapeSlashes(timer)
}

// writing returns a write of one row to a table.
func writing[T any](table messages.Target, action messages.Action, row T) *messages.Append {
	terms := messages.Terms{Action: action, Owner: messages.Entities}
	return &messages.Append{Relation: table, Rows: messages.Structs([]T{row}), Terms: terms}
}

func deleting[T any](table messages.Target, key T) *messages.Append {
	return writing(table, messages.DeleteRows, key)
}

// ifUnchanged makes a write conditional on a key's last sequence number.
func ifUnchanged(w *messages.Append, seq uint64, key ...any) *messages.Append {
	w.IfKeys = []messages.KeySeq{{Key: key, Seq: seq}}
	return w
}
