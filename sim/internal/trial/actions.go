package trial

import (
	"fmt"
	"slices"
	"time"

	"github.com/leatdb/leat/messages"
)

// action is something that a trial may do in one turn.
type action struct {
	do     func()
	weight int // how common it usually is
}

// chooseActions returns all that this trial may do. Some trials are about constraints, migrations or workers. A
// third of the others are about tables, transactions, timers, live queries and all that is derived, and the
// rest about streams.
func (t *trial) chooseActions() []action {
	if t.aboutMigrations {
		return t.chooseMigrationActions()
	}
	if t.aboutUnique {
		return t.chooseUniqueActions()
	}
	if t.rules != nil {
		return t.chooseRuleActions()
	}
	if t.people != nil {
		return t.chooseErasureActions()
	}
	if t.oneIn(8) {
		return t.chooseWorkerActions()
	}
	if t.oneIn(3) {
		t.timerShare, t.keylessHasKey = pick(t, 0, 0.2, 0.8), t.oneIn(2)
		return []action{
			{t.edit, 60}, {t.catchUpOnKeyed, 6}, {t.readKeyed, 8}, {t.followLive, 15}, {t.followSeveral, 8},
			{t.alterKeyed, 3}, {t.holdHistory, 2}, {t.keepTrimmed, 2}, {t.sometimes(t.dropKeyed), 1},
			{t.derive, 8}, {t.readDerived, 12}, {t.followDerived, 5}, {t.poison, 6}, {t.replaceDerived, 6},
			{t.index, 3}, {t.consume, 3}, {t.revise, 4}, {t.watchStalls, 4}, {t.useKeyless, 20},
			{t.transact, 15}, {t.begin, 12}, {t.readTogether, 2}, {t.resumeTransaction, 8}, {t.schedule, 4},
			{t.seal, 2}, {t.wait, 6}, {t.sometimes(t.close), 1}, {t.sometimes(t.Crash), 1},
		}
	}
	return []action{
		{t.append, 40}, {t.appendGuarded, 25}, {t.produce, 30}, {t.readMark, 2}, {t.ingest, 5},
		{t.subscribe, 12}, {t.stall, 6}, {t.unsubscribe, 4},
		{t.scan, 6}, {t.get, 4}, {t.openSnapshot, 2}, {t.readSnapshot, 4},
		{t.create, 6}, {t.drop, 2}, {t.list, 2},
		{t.seal, 2}, {t.trim, 2}, {t.sometimes(t.retain), 1}, {t.migrate, 3},
		{t.sometimes(t.retire), 1}, {t.reviveAll, 4}, {t.backup, 1}, {t.readLastSeq, 4},
		{t.wait, 4}, {t.sometimes(t.close), 1}, {t.sometimes(t.Crash), 1},
	}
}

func (t *trial) sometimes(do func()) func() {
	return func() {
		if t.oneIn(3) {
			do()
		}
	}
}

func (t *trial) wait() { t.Clock.Pass(time.Duration(t.Rand.IntN(300)) * time.Millisecond) }

// writer returns one of the long-lived clients, in the store's process or on a node.
func (t *trial) writer() *client {
	if n := t.somewhere(); n != nil {
		return pick(t, n.writers...)
	}
	return t.localWriter()
}

func (t *trial) localWriter() *client { return pick(t, t.writers...) }

// stream returns a generation, mostly one that still exists. If there is none it asks for one, and returns nil.
func (t *trial) stream() *generation {
	candidates := t.generations
	if !t.oneIn(20) {
		candidates = slices.DeleteFunc(slices.Clone(candidates), func(g *generation) bool { return g.dropped })
	}
	if len(candidates) == 0 {
		t.create()
		t.settle()
		return nil
	}
	return pick(t, candidates...)
}

var columns = func() []messages.Column {
	d, err := messages.DefinitionOf[row]("rows")
	if err != nil {
		panic(err)
	}
	return d.Columns
}()

// definition gives each name the same keys every time, and all names the same routing key.
func definition(name string) messages.Definition {
	d := messages.Definition{Name: name, Columns: columns}
	switch name {
	case "a":
		d.Key, d.Identity = []string{"key"}, []string{"key", "n"}
	case "b":
		d.Key = []string{"key"}
	default:
		d.Identity = []string{"key"}
	}
	return d
}

func (t *trial) create() {
	name := pick(t, t.names...)
	ifAbsent := t.oneIn(2)
	t.writer().ask(func(id uint64) (messages.Request, *exchange) {
		what := fmt.Sprintf("create %s, if absent %t", name, ifAbsent)
		before := t.knowledge()
		dropped := 0
		for _, g := range t.generations {
			if g.Name == name && g.dropped {
				dropped++
			}
		}
		t.creates[name]++
		answered := func(reply messages.Reply) {
			g := t.checkDescribed(reply.(*messages.Described).Relation, before)
			if slices.Index(t.generations, g) >= len(before) {
				return
			}
			t.creates[name]-- // the stream was known already, so this request made none
			if !ifAbsent {
				t.violate(terms, "%s succeeds, though %s existed", what, g)
			}
		}
		failed := func(err *messages.Error) {
			if err.Code != messages.ErrOutcomeUnknown {
				t.creates[name]--
			}
			mayExist := t.creates[name] > dropped
			if err.Code != messages.ErrExists || ifAbsent || !mayExist {
				t.checkFailure(what, err, nil)
			}
			t.list()
		}
		request := &messages.Create{ID: id, Definition: definition(name), IfAbsent: ifAbsent}
		return request, oneReply(what, answered, failed)
	})
}

func (t *trial) drop() {
	g := t.stream()
	if g == nil {
		return
	}
	t.writer().ask(func(id uint64) (messages.Request, *exchange) {
		g.dropSent = true
		request := &messages.Drop{ID: id, Relation: g.target()}
		return request, t.streamExchange("drop "+g.String(), g, func(messages.Reply) { g.dropped = true })
	})
	if t.oneIn(2) {
		t.create()
	}
}

// known is what was known of a generation when a request was sent.
type known struct {
	head, trimmed uint64
	dropped       bool
}

// knowledge returns what is known now of each generation, in the order of t.generations.
func (t *trial) knowledge() []known {
	all := make([]known, len(t.generations))
	for i, g := range t.generations {
		all[i] = known{g.head, g.trimmed, g.dropped}
	}
	return all
}

// checkDescribed records a description, which must not be older than what was known before it was asked for.
func (t *trial) checkDescribed(r messages.Relation, before []known) *generation {
	g := t.learnRelation(r)
	i := slices.Index(t.generations, g)
	switch {
	case i >= len(before): // nothing was known of it
	case before[i].dropped:
		t.violate(terminal, "%s is back after its drop", g)
	case r.First <= before[i].trimmed:
		t.violate(durable, "%s starts at %d, though it was trimmed up to %d", g, r.First, before[i].trimmed)
	case r.Last < before[i].head:
		t.violate(g.brokenByAbsence(r.Last+1), "%s ends at %d, though number %d was seen", g, r.Last, before[i].head)
	}
	return g
}

// brokenByAbsence returns the guarantee that is broken if a read lacks a row that was seen before it began.
func (g *generation) brokenByAbsence(seq uint64) guarantee {
	if seq <= g.headAtBoot {
		return durable
	}
	return fresh
}

func (t *trial) list() {
	t.writer().ask(func(id uint64) (messages.Request, *exchange) {
		before := t.knowledge()
		return &messages.List{ID: id}, t.streamExchange("list", nil, func(reply messages.Reply) {
			present := map[*generation]bool{}
			for _, r := range reply.(*messages.Listed).Relations {
				if slices.Contains(t.names, r.Name) {
					present[t.checkDescribed(r, before)] = true
					t.checkExpired(r)
				}
			}
			for _, g := range t.generations[:len(before)] {
				g.dropped = g.dropped || !present[g]
				if g.dropped && !g.dropSent {
					t.violate(durable, "%s is gone, and nobody dropped it", g)
				}
			}
		})
	})
}
