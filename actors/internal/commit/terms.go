package commit

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/identity"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/messages"
)

// reservedProducer starts the name of each producer that stands for a transform.
const reservedProducer = "\x00"

// conditions are the sequence numbers that a write expects.
type conditions struct {
	head *uint64
	keys []keyCondition
}

type keyCondition struct {
	key    string // encoded
	want   uint64
	stored uint64 // its last sequence number, as of some moment since the write arrived
}

// skipping is what it takes to leave out the rows whose identity or unique value a stream has already.
type skipping struct {
	ids    []identity.ID        // of the write's rows, if the stream has an identity
	exempt []bool               // if set, the rows that are stored whatever their identity
	stored map[identity.ID]bool // those that storage had when it was asked
}

// covers reports whether a row is left out if it exists.
func (s *skipping) covers(row int) bool { return s != nil && (s.exempt == nil || !s.exempt[row]) }

// identify gives a write that skips existing rows their identities.
func (w *write) identify() {
	if w.skip != nil && w.version.Identity != nil {
		w.skip.ids = w.version.Identity.Sums(w.rows)
	}
}

// newWrite checks a write's terms, and copies what it needs of them.
func (s *Streams) newWrite(c *run.Call, relation *journal.Relation, terms messages.Terms) (*write, error) {
	w := &write{request: request{call: c, name: relation.Name}, streams: s, owner: terms.Owner}
	if c != nil && c.Origin.Scope != nil {
		if err := c.Origin.Scope.CheckWrite(relation, terms.Action); err != nil {
			return nil, err
		}
		w.scopedIn = relation
	}
	if terms.IfSeq != nil {
		w.conditions.head = new(*terms.IfSeq)
	}
	for _, condition := range terms.IfKeys {
		key, err := relation.EncodeKey(condition.Key)
		if err != nil {
			return nil, err
		}
		w.conditions.keys = append(w.conditions.keys, keyCondition{key: key, want: condition.Seq})
	}
	switch {
	case terms.Action > messages.DeleteRows || terms.SkipExisting && terms.Action != messages.InsertRows:
		return nil, messages.ErrInvalid.Errorf(
			"the write's action is unknown, or is not an insert and yet skips existing rows")
	case terms.SkipExisting && relation.Version().Keyless && !relation.HasUnique():
		return nil, relation.ErrKeyless("skip existing rows")
	case relation.Kind == messages.Table:
		w.edit = &edit{action: terms.Action, skipExisting: terms.SkipExisting, rowLimit: s.env.Limits.Row}
	case terms.Action != messages.InsertRows:
		return nil, messages.ErrInvalid.Errorf(
			"%s %q only takes new rows: it has none to replace or delete", relation.Kind, relation.Name)
	case terms.SkipExisting && relation.Version().Identity == nil && !relation.HasUnique():
		return nil, relation.ErrNoIdentity("skip existing rows")
	case terms.SkipExisting:
		w.skip = new(skipping)
	}
	w.version = relation.Version().Input(terms.Action)
	w.commit.Claim = op.Claim{
		Producer: terms.Producer, Counter: terms.Counter, Digest: uint64(terms.Action), Preceded: terms.Preceded,
	}
	return w, checkProducer(terms)
}

func checkProducer(terms messages.Terms) error {
	switch producer := terms.Producer; {
	case producer == "" && (terms.Counter != 0 || terms.Preceded != 0):
		return messages.ErrInvalid.Errorf("a counter needs a producer name")
	case producer != "" && terms.Counter == 0:
		return messages.ErrInvalid.Errorf("a producer counts its writes from 1")
	case len(producer) > messages.MaxNameBytes:
		return messages.ErrTooLarge.Errorf(
			"the producer name has %d bytes, and the limit is %d", len(producer), messages.MaxNameBytes)
	case !utf8.ValidString(producer) || strings.HasPrefix(producer, reservedProducer):
		return messages.ErrInvalid.Errorf("the producer name %q is not valid UTF-8, or starts with NUL", producer)
	}
	return nil
}

// check reports whether a write is a repeat, or why it is refused.
func (q *sequencer) check(w *write, stored *journal.Relation) (repeat bool, err error) {
	if repeat, err = q.checkClaim(w, stored); repeat || err != nil {
		return repeat, err
	}
	return false, q.checkTerms(w, stored)
}

// checkTerms returns why a write that is no repeat is refused.
func (q *sequencer) checkTerms(w *write, stored *journal.Relation) error {
	return cmp.Or(
		w.noRoom, stored.ErrRetired(), w.checkOwner(stored), w.checkShapes(stored), q.checkConditions(w, stored),
	)
}

// checkOwner refuses rows that are not from the relation's owner. A mere condition may come from anyone.
func (w *write) checkOwner(stored *journal.Relation) error {
	if stored.Owner == "" {
		return nil
	}
	if w.owner != stored.Owner && w.hasRows() {
		return stored.ErrOwned(w.owner)
	}
	for i := 0; w.part != nil && i < len(w.part.later); i++ {
		if err := w.part.later[i].checkOwner(stored); err != nil {
			return err
		}
	}
	return nil
}

// checkClaim reports whether a write repeats one that its producer made before.
func (q *sequencer) checkClaim(w *write, stored *journal.Relation) (repeat bool, err error) {
	claim := w.commit.Claim
	if claim.Producer == "" {
		return false, nil
	}
	mark, pending := stored.Mark(claim.Producer), q.claims[claim.Producer]
	last := mark.Counter()
	if len(pending) > 0 {
		last = pending[len(pending)-1].commit.Claim.Counter
	}
	if claim.Counter == last+1 {
		return false, nil
	}
	if claim.Counter > last {
		refusal := messages.ErrOutOfOrder.Errorf(
			"producer %q sent counter %d to %q, but its last is %d", claim.Producer, claim.Counter, w.name, last)
		refusal.Actual = last
		return false, refusal
	}
	var first op.Claim
	if behind := last - claim.Counter; behind < uint64(len(pending)) {
		q.reach("repeat of a pending write")
		w.verdict.original = pending[uint64(len(pending))-1-behind]
		first = w.verdict.original.commit.Claim
	} else if marked, ok := mark.Find(claim.Counter); ok {
		first = op.Claim{Digest: marked.Digest, Cleared: marked.Cleared, Preceded: marked.Preceded}
		w.verdict.repeated = new(marked.Receipt(stored.Cursors()))
	} else {
		q.reach("repeat of an old write")
		return true, conflict(q.head, "producer %q used counter %d in %q too long ago for the rows to be compared, "+
			"and is now at %d: nothing was written", claim.Producer, claim.Counter, w.name, last)
	}
	var problem string
	switch {
	case first.Digest == journal.ErasedDigest:
		return true, nil
	case first.Digest != claim.Digest, first.Cleared != claim.Cleared && first.Cleared != 0:
		problem = "for other rows"
	case first.Preceded != claim.Preceded && first.Preceded != 0 && claim.Preceded != 0:
		problem = "after other rows"
	default:
		return true, nil
	}
	w.verdict.original = nil
	return true, conflict(q.head,
		"producer %q has used counter %d in %q %s", claim.Producer, claim.Counter, w.name, problem)
}

func conflict(actual uint64, format string, args ...any) error {
	refusal := messages.ErrConflict.Errorf(format, args...)
	refusal.Actual = actual
	return refusal
}

func (q *sequencer) checkConditions(w *write, stored *journal.Relation) error {
	if want := w.conditions.head; want != nil && *want != q.head {
		return conflict(q.head, "the last sequence number of %q is %d, not %d", w.name, q.head, *want)
	}
	for _, condition := range w.conditions.keys {
		if actual := max(q.keys.last[condition.key], condition.stored); actual != condition.want {
			return conflict(actual, "the last sequence number of key %s in %q is %d, not %d",
				stored.Version().Key.Format([]byte(condition.key)), w.name, actual, condition.want)
		}
	}
	return nil
}
