package actors

import (
	"context"
	"strings"
	"unicode/utf8"

	"github.com/leatdb/leat/identity"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/compact"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// writeOverhead is what a write counts for in the queue beside its rows.
const writeOverhead = 512

// write is a commit, or a change to the relation itself, on its way through a stream.
type write struct {
	submission
	call *call
	name string

	// Prepared by the sender:
	version *catalog.Version // that rows are encoded for
	rows    *messages.Batch  // nil once they are in files
	commit  op.Append
	ifSeq   *uint64
	ifKeys  []keyCondition
	skip    bool
	ids     []identity.ID // of rows, if skip is set
	action  messages.Action
	decided bool          // against the blank relation that is created with it
	edit    *edit         // set for a table
	bulk    *compact.Bulk // if set, it has the rows
	// plan, if set, decides the write in place of the sequencer, and sets op if there is
	// something to store. It runs in the fetcher, and may read storage.
	plan     func(stored *journal.Relation) error
	answer   func() messages.Reply // if set, the reply to a success that is not a receipt
	answered func()                // if set, called after the answer, perhaps more than once
	ifExists bool                  // it is a drop, and succeeds too if another gets there first

	planning bool // kept by the stream: the fetcher has the write

	// Kept by the sequencer:
	floor      uint64 // the durable head when it arrived
	fetching   bool
	needsState bool
	held       map[identity.ID]bool // which of its identities were stored when it was fetched
	refusal    error
	original   *write            // the write that it repeats, if that was not durable yet
	repeated   *messages.Receipt // the answer to the write that it repeats
}

type keyCondition struct {
	key    string // encoded
	want   uint64
	stored uint64 // its last sequence number, as of some moment since the write's floor
}

// append prepares a write on the sender's goroutine, and hands it to its stream.
func (s *Store) append(ctx context.Context, c *call, r *messages.Append) error {
	relation, err := s.writable(r.Relation)
	if err != nil {
		return err
	}
	w, err := newWrite(c, relation, r.Terms)
	if err != nil {
		return err
	}
	if r.Rows == nil {
		return messages.ErrInvalid.Errorf("the append has no Rows")
	}
	rows, err := messages.Encode(w.version.Schema, s.Limits, r.Rows)
	if err != nil {
		return messages.ErrInvalid.Wrap(err)
	}
	w.setRows(rows)
	if err := s.admit(ctx, c, len(rows.Bytes())); err != nil {
		return err
	}
	return s.enqueue(relation.Generation(), w)
}

func (s *Store) writable(target messages.Target) (*journal.Relation, error) {
	relation, err := s.alterable(target)
	if err != nil {
		return nil, err
	}
	return relation, relation.Writable()
}

// alterable is writable for whatever can be altered or dropped.
func (s *Store) alterable(target messages.Target) (*journal.Relation, error) {
	if err := s.journal.Stopped(); err != nil {
		return nil, err
	}
	relation, err := s.journal.State().Lookup(target)
	if err != nil {
		return nil, err
	}
	return relation, relation.Droppable()
}

// admit takes a write's share of the queue. Mailboxes are unbounded, so this is what bounds them.
func (s *Store) admit(ctx context.Context, c *call, bytes int) error {
	share := min(int64(bytes)+writeOverhead, s.Limits.Queue)
	if !s.queue.TryAcquire(share) {
		s.reached("write queue full")
		if c.hurried {
			return messages.ErrOverloaded.Errorf("the store has %d bytes of writes queued: nothing was written, so send it again later", s.Limits.Queue)
		}
		if s.queue.Acquire(ctx, share) != nil {
			return errCancelled
		}
	}
	c.admitted = share
	return nil
}

func (s *Store) enqueue(generation uint64, w *write) error {
	w.ticket = w.call.from().Ticket
	if s.observers.Load() != nil && w.answer == nil {
		w.accepted = s.Clock.Now()
	}
	if !s.relations.toStream(generation, w) {
		return catalog.ErrDropped(w.name)
	}
	return nil
}

// newWrite checks a write's terms, and copies what it needs of them.
func newWrite(c *call, relation *journal.Relation, terms messages.Terms) (*write, error) {
	w := &write{call: c, name: relation.Name, action: terms.Action, skip: terms.SkipExisting}
	if terms.IfSeq != nil {
		w.ifSeq = new(*terms.IfSeq)
	}
	for _, condition := range terms.IfKeys {
		key, err := relation.EncodeKey(condition.Key)
		if err != nil {
			return nil, err
		}
		w.ifKeys = append(w.ifKeys, keyCondition{key: key, want: condition.Seq})
	}
	switch table := relation.Kind == messages.Table; {
	case terms.Action > messages.DeleteRows || w.skip && terms.Action != messages.InsertRows:
		return nil, messages.ErrInvalid.Errorf("the write's action is unknown, or is not an insert and yet skips existing rows")
	case table:
		w.edit, w.skip = &edit{skip: w.skip}, false
	case terms.Action != messages.InsertRows:
		return nil, messages.ErrInvalid.Errorf("%s %q only takes new rows: it has none to replace or delete", relation.Kind, relation.Name)
	case w.skip && relation.Version().Identity == nil:
		return nil, relation.ErrNoIdentity("skip existing rows")
	}
	w.version = relation.Version().Input(terms.Action)
	switch producer := terms.Producer; {
	case producer == "" && (terms.Counter != 0 || terms.Preceded != 0):
		return nil, messages.ErrInvalid.Errorf("a counter needs a producer name")
	case producer != "" && terms.Counter == 0:
		return nil, messages.ErrInvalid.Errorf("a producer counts its writes from 1")
	case len(producer) > messages.MaxNameBytes:
		return nil, messages.ErrTooLarge.Errorf("the producer name has %d bytes, and the limit is %d", len(producer), messages.MaxNameBytes)
	case !utf8.ValidString(producer) || strings.HasPrefix(producer, reservedProducer):
		return nil, messages.ErrInvalid.Errorf("the producer name %q is not valid UTF-8, or starts with NUL", producer)
	}
	w.commit.Claim = op.Claim{
		Producer: terms.Producer, Counter: terms.Counter, Digest: uint64(terms.Action), Preceded: terms.Preceded,
	}
	return w, nil
}

// setRows gives the write all of its rows.
func (w *write) setRows(rows *messages.Batch) {
	w.digest(rows)
	if w.edit != nil {
		w.edit.rows = rows
		return
	}
	w.rows = rows
	if w.skip {
		w.ids = w.version.Identity.Sums(rows)
	}
}

// setFiles has the write's rows be those of its bulk.
func (w *write) setFiles(commitLimit int64) {
	w.rows, w.commit.Rows = nil, w.bulk.Rows(commitLimit)
	if w.edit == nil {
		w.commit.Skipped = w.bulk.Skipped()
	}
}

// count returns the number of rows that the write stores.
func (w *write) count() uint64 {
	if files := w.commit.Rows.Files; len(files) > 0 {
		return files[len(files)-1].Last()
	}
	return uint64(w.rows.Len())
}

func (w *write) digest(rows *messages.Batch) {
	if claim := &w.commit.Claim; claim.Producer != "" {
		claim.Digest = w.version.Digest(claim.Digest, rows)
	}
}

func (w *write) finish(reply messages.Reply) {
	if failed, ok := reply.(*messages.Failed); ok && w.ifExists && failed.Err.Code == messages.ErrDropped {
		reply = w.answer()
	}
	if !w.planning {
		w.discard(w.mayBeStored(reply))
	}
	w.call.finish(reply)
	if w.answered != nil {
		w.answered()
	}
}

// discard has the write's files removed, but for those that its commit may list.
func (w *write) discard(mayBeStored bool) {
	if w.edit != nil && w.edit.spool != nil {
		w.edit.spool.Discard()
	}
	if w.bulk != nil && !mayBeStored {
		w.bulk.Discard()
	}
}

func (w *write) mayBeStored(reply messages.Reply) bool {
	if failed, ok := reply.(*messages.Failed); ok {
		return failed.Err.Code == messages.ErrOutcomeUnknown
	}
	return w.op != nil
}

func (w *write) fail(err *messages.Error) { w.finish(&messages.Failed{ID: w.call.id, Err: err}) }

// reply returns the answer to a write that is settled.
func (w *write) reply() messages.Reply {
	id := w.call.id
	switch {
	case w.refusal != nil:
		return &messages.Failed{ID: id, Err: messages.ErrUnavailable.Wrap(w.refusal)}
	case w.answer != nil:
		return w.answer()
	case w.repeated != nil:
		receipt := *w.repeated
		receipt.Duplicate = true
		return &messages.Appended{ID: id, Receipt: receipt}
	case w.op == nil:
		return &messages.Appended{ID: id, Receipt: messages.Receipt{Skipped: w.commit.Skipped}}
	}
	return &messages.Appended{ID: id, Receipt: w.receipt()}
}

func (w *write) receipt() messages.Receipt {
	return w.result.Outcome.Receipt(w.result.Relation.Cursors())
}
