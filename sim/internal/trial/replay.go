package trial

import (
	"slices"
	"time"
)

// checkAllHistories makes the checks that need all that the trial has learnt.
func (t *trial) checkAllHistories() {
	for _, w := range t.writes {
		if w.receipt != nil && w.generation != nil {
			t.learnReceipt(w)
		}
	}
	for _, r := range t.readings {
		t.checkOwed(r, 0)
	}
	for _, k := range t.keyed {
		t.checkHistory(k)
	}
	t.checkTransactions()
	t.checkMerged()
	streams := map[*generation]*stream{}
	for _, g := range t.generations {
		streams[g] = t.replay(g)
	}
	for _, w := range t.writes {
		if w.stored && !w.invalid && !t.mayBeStored(w, streams[w.generation]) {
			t.violate(durable, "%s was acknowledged, and is not stored", w)
		}
	}
}

// stream is the specification of a stream: commits applied one at a time.
type stream struct {
	head       uint64
	complete   bool // head is the last number that anybody saw
	time       time.Time
	lastOf     map[string]uint64
	identities map[row]uint64 // the last number of each
	applied    map[*write]bool
	lastSent   map[*client]int
	counters   map[string]uint64
}

// replay applies a generation's commits as far as they are known, and checks each.
func (t *trial) replay(g *generation) *stream {
	s := &stream{
		time: g.Created, lastOf: map[string]uint64{}, identities: map[row]uint64{},
		applied: map[*write]bool{}, lastSent: map[*client]int{}, counters: map[string]uint64{},
	}
	for t.Failure() == nil {
		rows := t.commitAt(g, s.head+1)
		if len(rows) == 0 {
			break
		}
		t.apply(g, s, t.writeOf(rows[0]), rows)
	}
	s.complete = s.head == g.head
	if g.dropped || g.retention != 0 { // rows may have gone before anybody read them
		return s
	}
	for seq := max(s.head, g.trimmed) + 1; seq <= g.head; seq++ {
		if _, ok := g.rows[seq]; !ok {
			t.violate(ordered, "%s has no number %d, though it goes up to %d", g, seq, g.head)
		}
	}
	return s
}

// commitAt returns the rows of the commit that starts at a number, or nil unless all of them are known.
func (t *trial) commitAt(g *generation, first uint64) (rows []row) {
	last := g.rows[first].commit // 0 if that row is not known
	for seq := first; seq <= last; seq++ {
		f, known := g.rows[seq]
		if !known {
			return nil
		}
		if f.commit != last {
			t.violate(atomic, "numbers %d and %d of %s disagree on where their commit ends", first, seq, g)
		}
		rows = append(rows, f.row)
	}
	return rows
}

// apply checks that a write may come next in a stream, as these rows, and then adds it.
func (t *trial) apply(g *generation, s *stream, w *write, rows []row) {
	want := s.rowsToStore(g, w, rows)
	first, last := s.head+1, s.head+uint64(len(rows))
	at := g.commits[last].time
	switch {
	case s.applied[w]:
		t.violate(terms, "%s is stored twice, again at %d", w, first)
	case w.unrefused == 0 || w.invalid:
		t.violate(honest, "%s was refused, or should have been, and is stored at %d", w, first)
	case !slices.EqualFunc(rows, want, row.same):
		t.violate(atomic, "%s is stored at %d as %d rows, which are not the %d that it should be",
			w, first, len(rows), len(want))
	case w.receipt != nil && (w.receipt.First != first || w.receipt.Last != last):
		t.violate(ordered, "%s is stored at %d to %d, and has the receipt %+v", w, first, last, *w.receipt)
	case !at.After(s.time) || !at.After(w.after):
		t.violate(ordered, "%s has the time %v, which is not after every earlier commit's", w, at)
	case !s.allows(w):
		t.violate(terms, "%s is stored at %d, where its terms do not hold", w, first)
	}
	if w.terms.Producer != "" {
		s.counters[w.terms.Producer] = w.terms.Counter
	} else if !w.ingest {
		if w.sent < s.lastSent[w.sender] {
			t.violate(ordered, "%s is stored after one that its sender sent later", w)
		}
		s.lastSent[w.sender] = w.sent
	}
	for i, r := range rows {
		seq := first + uint64(i)
		s.lastOf[r.Key] = seq
		s.identities[g.identity(r)] = seq
	}
	s.head, s.time = last, at
	s.applied[w] = true
}

// rowsToStore returns the rows of a write that should not be skipped. If the earlier row with the same identity
// may have been trimmed by then, a row could go either way, and what the store did with it is accepted.
func (s *stream) rowsToStore(g *generation, w *write, stored []row) (want []row) {
	inWrite := map[row]bool{}
	for _, r := range w.rows {
		id := g.identity(r)
		earlier := s.identities[id]
		wasStored := len(want) < len(stored) && stored[len(want)].Tag == r.Tag
		isNew := earlier == 0 || earlier <= g.trimBound() && wasStored
		if !w.terms.SkipExisting || !inWrite[id] && isNew {
			want = append(want, r)
			inWrite[id] = true
		}
	}
	return want
}

// allows reports whether a write's conditions hold, and its producer's counter is new.
func (s *stream) allows(w *write) bool {
	for _, condition := range w.terms.IfKeys {
		last := s.lastOf[condition.Key[0].(string)]
		if last != condition.Seq && (condition.Seq != 0 || !w.generation.mayForget(last)) {
			return false
		}
	}
	if w.terms.IfSeq != nil && *w.terms.IfSeq != s.head {
		return false
	}
	return w.terms.Producer == "" || w.terms.Counter > s.counters[w.terms.Producer]
}

// mayBeStored reports whether the replay leaves it possible that an acknowledged write was stored.
// s is nil if the write was by name, and its rows were never seen.
func (t *trial) mayBeStored(w *write, s *stream) bool {
	if s == nil {
		mayHaveGone := t.ever(w.name, func(g *generation) bool { return g.dropSent || g.trimBound() > 0 })
		return mayHaveGone || w.receipt.Last == 0
	}
	if s.applied[w] || !s.complete {
		return true
	}
	if w.receipt != nil && w.receipt.Last != 0 {
		return false
	}
	if w.generation.dropped {
		return true // nobody need have seen the commit, or the rows that it was skipped for
	}
	isNew := func(r row) bool { return s.identities[w.generation.identity(r)] == 0 }
	return w.terms.SkipExisting && !slices.ContainsFunc(w.rows, isNew)
}
