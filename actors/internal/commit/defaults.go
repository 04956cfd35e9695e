package commit

import (
	"crypto/sha256"
	"encoding/binary"
	"sync"
	"time"

	"github.com/leatdb/leat/journal/catalog"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// This file gives absent columns their defaults. That comes after a producer's digest, which must not cover generated
// values, and before anything reads a key. The columns still count as absent, so that an upsert keeps what a row has
// and a migration that overtakes the write can give them other defaults.

// commitTime is what now() means throughout one commit or transaction: the time at which it is first needed.
type commitTime struct {
	once sync.Once
	at   time.Time
}

// fill returns rows with their defaults.
func (s *Streams) fill(given *messages.Batch, now *commitTime, limits messages.Limits) (*messages.Batch, error) {
	now.once.Do(func() { now.at = s.committer.now() })
	seed := binary.LittleEndian.AppendUint64(s.env.Secret[:], s.committer.storage.Epoch)
	seed = binary.LittleEndian.AppendUint64(seed, s.fills.Add(1))
	filler := rows.Filler{Now: now.at, Seed: sha256.Sum256(seed)}
	filler.Limits = rows.Limits{Row: limits.Row, Commit: limits.Commit}
	return filler.Fill(given)
}

// now returns the time. No later commit has an earlier moment, even if the clock goes back.
func (c *Committer) now() time.Time {
	now := timeline.MomentOf(c.env.Clock.Now())
	for {
		latest := c.latestTime.Load()
		if int64(now) <= latest || c.latestTime.CompareAndSwap(latest, int64(now)) {
			return now.Time()
		}
	}
}

// Defaults returns [plan.Statement.Defaults] for a statement that is a commit of its own.
func (s *Streams) Defaults() func(*messages.Batch) (*messages.Batch, error) {
	now := new(commitTime)
	return func(given *messages.Batch) (*messages.Batch, error) { return s.fillRevised(given, now) }
}

// Defaults is [plan.Statement.Defaults] for a statement of the transaction.
func (o *Open) Defaults(given *messages.Batch) (*messages.Batch, error) {
	return o.streams.fillRevised(given, o.now)
}

func (s *Streams) fillRevised(given *messages.Batch, now *commitTime) (*messages.Batch, error) {
	if !awaitsDefaults(given) {
		return given, nil
	}
	return s.fill(given, now, unlimited)
}

func awaitsDefaults(given *messages.Batch) bool {
	return len(rows.AbsentBitmap(given)) > 0 && rows.HasDefaults(given.Schema())
}

// fill gives some of the write's rows their defaults, with which they may have up to some bytes.
func (w *write) fill(given *messages.Batch, bytes int64) (*messages.Batch, error) {
	if w.now == nil {
		w.now = new(commitTime)
	}
	return w.streams.fill(given, w.now, messages.Limits{Row: w.streams.env.Limits.Row, Commit: bytes})
}

// eachFilled calls visit with some of the write's rows and their defaults, in parts that do not grow by much.
// In an error, rows are counted as if they followed some others.
func (w *write) eachFilled(given *messages.Batch, before int, visit func(*messages.Batch) error) error {
	if !awaitsDefaults(given) {
		return visit(given)
	}
	const growth = 4 << 20
	step := 1 + growth/(1+rows.MostFilled(given.Schema()))
	for from := 0; from < given.Len(); from += step {
		filled, err := w.fill(given.Slice(from, min(from+step, given.Len())), unlimited.Commit)
		if err != nil {
			return afterRows(err, before+from)
		}
		if err := visit(filled); err != nil {
			return err
		}
	}
	return nil
}

// afterRows returns the refusal of a row, numbered as if its batch followed some other rows.
func afterRows(err error, before int) error {
	refusal := *messages.ErrInvalid.Wrap(err)
	if refusal.Row > 0 {
		refusal.Row += before
	}
	return &refusal
}

// conform gives rows that have their defaults the columns and the defaults of a later version. The columns that were
// added are absent, so that an upsert keeps any values that other writers have given them since.
func (w *write) conform(given *messages.Batch, from, to *catalog.Version) (*messages.Batch, error) {
	if from == to { // no migration has overtaken the write
		return given, nil
	}
	conformed, err := read.Conform(given, from, to)
	if err != nil {
		return nil, err
	}
	sources := make([]int, len(to.IDs))
	for i, id := range to.IDs {
		sources[i] = from.Position(id)
	}
	conformed = rows.CarryAbsent(conformed, given, sources)
	if !rows.HasDefaults(from.Schema) && !rows.HasDefaults(to.Schema) {
		return conformed, nil
	}
	return w.fill(conformed, unlimited.Commit)
}

// overtakenBy gives the rows of a write to a stream a later version.
func (w *write) overtakenBy(version *catalog.Version) error {
	conformed, err := w.conform(w.rows, w.version, version)
	if err != nil {
		return err
	}
	w.version, w.rows = version, conformed
	w.identify() // an identity may have another default now
	return nil
}
