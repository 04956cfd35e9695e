package trial

import (
	"fmt"
	"slices"
	"time"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/machine"
)

type action struct {
	do     func()
	weight int
}

// repertoire is all that a trial may do, with how common each usually is. A third of
// trials are about tables, live queries and all that is derived, and the rest about streams.
func (t *trial) repertoire() []action {
	if t.r.IntN(3) == 0 {
		return []action{
			{t.edit, 60}, {t.catchUpOnKeyed, 6}, {t.readKeyed, 8}, {t.followLive, 15}, {t.alterKeyed, 3}, {t.sometimes(t.dropKeyed), 1},
			{t.derive, 8}, {t.readDerived, 12}, {t.followDerived, 5}, {t.poison, 3}, {t.index, 3}, {t.consume, 3}, {t.revise, 4},
			{t.watchStalls, 4},
			{t.seal, 2}, {t.wait, 6}, {t.sometimes(t.close), 1}, {t.sometimes(t.Crash), 1},
		}
	}
	return []action{
		{t.append, 40}, {t.guarded, 25}, {t.produce, 30}, {t.readMark, 2}, {t.ingest, 5},
		{t.subscribe, 12}, {t.stall, 6}, {t.unsubscribe, 4},
		{t.scan, 6}, {t.get, 4}, {t.openSnapshot, 2}, {t.readSnapshot, 4},
		{t.create, 6}, {t.drop, 2}, {t.list, 2},
		{t.seal, 2}, {t.trim, 2}, {t.sometimes(t.retain), 1}, {t.migrate, 3}, {t.sometimes(t.retire), 1}, {t.reviveAll, 4}, {t.backup, 1},
		{t.readLastSeq, 4},
		{t.wait, 4}, {t.sometimes(t.close), 1}, {t.sometimes(t.Crash), 1},
	}
}

func (t *trial) sometimes(do func()) func() {
	return func() {
		if t.r.IntN(3) == 0 {
			do()
		}
	}
}

func (t *trial) wait() { t.Clock.Pass(time.Duration(t.r.IntN(300)) * time.Millisecond) }

func (t *trial) writer() *client {
	if n := t.somewhere(); n != nil {
		return machine.Pick(t.r, n.writers...)
	}
	return t.localWriter()
}

func (t *trial) localWriter() *client { return machine.Pick(t.r, t.writers...) }

// stream returns a generation, mostly one that still exists. If there is none it asks for one, and returns nil.
func (t *trial) stream() *generation {
	candidates := t.generations
	if t.r.IntN(20) > 0 {
		candidates = slices.DeleteFunc(slices.Clone(candidates), func(g *generation) bool { return g.dropped })
	}
	if len(candidates) == 0 {
		t.create()
		t.settle()
		return nil
	}
	return machine.Pick(t.r, candidates...)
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
	name, ifAbsent := machine.Pick(t.r, t.names...), t.r.IntN(2) == 0
	t.writer().ask(func(id uint64) (messages.Request, *call) {
		what, before := fmt.Sprintf("create %s, if absent %t", name, ifAbsent), t.knowledge()
		gone := 0
		for _, g := range t.generations {
			if g.Name == name && g.dropped {
				gone++
			}
		}
		t.creates[name]++
		return &messages.Create{ID: id, Definition: definition(name), IfAbsent: ifAbsent}, &call{what: what, reply: func(reply messages.Reply) bool {
			switch r := reply.(type) {
			case *messages.Described:
				if i := slices.Index(t.generations, t.checkDescribed(r.Relation, before)); i < len(before) {
					t.creates[name]--
					if !ifAbsent {
						t.violate(terms, "%s succeeds, though %s existed", what, t.generations[i])
					}
				}
			case *messages.Failed:
				if r.Err.Code != messages.ErrOutcomeUnknown {
					t.creates[name]--
				}
				if r.Err.Code != messages.ErrExists || ifAbsent || t.creates[name] <= gone {
					t.excused(what, r.Err, nil)
				}
				t.list()
			}
			return true
		}}
	})
}

func (t *trial) drop() {
	g := t.stream()
	if g == nil {
		return
	}
	t.writer().ask(func(id uint64) (messages.Request, *call) {
		g.dropSent = true
		return &messages.Drop{ID: id, Relation: g.target()}, t.streamCall("drop "+g.String(), g, func(messages.Reply) { g.dropped = true })
	})
	if t.r.IntN(2) == 0 {
		t.create()
	}
}

// known is what was known of a generation when a request was sent.
type known struct {
	head, trimmed uint64
	dropped       bool
}

// knowledge returns that for each of the generations, in order.
func (t *trial) knowledge() []known {
	all := make([]known, len(t.generations))
	for i, g := range t.generations {
		all[i] = known{g.head, g.trimmed, g.dropped}
	}
	return all
}

func (t *trial) checkDescribed(r messages.Relation, before []known) *generation {
	g := t.learnRelation(r)
	switch i := slices.Index(t.generations, g); {
	case i >= len(before):
	case before[i].dropped:
		t.violate(terminal, "%s is back after its drop", g)
	case r.First <= before[i].trimmed:
		t.violate(durable, "%s starts at %d, though it was trimmed up to %d", g, r.First, before[i].trimmed)
	case r.Last < before[i].head:
		t.violate(g.missing(r.Last+1), "%s ends at %d, though number %d was seen", g, r.Last, before[i].head)
	}
	return g
}

// missing returns the guarantee that is broken if a read lacks a row that was seen before it began.
func (g *generation) missing(seq uint64) guarantee {
	if seq <= g.headAtBoot {
		return durable
	}
	return fresh
}

func (t *trial) list() {
	t.writer().ask(func(id uint64) (messages.Request, *call) {
		before := t.knowledge()
		return &messages.List{ID: id}, t.streamCall("list", nil, func(reply messages.Reply) {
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
