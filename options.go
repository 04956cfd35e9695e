package leat

import (
	"time"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/selector"
)

// IngestOption is an option of an ingest. Every [WriteOption] is one.
type IngestOption interface{ applyToIngest(*messages.Ingest) }

// WriteOption is an option of any write.
type WriteOption interface {
	IngestOption
	applyToWrite(*messages.Terms)
}

type writeOption func(*messages.Terms)

func (o writeOption) applyToWrite(terms *messages.Terms) { o(terms) }
func (o writeOption) applyToIngest(r *messages.Ingest)   { o(&r.Terms) }

type ingestOption func(*messages.Ingest)

func (o ingestOption) applyToIngest(r *messages.Ingest) { o(r) }

// IfSeq writes only if seq is the relation's last sequence number (0: never written).
// If not, the error is [ErrConflict], and its Actual is the number.
func IfSeq(seq uint64) WriteOption {
	return writeOption(func(t *messages.Terms) { t.IfSeq = &seq })
}

// IfKeySeq writes only if seq is the last sequence number of a routing key (0: never
// written). Give it once for each key to guard, and a composite key as a [messages.Key].
// A miss is [ErrConflict], and its Actual is the number.
func IfKeySeq(key any, seq uint64) WriteOption {
	return writeOption(func(t *messages.Terms) {
		t.IfKeys = append(t.IfKeys, messages.KeySeq{Key: keyOf(key), Seq: seq})
	})
}

func keyOf(values ...any) messages.Key {
	if len(values) == 1 {
		if composite, ok := values[0].(messages.Key); ok {
			return composite
		}
	}
	return values
}

// Producer makes a write safe to repeat. A producer counts its writes to each relation
// from 1. A repeat writes nothing, and returns the first receipt with Duplicate set.
// A counter with other rows is [ErrConflict], as is one older than the last 64, whose rows
// cannot be compared: ask [DB.Mark] where to go on. A skipped counter is [ErrOutOfOrder].
func Producer(name string, counter uint64) WriteOption {
	return writeOption(func(t *messages.Terms) { t.Producer, t.Counter = name, counter })
}

// PrecededBy gives a [Producer]'s own digest of all that it sent before this write. A repeat with another
// digest is [ErrConflict]. So repeating one recent write shows that the whole input up to it is the same.
func PrecededBy(digest uint64) WriteOption {
	return writeOption(func(t *messages.Terms) { t.Preceded = digest })
}

// SkipExisting leaves out each row whose identity, primary key or unique value is stored or earlier in the write.
// The receipt counts them.
func SkipExisting() WriteOption {
	return writeOption(func(t *messages.Terms) { t.SkipExisting = true })
}

// As says what an append or an ingest does to a table. Without it, rows are inserted.
func As(action messages.Action) WriteOption {
	return writeOption(func(t *messages.Terms) { t.Action = action })
}

// At schedules an append. It is checked and stored now, as a row of leat_timers, and its receipt has no numbers.
// It is committed exactly once, and not before t. Its conditions are tested only then.
func At(t time.Time) WriteOption {
	if t.IsZero() { // In a message, that would mean not scheduled.
		t = t.Add(time.Microsecond)
	}
	return writeOption(func(terms *messages.Terms) { terms.At = t })
}

// Timer names a write that is scheduled with [At]. It replaces any other of that name, and [Cancelling] cancels it.
func Timer(name string) WriteOption {
	return writeOption(func(t *messages.Terms) { t.Timer = name })
}

// CreateIfAbsent defines the relation in case it is absent. It and its rows then come
// into being together or not at all.
func CreateIfAbsent(definition Definition) IngestOption {
	return ingestOption(func(r *messages.Ingest) { r.Create = &definition })
}

// DropOption is an option of [DB.Drop].
type DropOption interface{ applyToDrop(*messages.Drop) }

// CascadeOption is an option of both [DB.Drop] and [DB.Erase].
type CascadeOption interface {
	DropOption
	EraseOption
}

type cascadeOption struct{ notOfScans }

func (cascadeOption) applyToDrop(r *messages.Drop) { r.Cascade = true }

// Cascade has a drop take the views and transforms that depend on the relation too, though a transform's target
// stays. It has an erasure take the rows with the same keys and values from those targets.
func Cascade() CascadeOption { return cascadeOption{} }

// ScanOption is an option of a scan. Every [ReadOption] is one.
type ScanOption interface{ applyToScan(*messages.Scan) error }

// ReadOption is an option of a subscription or a scan. Give at most one start.
type ReadOption interface {
	ScanOption
	subscribable()
}

type scanOption func(*messages.Scan) error

func (o scanOption) applyToScan(r *messages.Scan) error { return o(r) }

type readOption struct{ scanOption }

func (readOption) subscribable() {}

// readingOf gathers options in a scan, whose fields include all of a subscription's.
func readingOf[O ScanOption](options []O) (*messages.Scan, error) {
	request := new(messages.Scan)
	for _, option := range options {
		if err := option.applyToScan(request); err != nil {
			return nil, err
		}
	}
	return request, nil
}

// starting returns the option that sets a start. It refuses the zero start, which would mean "now".
func starting(start messages.Start) ReadOption {
	return readOption{func(r *messages.Scan) error {
		switch {
		case start == messages.Start{}:
			return ErrInvalid.Errorf("the cursor is empty: with none saved yet, use FromStart")
		case r.From != messages.Start{}:
			return ErrInvalid.Errorf("give one start: FromStart, FromSeq, Since, After or Current")
		}
		r.From = start
		return nil
	}}
}

// FromStart starts at the oldest change that is still held.
func FromStart() ReadOption { return starting(messages.Start{Beginning: true}) }

// FromSeq starts at a sequence number, inclusive, even if that is inside a commit.
func FromSeq(seq uint64) ReadOption { return starting(messages.Start{Seq: max(seq, 1)}) }

// Since starts at the first commit at or after a time. One in the future is [ErrAhead].
func Since(t time.Time) ReadOption { return starting(selector.Since(t)) }

// After starts after a cursor, from a commit, a marker, a receipt or a snapshot.
func After(cursor Cursor) ReadOption { return starting(messages.Start{After: cursor}) }

// Current starts a subscription with the rows that its tables and views have, as inserts. [CaughtUp] follows
// those with the first cursor, and then every later change. After [Reset], forget the rows: they come afresh.
func Current() ReadOption { return starting(messages.Start{Current: true}) }

// Also has a subscription follow more relations. Their commits come in the store's order under one cursor, and
// each step names its Relation. Every step of a transaction but the last has More set, and no cursor.
func Also(names ...string) ReadOption { return alsoOption(names) }

type alsoOption []string

func (alsoOption) subscribable() {}

func (alsoOption) applyToScan(*messages.Scan) error {
	return ErrInvalid.Errorf("only a subscription can Also follow other relations")
}

// Key keeps the rows with one routing key, which has a value for each of its columns.
// Give it again for more keys.
func Key(values ...any) ReadOption {
	return readOption{func(r *messages.Scan) error {
		r.Keys = append(r.Keys, keyOf(values...))
		return nil
	}}
}

// Where keeps the rows whose column passes a comparison: "=", "!=", "<", "<=", ">",
// ">=", "in", "is null" or "is not null". "in" takes values, or a slice of them.
// Give it again to require more.
func Where(column string, operator messages.Operator, values ...any) ReadOption {
	return readOption{func(r *messages.Scan) error {
		r.Filters = append(r.Filters, messages.Filter{Column: column, Operator: operator, Values: values})
		return nil
	}}
}

// Named has the store keep a subscription's place under a name, which [DB.Ack] moves. It then
// goes on from there, across restarts, and a start counts only when the name is new. Each
// commit is delivered until it is acknowledged. A second holder at once gets [ErrConflict].
func Named(name string) ReadOption { return namedOption(name) }

type namedOption string

func (namedOption) subscribable() {}

func (namedOption) applyToScan(*messages.Scan) error {
	return ErrInvalid.Errorf("only a subscription can be Named, and its name cannot be empty")
}

// Columns chooses a scan's columns, which may be system columns.
func Columns(names ...string) ScanOption {
	return scanOption(func(r *messages.Scan) error {
		r.Columns = names
		return nil
	})
}

// Through ends a scan with the last whole commit at or before a sequence number.
func Through(seq uint64) ScanOption {
	if seq == 0 { // In a message, 0 would mean no bound.
		return Where(messages.SeqColumn, messages.Less, 1)
	}
	return scanOption(func(r *messages.Scan) error {
		r.Through = seq
		return nil
	})
}
