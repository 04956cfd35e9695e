//go:build unix

package crash_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/leatdb/leat"
	"github.com/leatdb/leat/sim/internal/rig"
)

// auditor is what the parent knows of one store, from its children's reports and its own audits.
type auditor struct {
	*testing.T
	setup       childSetup
	exists      bool
	generations map[uint64]*knownGeneration
	figures     *killFigures
	derived     derivedKnowledge
}

type knownGeneration struct {
	name              string
	dropping, dropped bool                  // a drop was asked for; it is known to have happened
	commits           map[uint64]commitFact // by last sequence number
	delivered         uint64                // the last number that its subscriber got
	begun, ended      map[operation]uint64  // the number of the last of each
	running           map[operation]bool
}

func newAuditor(t *testing.T, dir string, figures *killFigures) *auditor {
	setup := childSetup{Dir: dir, Counters: map[string]uint64{}, Cursors: map[string]leat.Cursor{}}
	return &auditor{
		T: t, setup: setup, figures: figures,
		generations: map[uint64]*knownGeneration{},
		derived:     derivedKnowledge{positions: map[string]uint64{}},
	}
}

func (w *auditor) generation(number uint64, name string) *knownGeneration {
	if w.generations[number] == nil {
		w.generations[number] = &knownGeneration{
			name:    name,
			commits: map[uint64]commitFact{},
			begun:   map[operation]uint64{opTrim: 1},
			ended:   map[operation]uint64{opTrim: 1},
			running: map[operation]bool{},
		}
	}
	g := w.generations[number]
	if g.dropped || g.name != name {
		w.Errorf("generation %d is %q, but was %q (dropped: %t)", number, name, g.name, g.dropped)
	}
	return g
}

// learn records a commit, which must equal any earlier report of it. It reports whether this is the first.
func (w *auditor) learn(g *knownGeneration, fact commitFact) (unheard bool) {
	before, known := g.commits[fact.Last]
	if known {
		rig.Same(w, "a commit to "+g.name+" changed", fact, before)
	}
	g.commits[fact.Last] = fact
	return !known
}

func (w *auditor) hear(r report) {
	w.figures.reports[r.Kind]++
	if r.Stream == "" {
		w.exists = w.exists || r.Kind == reportOpened
		return
	}
	g := w.generation(r.Generation, r.Stream)
	switch r.Kind {
	case reportBegun:
		g.begun[r.Op], g.running[r.Op] = r.Number, true
	case reportEnded:
		g.ended[r.Op] = r.Number
		delete(g.running, r.Op)
		w.figures.ended[r.Op]++
	case reportDropping:
		g.dropping = true
	case reportDropped:
		g.dropped = true
	case reportWritten, reportRepeated:
		w.learn(g, r.Commit)
		w.setup.Counters[r.Commit.Writer] = r.Commit.Write
	case reportEdited:
		w.setup.Counters[killTable] = r.Number
	case reportTransacted:
		w.setup.Counters[r.Name] = max(w.setup.Counters[r.Name], r.Number)
	case reportMaintained:
		w.derived.positions[r.Name] = r.Number
	case reportTaken, reportAcking, reportAcked:
		w.hearNamed(g, r)
	case reportDelivered:
		w.learn(g, r.Commit)
		rig.Same(w, "the next number delivered from "+g.name, r.Commit.First, g.delivered+1)
		g.delivered, w.setup.Cursors[g.name] = r.Commit.Last, r.Commit.Cursor
	}
}

// audit opens a copy of the store, so that the next child finds it just as the kill left it.
func (w *auditor) audit() {
	dir := w.setup.Dir + ".copy"
	defer os.RemoveAll(dir)
	if err := os.CopyFS(dir, os.DirFS(w.setup.Dir)); err != nil && !errors.Is(err, os.ErrNotExist) {
		w.Fatal(err)
	}
	db, err := leat.Open(w.Context(), dir, leat.MustExist())
	if errors.Is(err, leat.ErrNotFound) && !w.exists {
		return
	}
	defer w.auditFiles(dir)
	db = rig.Need(db, err)(w)
	defer db.Close()
	w.exists = true

	present := map[uint64]bool{}
	for _, relation := range rig.Need(db.Relations(w.Context()))(w) {
		present[relation.Generation] = true
		for _, dependent := range relation.Dependents {
			present[rig.Need(db.Describe(w.Context(), dependent.Name))(w).Generation] = true
		}
		auditedApart := slices.Concat([]string{killTable}, killOutputs, killBank, killQueue)
		if !slices.Contains(auditedApart, relation.Name) {
			w.auditStream(rig.Need(leat.Use[piece](w.Context(), db, relation.Name))(w), relation)
		}
	}
	w.auditTable(db)
	w.auditCatalog(db, present)
	w.auditMaintainers(db)
	w.auditNamed(db)
	w.auditBank(db)
	w.auditQueue(db)
	for number, g := range w.generations {
		if !present[number] {
			w.auditAbsent(db, g)
		}
	}
}

func (w *auditor) replay(s *leat.Stream[piece], start leat.ReadOption) (commits []leat.Commit[piece]) {
	for commit, err := range rig.WholeCommits(s.Subscribe(w.Context(), start)) {
		if rig.Need(commit, err)(w).Marker == leat.CaughtUp {
			break
		}
		if commit.Marker == "" {
			commits = append(commits, commit)
		}
	}
	return commits
}

func (w *auditor) auditStream(s *leat.Stream[piece], relation leat.Relation) {
	g := w.generation(relation.Generation, relation.Name)
	commits := w.replay(s, leat.FromStart())
	g.dropping = false
	for op := range g.running {
		w.figures.inside[op]++
	}
	clear(g.running)
	w.auditAlterations(g, relation)
	lost := maps.Clone(g.commits)
	seq := relation.First - 1
	var micros int64
	for last, fact := range g.commits {
		if last < relation.First {
			rig.Same(w, "the number of a trimmed key", rig.Need(s.LastSeq(w.Context(), fact.Writer))(w), last)
			delete(lost, last)
		}
	}
	for i, commit := range commits {
		fact := factOfCommit(commit)
		what := fmt.Sprintf("commit %d of %s", commit.Last, g.name)
		rig.Same(w, "the rows of "+what, rig.RowsIn(commits[i:i+1]), piecesOf(fact.Writer, fact.Write))
		for _, change := range commit.Changes {
			seq++
			rig.Same(w, "a number in "+what, change.Seq, seq)
		}
		if fact.Last != seq || fact.Micros <= micros {
			w.Errorf("%s is %+v, with rows to %d and after the time %d", what, fact, seq, micros)
		}
		micros = fact.Micros
		if w.learn(g, fact) {
			w.figures.unheard++
		}
		delete(lost, fact.Last)
	}
	rig.Same(w, "the commits that "+g.name+" lost", slices.Sorted(maps.Keys(lost)), nil)
	rig.Same(w, "the last number of "+g.name, relation.Last, seq)
	rig.Same(w, "a scan of "+g.name, rig.Need(rig.Gather(s.Scan(w.Context())))(w), rig.RowsIn(commits))

	// learn has checked that these cursors equal those that children were given, so this resumes from old cursors.
	for i := len(commits) - 1; i >= 0; i -= 1 + len(commits)/3 {
		rig.Same(w, "what follows a cursor of "+g.name, w.replay(s, leat.After(commits[i].Cursor)), commits[i+1:])
	}
	for _, load := range workloads {
		if load.stream == g.name && load.check != nil {
			load.check(w, s, commits)
		}
	}
}

// auditCatalog checks that a create or a drop and its announcement survive together.
func (w *auditor) auditCatalog(db *leat.DB, present map[uint64]bool) {
	type announcement struct {
		Action     string `leat:"action"`
		Generation uint64 `leat:"generation"`
	}
	announced := map[uint64]bool{}
	for a, err := range rig.Need(leat.Use[announcement](w.Context(), db, "leat_catalog"))(w).Scan(w.Context()) {
		switch rig.Need(a, err)(w).Action {
		case "create":
			announced[a.Generation] = true
		case "drop":
			delete(announced, a.Generation)
		}
	}
	rig.Same(w, "the generations that leat_catalog announces", announced, present)
}

func (w *auditor) auditAbsent(db *leat.DB, g *knownGeneration) {
	if !g.dropping {
		w.Errorf("%s is gone, and nobody dropped it", g.name)
	}
	g.dropped = true
	for _, fact := range g.commits {
		if _, err := db.Scan(w.Context(), g.name, leat.After(fact.Cursor)); !errors.Is(err, leat.ErrDropped) {
			w.Errorf("a cursor of a dropped %s gives %v", g.name, err)
		}
	}
}

func factsBy(writer string, commits []leat.Commit[piece]) (facts []commitFact) {
	for _, commit := range commits {
		if commit.Changes[0].Row.Writer == writer {
			facts = append(facts, factOfCommit(commit))
		}
	}
	return facts
}
