package leat

import (
	"context"
	"iter"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/tracing"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// DB is an open store. Each read sees one moment, which includes every commit that
// was acknowledged before the read began.
type DB struct {
	reads
	system *actor.ActorSystem
	pid    *actor.PID
	close  func() error
	tracer *tracing.Tracer // nil with no provider
}

func newDB(to call.Sender, system *actor.ActorSystem, pid *actor.PID, closeStore func() error) *DB {
	return &DB{reads: reads{to: to}, system: system, pid: pid, close: closeStore, tracer: tracing.Of(to)}
}

// Close answers every write that the store has accepted, ends every subscription,
// read and snapshot with [ErrClosed], and releases the directory. It may be called again.
func (db *DB) Close() error { return db.close() }

// PID returns the address to which actors of [DB.ActorSystem] send a [messages.Request].
// That of a nil DB is nil.
func (db *DB) PID() *actor.PID {
	if db == nil {
		return nil
	}
	return db.pid
}

// ActorSystem returns the system that the store runs in: see [WithActorSystem].
func (db *DB) ActorSystem() *actor.ActorSystem { return db.system }

// Create makes a relation. If the name is taken, the error is [ErrExists].
func (db *DB) Create(ctx context.Context, definition Definition) (Relation, error) {
	reply, err := blocking.Ask[messages.Described](ctx, db.to, &messages.Create{Definition: definition})
	return reply.Relation, err
}

// Drop removes a relation and its history, and ends its subscriptions with [ErrDropped]. It
// also takes the name of a view, a transform, an index or a named subscription. One that has views
// or transforms is refused without [Cascade].
func (db *DB) Drop(ctx context.Context, name string, options ...DropOption) error {
	request := &messages.Drop{Relation: messages.Target{Name: name}}
	for _, option := range options {
		option.applyToDrop(request)
	}
	_, err := blocking.Ask[messages.Done](ctx, db.to, request)
	return err
}

// Append writes rows as one commit, and returns once that is on disk. A bad row
// refuses the whole commit. [messages.Structs], [messages.JSON] and [messages.Arrow] make rows.
//
// If ctx ends after the store has accepted the write, the error is [ErrOutcomeUnknown].
// A write with a [Producer] is safe to send again.
func (db *DB) Append(ctx context.Context, name string, rows messages.Rows, options ...WriteOption) (Receipt, error) {
	return db.append(ctx, messages.Target{Name: name}, rows, options)
}

func (db *DB) append(
	ctx context.Context, target messages.Target, rows messages.Rows, options []WriteOption,
) (Receipt, error) {
	return blocking.Append(ctx, db.to, appending(target, rows, options))
}

// Ingest writes all that source yields as one commit of any size, in bounded memory, while
// other writers carry on. [messages.ArrowReader] makes a source. source is read once, on another
// goroutine. An error from it leaves nothing written, and is [ErrUnavailable] unless it has a code.
func (db *DB) Ingest(
	ctx context.Context, name string, source iter.Seq2[messages.Rows, error], options ...IngestOption,
) (Receipt, error) {
	return db.ingest(ctx, messages.Target{Name: name}, source, options)
}

func (db *DB) ingest(
	ctx context.Context, target messages.Target, source iter.Seq2[messages.Rows, error], options []IngestOption,
) (Receipt, error) {
	request := &messages.Ingest{Relation: target, Source: source}
	for _, option := range options {
		option.applyToIngest(request)
	}
	reply, err := blocking.Await[messages.Appended](ctx, db.to, request)
	return reply.Receipt, err
}

// Mark returns the last counter that a producer has written to a relation, or 0, and
// the receipt of that write.
func (db *DB) Mark(ctx context.Context, name, producer string) (uint64, Receipt, error) {
	return db.mark(ctx, messages.Target{Name: name}, producer)
}

func (db *DB) mark(ctx context.Context, target messages.Target, producer string) (uint64, Receipt, error) {
	reply, err := blocking.Ask[messages.Marked](ctx, db.to, &messages.ReadMark{Relation: target, Producer: producer})
	return reply.Counter, reply.Receipt, err
}

// Subscribe follows a relation, from the moment of this call unless an option says
// otherwise. The first step gives the schema. Nothing runs until the result is ranged
// over, and leaving the loop unsubscribes.
//
// The loop sets the pace: a slow one delays nobody else, and misses nothing. It ends
// only with an error, which is ctx's if that ended.
func (db *DB) Subscribe(ctx context.Context, name string, options ...ReadOption) iter.Seq2[messages.Commit, error] {
	return db.subscribe(ctx, messages.Target{Name: name}, nil, options)
}

func (db *DB) subscribe(
	ctx context.Context, target messages.Target, columns []string, options []ReadOption,
) iter.Seq2[messages.Commit, error] {
	name, options := cutName(options)
	request := &messages.Subscribe{Relation: target, Columns: columns, Name: name}
	request.Also, options = cutAlso(options)
	reading, refusal := readingOf(options)
	if refusal != nil {
		return refusedSteps(refusal)
	}
	request.From, request.Selection = reading.From, reading.Selection
	if request.From == (messages.Start{}) {
		if refusal := db.startNow(ctx, request); refusal != nil {
			return refusedSteps(refusal)
		}
	}
	return db.steps(ctx, request)
}

// startNow has a subscription start at the moment of this call, and not the later one at which it is ranged over.
// That is after the last commit to any of its relations.
func (db *DB) startNow(ctx context.Context, request *messages.Subscribe) error {
	var latest timeline.Moment
	for _, target := range append([]messages.Target{request.Relation}, request.Also...) {
		relation, err := db.describe(ctx, target)
		if err != nil {
			return err
		}
		// What has no rows may have no cursor. The store refuses to follow it.
		if head, _ := timeline.ParseCursor(relation.Cursor); head.Time >= latest {
			latest, request.From.After = head.Time, relation.Cursor
		}
	}
	return nil
}

// cutAlso returns the relations that the [Also] options name, and the other options.
func cutAlso(options []ReadOption) (also []messages.Target, rest []ReadOption) {
	for _, option := range options {
		names, isAlso := option.(alsoOption)
		if !isAlso {
			rest = append(rest, option)
		}
		for _, name := range names {
			also = append(also, messages.Target{Name: name})
		}
	}
	return also, rest
}

// cutName returns the last name that a [Named] option gives, and the other options. An empty name stays among
// those, where it is refused.
func cutName(options []ReadOption) (name string, rest []ReadOption) {
	for _, option := range options {
		if named, _ := option.(namedOption); named != "" {
			name = string(named)
		} else {
			rest = append(rest, option)
		}
	}
	return name, rest
}

// refusedSteps yields nothing but an error.
func refusedSteps(refusal error) iter.Seq2[messages.Commit, error] {
	return func(yield func(messages.Commit, error) bool) { yield(messages.Commit{}, refusal) }
}

// steps sends a request each time that the result is ranged over, and yields the steps of its deliveries.
func (db *DB) steps(ctx context.Context, request messages.Request) iter.Seq2[messages.Commit, error] {
	return func(yield func(messages.Commit, error) bool) {
		replies := blocking.Begin(ctx, db.to, request)
		defer replies.Close()
		for {
			delivery, err := blocking.As[messages.Delivery](replies.Next())
			if err != nil {
				yield(messages.Commit{}, err)
				return
			}
			for i := 0; i < len(delivery.Commits) && ctx.Err() == nil; i++ {
				if !db.yieldStep(ctx, request, delivery.Commits[i], yield) {
					return
				}
			}
		}
	}
}
