package entity

import (
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/leatdb/leat/messages"
)

// An entity's timer is one of the store's, which writes its command to the table of those that are due. Every holder
// follows that table. The commit that handles a command deletes its row, provided that the row is unchanged. That
// condition makes it happen once among all holders, and not at all once a decision has cancelled or replaced it.

type dueKey struct {
	Entity string `leat:",primary"`
	Timer  string `leat:",primary"`
}

// dueCommand is a row of the table of commands that are due.
type dueCommand struct {
	dueKey
	Due        time.Time
	Type       string
	Command    json.RawMessage `leat:",notnull"`
	Error      *string         // why it was refused
	Generation uint64          // of the stream, which may have been dropped and created again
}

// dueRow is a command as it was read.
type dueRow struct {
	dueCommand
	Change uint64 `leat:"_leat_seq"`
}

var dueColumns = []string{"entity", "timer", "due", "type", "command", "error", "generation"}

// unchanged makes a write to the table conditional on the row being as it was read.
func (row *dueRow) unchanged(w *messages.Append) *messages.Append {
	return ifUnchanged(w, row.Change, row.Entity, row.Timer)
}

// unreadable reports whether the command was refused only by a program that could not read it or its entity's events.
// Another program may be able to.
func (row *dueCommand) unreadable() bool {
	return row.Error != nil && strings.HasPrefix(*row.Error, string(messages.ErrUnsupported)+":")
}

// commandOf returns the command in a row.
func (s *shared[S, C, E]) commandOf(row dueCommand) (command C, err error) {
	if row.Generation != s.events.Generation {
		return command, messages.ErrDropped.Errorf("the timer was set by an entity of another %q", s.Stream)
	}
	return s.commands.decode(row.Type, row.Command)
}

const (
	maxDueRunning = 256  // commands that are with their entities
	maxDueQueued  = 4096 // further ones in memory; the rest are read again from the table
)

// dueFollower hands the commands that are due to their entities, in the order in which they fell due.
type dueFollower[S, C, E any] struct {
	*keeper[S, C, E]

	taken    uint64 // every row whose last change is up to this has been queued
	queue    []*dueRow
	running  int
	behind   bool // the table may have later rows that the subscription will not bring
	scanning bool
}

func (k *keeper[S, C, E]) followDue() { (&dueFollower[S, C, E]{keeper: k}).subscribe() }

func (f *dueFollower[S, C, E]) subscribe() {
	// It takes no rows until a scan, which follows its first marker, has found those from before it.
	f.ask(&messages.Subscribe{ID: f.nextID(), Relation: f.due, Columns: dueColumns}, func(reply messages.Reply) {
		delivery, ok := reply.(*messages.Delivery)
		if !ok {
			f.interrupted(failure(reply), f.subscribe)
			return
		}
		for i := range delivery.Commits {
			f.takeStep(&delivery.Commits[i])
		}
		f.proceed()
	})
}

// interrupted goes on later after a failure to read the table, unless that has been dropped.
func (f *dueFollower[S, C, E]) interrupted(cause error, again func()) {
	f.warn("the commands of timers cannot be read", cause)
	if !errors.Is(cause, messages.ErrDropped) {
		f.retry(cause, again)
	}
}

func (f *dueFollower[S, C, E]) takeStep(step *messages.Commit) {
	if step.Marker == messages.SchemaMarker || f.scanning { // a scan may or may not include this step
		f.behind = true
	}
	if f.behind || step.Rows.Len() == 0 {
		return
	}
	rows, err := messages.Decode[dueCommand](step.Rows)
	f.behind = err != nil // the scan will report it
	for i := 0; i < len(rows) && !f.behind; i++ {
		if step.Op(i) != messages.Delete {
			f.behind = !f.enqueue(&dueRow{rows[i], step.Seq(i)})
		}
	}
}

// enqueue reports false if there is no room for the row.
func (f *dueFollower[S, C, E]) enqueue(row *dueRow) bool {
	if len(f.queue) == maxDueQueued {
		return false
	}
	if row.Change > f.taken && (row.Error == nil || row.unreadable()) {
		f.queue = append(f.queue, row)
	}
	f.taken = max(f.taken, row.Change)
	return true
}

func (f *dueFollower[S, C, E]) proceed() {
	for len(f.queue) > 0 && f.running < maxDueRunning {
		f.running++
		f.handle(f.queue[0])
		f.queue[0], f.queue = nil, f.queue[1:]
	}
	if f.behind && !f.scanning && len(f.queue) == 0 {
		f.scanTable()
	}
}

var errQueueFull = errors.New("the queue is full")

func (f *dueFollower[S, C, E]) scanTable() {
	f.behind, f.scanning = false, true
	request := &messages.Scan{Relation: f.due, Columns: append([]string{messages.SeqColumn}, dueColumns...)}
	later := messages.Filter{Column: messages.SeqColumn, Operator: messages.Greater, Values: []any{f.taken}}
	request.Filters = []messages.Filter{later}
	f.scan(request, func(page *messages.Batch) error {
		rows, err := messages.Decode[dueRow](page)
		for i := range rows {
			if !f.enqueue(&rows[i]) {
				return errQueueFull
			}
		}
		return err
	}, func(err error) {
		if err != nil && !errors.Is(err, errQueueFull) {
			f.interrupted(err, f.scanTable)
			return
		}
		f.behind, f.scanning = f.behind || err != nil, false
		f.proceed()
	})
}

// handle may repeat a command whose outcome is unknown, as only one commit can delete its row.
func (f *dueFollower[S, C, E]) handle(row *dueRow) {
	j := &job[S, C]{Do: Do[C]{Key: row.Entity, Metadata: map[string]string{"timer": row.Timer}}, due: row}
	f.submit(j, func(reply *Reply[S]) {
		switch err := reply.Err; {
		case mayPass(err):
			f.retry(err, func() { f.handle(row) })
		case err == nil, row.unreadable() && errors.Is(err, messages.ErrUnsupported):
			f.done()
		default:
			f.refuse(row, err)
		}
	})
}

// refuse stores with a command why it failed. That is a conflict if the cause was that its row has changed or gone.
func (f *dueFollower[S, C, E]) refuse(row *dueRow, refusal error) {
	marked := row.dueCommand
	marked.Error = errorText(refusal)
	f.write(row.unchanged(writing(f.due, messages.UpdateRows, marked)), func(err error) {
		switch {
		case mayPass(err):
			f.retry(err, func() { f.refuse(row, refusal) })
			return
		case !errors.Is(err, messages.ErrConflict):
			// The entity and the reason are left out, since no erasure reaches a log.
			f.ctx.Logger().Warn("leat: a timer's command was refused", "stream", f.Stream,
				"cure", "read the column error of "+messages.QuoteName(f.due.Name), "unstored", err)
		}
		f.done()
	})
}

func (f *dueFollower[S, C, E]) done() {
	f.running--
	f.proceed()
}
