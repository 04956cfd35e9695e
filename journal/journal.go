package journal

import (
	"sync/atomic"

	"github.com/tidwall/btree"

	"github.com/leatdb/leat/journal/disk"
	"github.com/leatdb/leat/messages"
)

// keptBuffer bounds the encoding buffer that is kept between transactions.
const keptBuffer = 8 << 20

// Journal is an open store. One goroutine at a time calls Apply, Sweeping, SweepAll and Close.
// The other methods are for any.
type Journal struct {
	disk    disk.Disk
	shelf   *shelf
	view    atomic.Pointer[View]
	failure atomic.Pointer[messages.Error]
	sweeper sweeper
	buffer  []byte
	strays  Strays
}

func emptyView(opening uint64, files *shelf) *View {
	return &View{
		shelf:     files,
		era:       &era{number: 1},
		head:      head{format: FormatVersion},
		opening:   opening,
		names:     btree.NewMap[string, uint64](8),
		books:     btree.NewMap[uint64, *ticketBook](8),
		relations: btree.NewMap[uint64, *Relation](8),
	}
}

// Format returns the transaction that makes an empty disk a store. epoch is random.
func Format(now Moment, epoch uint64) func(disk.Tx) error {
	return func(tx disk.Tx) error {
		t := newTransaction(emptyView(epoch, nil), now, 0, nil)
		if _, err := t.create(catalogDefinition); err != nil {
			return err
		}
		t.stamp()
		return commit(tx, &t.view.head, t.edits)
	}
}

// Open reads and checks the store on d, and writes no record. epoch is random, and
// names what this opening will write. If Open succeeds, the journal owns d.
func Open(d disk.Disk, epoch uint64) (*Journal, error) {
	l, err := load(d, epoch)
	if err != nil {
		return nil, err
	}
	if len(l.damage) > 0 {
		return nil, messages.ErrCorrupt.Errorf("%s; %s", l.damage[0], disk.Advice)
	}
	j := &Journal{disk: d, shelf: l.view.shelf, sweeper: sweeper{due: l.dead}}
	if j.strays, err = j.shelf.sortStrays(l.view, l.garbage); err != nil {
		return nil, messages.ErrUnavailable.Errorf("cannot sort out the store's files: %w", err)
	}
	j.view.Store(l.view)
	return j, nil
}

// View returns the store as of its last durable commit.
func (j *Journal) View() *View { return j.view.Load() }

// Apply stores a write batch in one synced transaction, then publishes the view
// that includes it. If storage fails, the error is outcome_unknown and the journal
// stops: every later batch is unavailable, and the last view can still be read.
func (j *Journal) Apply(batch WriteBatch) (Applied, error) {
	if err := j.Stopped(); err != nil {
		return Applied{}, err
	}
	t := newTransaction(j.View(), batch.Now, len(batch.Ops), j.buffer)
	applied, err := t.apply(batch.Ops)
	if err != nil {
		j.Stop(err)
		return Applied{}, j.Stopped()
	}
	if t.newEra {
		t.edits = append(t.edits, j.shelf.garbage(t))
	}
	swept := j.sweeper.next(len(t.edits))
	t.edits = append(t.edits, swept...)
	if err := j.disk.Update(func(tx disk.Tx) error { return commit(tx, &t.view.head, t.edits) }); err != nil {
		j.Stop(err)
		return Applied{}, messages.ErrOutcomeUnknown.Errorf(
			"storage failed during the commit, which may or may not be there once the store is reopened: %w", err)
	}
	view := t.view // a copy, so that the view does not keep the transaction alive
	if before := j.view.Swap(&view); before.era != view.era {
		j.shelf.turn(before.era, t.unlisted)
	}
	j.shelf.leave(t.unused)

	j.sweeper.after(t, len(swept))
	if cap(t.buffer) <= keptBuffer {
		j.buffer = t.buffer
	}
	return applied, nil
}

// Stop makes the journal refuse every later batch.
func (j *Journal) Stop(cause error) {
	j.failure.CompareAndSwap(nil, messages.ErrUnavailable.Errorf(
		"the store stopped writing after a failure (%v): remove the cause, then reopen it", cause))
}

// Stopped returns why the journal refuses batches, or nil.
func (j *Journal) Stopped() error {
	if err := j.failure.Load(); err != nil {
		return err
	}
	return nil
}

// Close releases the disk and the memory. Every view taken since is empty.
func (j *Journal) Close() error {
	j.view.Store(emptyView(0, j.shelf))
	j.sweeper, j.buffer = sweeper{}, nil
	_ = j.Collect(nil)
	if err := j.disk.Close(); err != nil {
		return messages.ErrUnavailable.Errorf("closing the store: %w", err)
	}
	return nil
}
