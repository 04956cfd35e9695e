package trial

import (
	"fmt"
	"slices"
	"time"

	"github.com/leatdb/leat/messages"
)

// row is what every stream in a trial holds. Tag says which write it is from, and where in that.
type row struct {
	Key string
	N   int32
	Tag int64
	Pad *string
}

const tagsPerWrite = 1000

func (r row) same(other row) bool {
	samePad := (r.Pad == nil) == (other.Pad == nil) && (r.Pad == nil || *r.Pad == *other.Pad)
	return r.Key == other.Key && r.N == other.N && r.Tag == other.Tag && samePad
}

// fact is a row that some client has been told of.
type fact struct {
	row
	commit uint64 // the last sequence number of its commit
}

// commitFact is what some client has been told of a commit.
type commitFact struct {
	time   time.Time
	cursor messages.Cursor // empty until some client has been told it
}

// described is a relation as it was first described.
type described struct{ messages.Relation }

func (s *described) String() string { return fmt.Sprintf("%s/%d", s.Name, s.Generation) }

func (s *described) target() messages.Target {
	return messages.Target{Name: s.Name, Generation: s.Generation}
}

// generation is all that is known of one stream. It may have holes: a write whose
// outcome is unknown leaves one if the stream is dropped before anyone reads it.
type generation struct {
	described
	rows       map[uint64]fact
	commits    map[uint64]commitFact // by their last sequence number; 0 is the creation
	ends       []uint64              // the keys of commits, in the order learnt
	lastOf     map[string]uint64
	head       uint64 // the highest sequence number known to be durable
	headAtBoot uint64

	lifecycle
	dropSent, dropped bool
	producers         [2]producer
}

// identity returns the columns that identify a row, with the others zero.
func (g *generation) identity(r row) row {
	if len(g.Identity) == 1 {
		return row{Key: r.Key}
	}
	return row{Key: r.Key, N: r.N}
}

// model is all that the trial's clients have asked for and been told. It outlasts crashes.
type model struct {
	generations   []*generation
	writes        []*write // by the number in their tags
	keyed         []*keyed
	keyless       *keyless // nil until it has been created
	followers     []*follower
	stallWatchers []*stallWatcher
	merged        []*mergedFollower
	derived       []*derived
	transactions  []*transaction
	timers        []*timer
	tags          int64             // how many have been given out
	texts         map[string]*query // by the text that is sent in place of its SQL
	readings      []*reading
	creates       map[string]int  // by name, the requests that may have made a generation
	moments       map[int64]place // every known commit, by its time in microseconds
	latest        time.Time       // the time of the latest known commit
}

func newModel() model {
	return model{texts: map[string]*query{}, creates: map[string]int{}, moments: map[int64]place{}}
}

// place names a commit by its stream and its last sequence number.
type place struct {
	generation *generation
	last       uint64
}

// writeOf returns the write that a row's tag names, or nil if there is none.
func (m *model) writeOf(r row) *write {
	if i := r.Tag / tagsPerWrite; i >= 0 && i < int64(len(m.writes)) {
		return m.writes[i]
	}
	return nil
}

// learnRelation records a description, and returns the generation that it is of.
func (t *trial) learnRelation(r messages.Relation) *generation {
	i := slices.IndexFunc(t.generations, func(g *generation) bool { return g.Generation == r.Generation })
	if i < 0 {
		i = len(t.generations)
		t.generations = append(t.generations, &generation{
			described: described{r},
			rows:      map[uint64]fact{},
			commits:   map[uint64]commitFact{},
			lastOf:    map[string]uint64{},
		})
	}
	g := t.generations[i]
	if g.Name != r.Name || !g.Created.Equal(r.Created) || definition(r.Name).Fits(r.Definition) != nil {
		t.violate(durable, "%s is now described as %+v", g, r)
	}
	t.learnCommit(g, 0, r.Created, "")
	if at, ok := g.commits[r.Last]; ok {
		t.learnCommit(g, r.Last, at.time, r.Cursor)
	}
	g.head = max(g.head, r.Last)
	g.hasExtra = len(r.Columns) > len(columns)
	t.checkTrimmed(g, r)
	return g
}

// learnCommit records the time and perhaps the cursor of the commit that ends at last.
func (t *trial) learnCommit(g *generation, last uint64, at time.Time, cursor messages.Cursor) {
	known, ok := g.commits[last]
	switch {
	case !ok:
		g.ends = append(g.ends, last)
		known.time = at
	case !known.time.Equal(at):
		t.violate(g.brokenByChange(last), "the commit that ends at %d in %s had the time %v, and now has %v",
			last, g, known.time, at)
	case cursor != "" && known.cursor != "" && cursor != known.cursor:
		t.violate(ordered, "the commit that ends at %d in %s has two cursors", last, g)
	}
	if cursor != "" {
		known.cursor = cursor
	}
	g.commits[last] = known
	g.head = max(g.head, last)

	here := place{g, last}
	if other, taken := t.moments[at.UnixMicro()]; taken && other != here {
		t.violate(ordered, "the commits that end at %d in %s and at %d in %s have one time",
			last, g, other.last, other.generation)
	}
	t.moments[at.UnixMicro()] = here
	if at.After(t.latest) {
		t.latest = at
	}
}

// brokenByChange returns the guarantee that is broken if a sequence number changes its meaning.
func (g *generation) brokenByChange(seq uint64) guarantee {
	if seq <= g.headAtBoot {
		return durable
	}
	return ordered
}

// learnRow records a row at a sequence number, which must agree with all that is known of both.
func (t *trial) learnRow(g *generation, seq uint64, f fact) {
	t.Trace.Mix(seq<<32 ^ uint64(f.Tag))
	if known, ok := g.rows[seq]; ok {
		if !known.same(f.row) || known.commit != f.commit {
			t.violate(g.brokenByChange(seq), "number %d of %s was row %d in commit %d, and is now row %d in commit %d",
				seq, g, known.Tag, known.commit, f.Tag, f.commit)
		}
		return
	}
	w, i := t.writeOf(f.row), int(f.Tag%tagsPerWrite)
	switch {
	case w == nil || i >= len(w.rows) || !w.rows[i].same(f.row):
		t.violate(honest, "number %d of %s is %+v, which nobody wrote", seq, g, f.row)
		return
	case w.generation == nil && w.name == g.Name:
		w.generation = g
	case w.generation != g:
		t.violate(terminal, "row %d is read as number %d of %s, but was written to %s", f.Tag, seq, g, w.generation)
	}
	g.rows[seq] = f
	g.lastOf[f.Key] = max(g.lastOf[f.Key], seq)
}
