package commit

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/compact"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// Staging gathers the rows of a write that has no limit: an ingest, or a transform's output. If they are few, it
// ends as an ordinary commit. Otherwise a stream's rows go to segments as they come, and a table's to a spool.
type Staging struct {
	derived bool // it is a transform's
	large
	streams  *Streams
	relation *journal.Relation // as it was at the start
	blank    bool              // the relation is to be created with the write
	builder  *messages.Builder
	flushed  int // rows that have left the builder
}

func (s *Streams) newStaging(c *run.Call, relation *journal.Relation, terms messages.Terms) (*Staging, error) {
	w, err := s.newWrite(c, relation, terms)
	if err != nil {
		return nil, err
	}
	builder := messages.NewBuilder(w.version.Schema, messages.Limits{Row: s.env.Limits.Row, Commit: math.MaxInt32})
	if !w.replacesRows() && !rows.HasDefaults(w.version.Schema) {
		rows.IgnoreAbsent(builder)
	}
	return &Staging{large: large{env: s.env, write: w}, streams: s, relation: relation, builder: builder}, nil
}

// Add takes more rows, with no I/O, and reports whether it is time to flush.
func (g *Staging) Add(more messages.Rows) (full bool, err error) {
	if more == nil {
		return false, nil
	}
	if err := more.AppendTo(g.builder); err != nil {
		return false, afterRows(err, g.flushed)
	}
	return g.size() > g.env.BulkAbove(), nil
}

// size returns the most bytes that the rows in memory will have, with their defaults.
func (g *Staging) size() int64 {
	size := int64(g.builder.Size())
	if schema := g.builder.Schema(); rows.HasDefaults(schema) {
		size += int64(g.builder.Len()) * int64(rows.MostFilled(schema))
	}
	return size
}

// Flush moves the rows that it has from memory to files.
func (g *Staging) Flush() error {
	if err := g.checkSpace(); err != nil {
		return err
	}
	w, batch := g.write, g.builder.Batch()
	if int64(len(batch.Bytes())) > g.env.BulkAbove() { // so there is likely as much to come
		g.builder.Grow(batch.Len(), len(batch.Bytes()))
	}
	before := g.flushed
	if err := w.checkScope(batch, before); err != nil {
		return err
	}
	g.flushed += batch.Len()
	w.digest(batch)
	if w.edit != nil {
		if w.edit.spool == nil {
			w.edit.spool = g.relation.Extents().Files.NewSpool(batch.Schema(), g.env.Tuning.Sizes)
		}
		return w.edit.spool.Add(batch)
	}
	if g.files == nil {
		g.files = compact.NewBulk(g.relation.Extents(), g.env.Tuning.Sizes, w.skip != nil)
		w.skip, w.passed = nil, g.relation.Checks
	}
	return w.eachFilled(batch, before, func(filled *messages.Batch) error {
		if err := g.test(filled, before); err != nil {
			return err
		}
		before += filled.Len()
		return g.withStored(func(stored *journal.Relation) error { return g.files.Add(filled, stored.Extents()) })
	})
}

func (g *Staging) checkSpace() error {
	if g.derived {
		return g.env.Journal.CheckDerivedSpace()
	}
	return g.env.Journal.CheckSpace()
}

// test tests rows that follow some others against the checks that the stream had at the start.
func (g *Staging) test(batch *messages.Batch, before int) error {
	if g.broken != nil {
		return nil //nolint:nilerr // it is reported when the write is decided, unless that proves to be a repeat
	}
	all := checksOf(g.env, g.relation.Entry, nil)
	all.addBatch(batch, before)
	g.broken = all.test()
	if g.write.commit.Claim.Producer != "" && !g.blank {
		return nil
	}
	return g.broken
}

// withStored calls do with the relation as it is now.
func (g *Staging) withStored(do func(*journal.Relation) error) error {
	if g.blank {
		return do(g.relation)
	}
	state := g.env.Journal.Pin()
	defer state.Unpin()
	stored := state.Relation(g.relation.Generation())
	if stored == nil {
		return catalog.ErrDropped(g.relation.Name)
	}
	return do(stored)
}

// Finish does all that can be done before the relation's other writers are held up.
func (g *Staging) Finish() error {
	w := g.write
	// The definer decides a new relation's first commit unless that is in files, and it tests no check.
	hasUntested := false
	if g.blank {
		if err := checksOf(g.env, g.relation.Entry, nil).prepare(); err != nil {
			return err
		}
		hasUntested = len(g.relation.Checks) > 0 && g.builder.Len() > 0
	}
	if g.flushed == 0 && !hasUntested {
		return w.setRows(g.builder.Batch())
	}
	if err := g.Flush(); err != nil {
		return err
	}
	if g.isDecided() {
		return g.decide(g.relation, new(Submission))
	}
	if w.edit != nil {
		return nil
	}
	if err := g.files.Finish(); err != nil {
		return err
	}
	g.env.Reach("bulk commit")
	if w.commit.Claim.Producer == "" { // else it may be a repeat, which no migration should refuse
		if err := g.withStored(g.update); err != nil {
			return err
		}
	}
	g.listFiles()
	return nil
}

// refusal returns the conflict that a stream's rows have met so far, unless they may yet prove to be a repeat.
func (g *Staging) refusal() error {
	if g.files == nil || g.write.commit.Claim.Producer != "" && !g.blank {
		return nil
	}
	return g.files.Refusal()
}

// isDecided reports whether Finish decides the write. It does for a large one that creates its table, which has no
// other writer, so that the definer need not read the spool.
func (g *Staging) isDecided() bool { return g.blank && g.flushed > 0 && g.write.edit != nil }

// Discard removes the files of a write that has not been sent.
func (g *Staging) Discard() { g.discard(false) }

// send hands the finished write to a stream.
func (g *Staging) send(generation uint64) error {
	w := g.write
	if g.flushed == 0 {
		return g.streams.enqueueCommit(generation, w)
	}
	return g.streams.enqueueCommit(generation, newExclusive(w.call, w.name, new(g.large)))
}

// fail answers a write that no stream has.
func (g *Staging) fail(err error) {
	g.discard(errors.Is(err, messages.ErrOutcomeUnknown))
	g.write.call.Fail(err)
}

// Output is rows that a transform writes to its target. They are the next write of a producer that stands for
// the transform, so one that is sent again after a failure is stored once.
type Output struct {
	*Staging
	claim     op.Claim
	transform uint64
	done      func(error)
}

// NewOutput begins a transform's next write. A query's rows are upserted into a table that has a primary key.
// A function's come from [EncodeOutput].
func (s *Streams) NewOutput(own, target *journal.Relation) (*Output, error) {
	transform := own.Generation()
	producer := fmt.Sprint(reservedProducer, transform)
	claim := op.Claim{Producer: producer, Counter: target.Mark(producer).Counter() + 1}
	o := &Output{transform: transform, claim: claim}
	terms := messages.Terms{Action: outputAction(target)}
	sink := call.OnLast(func(reply messages.Reply) { o.done(call.Failure(context.Background(), reply)) })
	var err error
	o.Staging, err = s.newStaging(s.env.NewInternalCall(sink), target, terms)
	if err != nil {
		return nil, err
	}
	o.derived = true
	if target.Kind == messages.Table && own.Derived.SQL == "" {
		o.write.edit.packed, o.builder = true, messages.NewBuilder(packedSchema, unlimited)
	}
	return o, nil
}

// outputAction returns what a transform does with its rows, unless they say otherwise.
func outputAction(target *journal.Relation) messages.Action {
	if len(target.PrimaryKey) > 0 {
		return messages.UpsertRows
	}
	return messages.InsertRows
}

// ContinueTrace makes the commit a part of a trace, unless traceParent is empty.
func (o *Output) ContinueTrace(traceParent string) { o.write.call.ContinueTrace(traceParent) }

// Send commits the finished rows along with the transform's progress, and has done called with the outcome.
func (o *Output) Send(progress catalog.Progress, done func(error)) {
	w := o.write
	o.done = done
	w.commit.Claim = o.claim
	w.commit.Advance = &op.Advance{Generation: o.transform, Progress: progress}
	opened := false
	w.call.Open(func() error {
		opened = true
		if err := o.send(o.relation.Generation()); err != nil {
			o.fail(err)
		}
		return nil
	})
	if !opened {
		o.Discard()
	}
}
