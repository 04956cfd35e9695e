package commit

import (
	"cmp"
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// writeOverhead is what a write counts for in the queue beside its rows.
const writeOverhead = 512

// Streams leads to the stream of each relation. Its methods are safe for any goroutine. They do what checking and
// encoding they can on it, and return an error only if they have not passed the call on.
type Streams struct {
	env       *run.Env
	committer *Committer
	room      Room
	// queue is the bytes of writes that are accepted and not yet answered. Mailboxes have no bound of their own.
	queue             *semaphore.Weighted
	streams, fetchers *run.Registry
	definer           *run.Ref

	staged        atomic.Int64 // the bytes that open transactions have written
	unnamedTimers atomic.Uint64
	fills         atomic.Uint64 // how many times rows have been given their defaults
}

// NewStreams starts the definer. A stream starts when its relation is first written.
func NewStreams(env *run.Env, committer *Committer, room Room) *Streams {
	s := &Streams{env: env, committer: committer, room: room, queue: semaphore.NewWeighted(env.Limits.Queue)}
	s.streams, s.fetchers = run.NewRegistry(env, s.spawnStream), run.NewRegistry(env, s.spawnFetcher)
	s.definer = s.spawnDefiner()
	return s
}

// StagedBytes returns how much open transactions have written.
func (s *Streams) StagedBytes() int64 { return s.staged.Load() }

// Dropped ends the actors of a generation that is gone.
func (s *Streams) Dropped(generation uint64) {
	s.streams.Remove(generation)
	s.fetchers.Remove(generation)
}

// Stop ends all the actors.
func (s *Streams) Stop() {
	s.streams.RemoveAll()
	s.fetchers.RemoveAll()
	s.definer.Stop()
}

// Append checks and encodes a write, and hands it to its stream. It waits only for room in the queue.
func (s *Streams) Append(ctx context.Context, c *run.Call, r *messages.Append) error {
	if !r.At.IsZero() {
		return s.appendLater(ctx, c, r)
	}
	w, relation, err := s.encode(c, s.env.Journal.State(), r, nil)
	if err != nil {
		return err
	}
	share := min(int64(len(w.given().Bytes()))+writeOverhead, s.env.Limits.Queue)
	if err := c.Admit(ctx, s.queue, share); err != nil {
		return err
	}
	return s.enqueueCommit(relation.Generation(), w)
}

// encode checks an append against a state, and returns its write and its relation. now is its transaction's.
func (s *Streams) encode(
	c *run.Call, state *journal.State, r *messages.Append, now *commitTime,
) (*write, *journal.Relation, error) {
	if err := s.env.Journal.Stopped(); err != nil {
		return nil, nil, err
	}
	relation, err := state.Lookup(r.Relation)
	if err != nil {
		return nil, nil, err
	}
	if err := cmp.Or(relation.Takes(r.Action), checkSchedule(relation, &r.Terms)); err != nil {
		return nil, nil, err
	}
	w, err := s.newWrite(c, relation, r.Terms)
	if err != nil {
		return nil, nil, err
	}
	if r.Rows == nil {
		return nil, nil, messages.ErrInvalid.Errorf("the append has no Rows")
	}
	w.now = now
	builder := messages.NewBuilder(w.version.Schema, s.env.Limits)
	if err := r.Rows.AppendTo(builder); err != nil {
		return nil, nil, messages.ErrInvalid.Wrap(err)
	}
	return w, relation, w.setRows(builder.Batch())
}

// Writable returns a relation that takes writes.
func (s *Streams) Writable(target messages.Target) (*journal.Relation, error) {
	return s.taking(target, messages.InsertRows)
}

func (s *Streams) taking(target messages.Target, action messages.Action) (*journal.Relation, error) {
	relation, err := s.Alterable(target)
	if err != nil {
		return nil, err
	}
	return relation, relation.Takes(action)
}

// Alterable returns a relation that can be altered or dropped.
func (s *Streams) Alterable(target messages.Target) (*journal.Relation, error) {
	if err := s.env.Journal.Stopped(); err != nil {
		return nil, err
	}
	relation, err := s.env.Journal.State().Lookup(target)
	if err != nil {
		return nil, err
	}
	return relation, relation.Alterable()
}

// enqueueCommit is enqueue for what the metrics count as a commit.
func (s *Streams) enqueueCommit(generation uint64, it item) error {
	if s.env.Timed {
		it.header().accepted = s.env.Clock.Now()
	}
	return s.enqueue(generation, it)
}

func (s *Streams) enqueue(generation uint64, it item) error {
	r := it.header()
	r.ticket, r.trace = r.call.Origin.Ticket, r.call.Origin.TraceParent
	if !s.streams.Send(generation, it) {
		return catalog.ErrDropped(r.name)
	}
	return nil
}

// request is what every change has on its way to the committer.
type request struct {
	Submission
	call *run.Call
	name string // of its relation
}

func (r *request) header() *request { return r }

// write is a commit on its way through a stream.
type write struct {
	request

	// The sender sets these.
	scopedIn   *journal.Relation // its relation, if its call has a scope
	streams    *Streams
	now        *commitTime     // shared by the writes of a transaction
	asked      *messages.Batch // its rows before they had their defaults
	passed     []catalog.Check // those that its rows are known to pass
	conditions conditions
	owner      messages.Owner   // that it claims to be from
	version    *catalog.Version // that its rows are encoded for
	edit       *edit            // for a table, what it asks for; the sequencer works rows out from that
	skip       *skipping        // for a stream, if it leaves out the rows that are there already

	part     *part // if it is a part of a transaction
	readOnly bool  // it is a part that only has what its transaction read

	rows   *messages.Batch // what it stores; nil if that is in files
	commit op.Append

	noRoom error // why it cannot be stored now; a repeat is answered all the same

	checks *checks // that its rows are yet to pass

	// The sequencer sets these.
	lookup  lookup
	unique  uniqueness
	verdict verdict
}

// verdict is why a write stores nothing, if it is refused or is a repeat.
type verdict struct {
	refusal  error
	original *write            // the write that it repeats, if that was not durable yet
	repeated *messages.Receipt // the answer to the write that it repeats
}

// setRows gives the write all of its rows.
func (w *write) setRows(rows *messages.Batch) (err error) {
	if err := w.checkScope(rows, 0); err != nil {
		return err
	}
	w.asked = rows
	w.digest(rows)
	if awaitsDefaults(rows) {
		if rows, err = w.fill(rows, w.streams.env.Limits.Commit); err != nil {
			return err
		}
	}
	if w.edit != nil {
		w.edit.rows = rows
		return nil
	}
	w.rows = rows
	w.identify()
	return nil
}

// checkScope refuses rows, which follow some others, whose keys its token does not have.
func (w *write) checkScope(rows *messages.Batch, before int) error {
	if w.scopedIn == nil {
		return nil
	}
	return w.call.Origin.Scope.CheckRows(w.scopedIn, before, rows)
}

// given returns the rows that setRows gave it.
func (w *write) given() *messages.Batch {
	if w.edit != nil {
		return w.edit.rows
	}
	return w.rows
}

// hasRows reports whether the write would change its relation, and does not only carry conditions.
func (w *write) hasRows() bool {
	if e := w.edit; e != nil {
		return e.rows.Len() > 0 || e.changes.Len() > 0 || e.spool != nil || e.revision != nil
	}
	return w.rows == nil || w.rows.Len() > 0
}

// digest adds rows to the checksum by which a producer's repeat is told from another write.
func (w *write) digest(rows *messages.Batch) {
	if claim := &w.commit.Claim; claim.Producer != "" {
		claim.Digest = w.version.Digest(claim.Digest, rows)
		if w.replacesRows() {
			claim.Cleared = w.version.DigestNulls(claim.Cleared, rows)
		}
	}
}

// count returns the number of rows that the write stores.
func (w *write) count() uint64 {
	if files := w.commit.Rows.Files; len(files) > 0 {
		return files[len(files)-1].Last()
	}
	return uint64(w.rows.Len())
}

// mayBeStored is false for a part, as a transaction that the committer has is answered by that.
func (w *write) mayBeStored() bool {
	return w.part == nil && !w.lookup.verifying && (w.Op != nil || w.verdict.original != nil)
}

func (w *write) fail(err error) {
	if w.part != nil {
		w.part.of.Fail(err)
	} else {
		w.call.Fail(err)
	}
}

// answer replies to a write that is settled.
func (w *write) answer() {
	if w.part != nil {
		return
	}
	var receipt messages.Receipt
	switch {
	case w.verdict.refusal != nil:
		w.fail(w.verdict.refusal)
		return
	case w.verdict.repeated != nil:
		receipt = *w.verdict.repeated
		receipt.Duplicate = true
	case w.Op == nil:
		receipt.Skipped = w.commit.Skipped
	default:
		receipt = receiptOf(w.Result)
	}
	w.call.Finish(&messages.Appended{ID: w.call.ID, Receipt: receipt})
}

func receiptOf(result journal.Result) messages.Receipt {
	return result.Receipt(result.Relation.Cursors())
}
