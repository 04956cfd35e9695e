package trial

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/sim/internal/machine"
)

// keys include prefixes of each other, which a careless encoding would confuse.
var keys = []string{"", "a", "ab", "b", "k1", "k10"}

// write is some rows, with their terms. Only a producer sends one more than once.
type write struct {
	number     int
	name       string
	generation *generation // nil for an ingest that may create its stream, until its rows are seen
	rows       []row
	terms      messages.Terms
	ingest     bool
	extra      bool // it has a value for the column that comes and goes
	spoiled    bool // it has a bad row, or is a producer's misuse, so it must be refused

	sender *client
	sent   int       // when it was first sent
	after  time.Time // the latest commit known then
	// dropsBefore is how many drops of that column were sent then, or -1 if one was on its way.
	dropsBefore int
	chances     int  // how many of its sends have not been refused
	stored      bool // it was acknowledged, or a later one of its producer was
	receipt     *messages.Receipt
}

func (w *write) String() string {
	text := fmt.Sprintf("write %d of %d rows to %s", w.number, len(w.rows), w.name)
	if w.terms.IfSeq != nil {
		text += fmt.Sprintf(", if at %d", *w.terms.IfSeq)
	}
	for _, condition := range w.terms.IfKeys {
		text += fmt.Sprintf(", if %q is at %d", condition.Key[0], condition.Seq)
	}
	if w.terms.Producer != "" {
		text += fmt.Sprintf(", as %s's %d", w.terms.Producer, w.terms.Counter)
	}
	if w.terms.SkipExisting {
		text += ", skipping"
	}
	return text
}

func (t *trial) newWrite(g *generation, rows int) *write {
	w := &write{number: len(t.writes), generation: g, rows: make([]row, rows)}
	for i := range w.rows {
		w.rows[i] = row{Key: machine.Pick(t.r, keys...), N: t.r.Int32N(60), Tag: int64(w.number*tagsPerWrite + i)}
		if t.r.IntN(3) == 0 {
			w.rows[i].Pad = new(strings.Repeat("x", t.r.IntN(40)))
		}
	}
	if g != nil {
		w.name = g.Name
	}
	t.writes = append(t.writes, w)
	return w
}

// usualWrite has a few rows, and may skip those that exist.
func (t *trial) usualWrite(g *generation) *write {
	w := t.newWrite(g, machine.Pick(t.r, 1, 1, 1, 2, 3, 8))
	w.terms.SkipExisting = len(g.Identity) > 0 && t.r.IntN(5) == 0
	return w
}

func (t *trial) append() {
	if g := t.stream(); g != nil {
		w := t.usualWrite(g)
		w.extra = g.hasExtra && t.r.IntN(2) == 0
		w.spoiled = t.r.IntN(40) == 0
		if w.spoiled {
			w.rows[len(w.rows)-1].Pad = new("\xff")
		}
		t.send(t.writer(), w)
	}
}

// guarded sends writes that race on one condition.
func (t *trial) guarded() {
	g := t.stream()
	if g == nil {
		return
	}
	byKey, key := t.r.IntN(3) > 0, machine.Pick(t.r, keys...)
	for range machine.Pick(t.r, 1, 1, 3) {
		w := t.usualWrite(g)
		w.rows[0].Key = key
		if !byKey {
			w.terms.IfSeq = new(g.head + machine.Pick[uint64](t.r, 0, 0, 1))
		}
		for i := 0; byKey && i < min(len(w.rows), 2); i++ {
			w.guard(w.rows[i].Key)
		}
		t.send(t.writer(), w)
	}
}

func (w *write) guard(key string) {
	w.terms.IfKeys = append(w.terms.IfKeys, messages.KeySeq{Key: messages.Key{key}, Seq: w.generation.lastOf[key]})
}

// wideRow is a row with the column that comes and goes.
type wideRow struct {
	row
	Extra *int64
}

func (w *write) encode(rows []row) messages.Rows {
	if !w.extra {
		return messages.Structs(rows)
	}
	wide := make([]wideRow, len(rows))
	for i, r := range rows {
		wide[i] = wideRow{r, &r.Tag}
	}
	return messages.Structs(wide)
}

func (t *trial) ingest() {
	w := t.newWrite(nil, machine.Pick(t.r, 1, 10, 60))
	w.name, w.ingest = machine.Pick(t.r, t.names...), true
	if t.r.IntN(2) == 0 {
		w.generation = t.stream()
		if w.generation == nil {
			return
		}
		w.name, w.extra = w.generation.Name, w.generation.hasExtra && t.r.IntN(2) == 0
		if t.r.IntN(4) == 0 {
			w.guard(w.rows[0].Key)
		}
	}
	w.terms.SkipExisting = len(definition(w.name).Identity) > 0 && t.r.IntN(3) == 0
	w.spoiled = t.r.IntN(8) == 0
	if w.spoiled {
		w.rows[t.r.IntN(len(w.rows))].Pad = new("\xff")
	}
	t.send(t.writer(), w)
}

func (w *write) request(id uint64) messages.Request {
	target := messages.Target{Name: w.name}
	if w.generation != nil {
		target = w.generation.target()
	}
	if !w.ingest {
		return &messages.Append{ID: id, Relation: target, Rows: w.encode(w.rows), Terms: w.terms}
	}
	request := &messages.Ingest{ID: id, Relation: target, Terms: w.terms, Source: func(yield func(messages.Rows, error) bool) {
		for part := range slices.Chunk(w.rows, 7) {
			if !yield(w.encode(part), nil) {
				return
			}
		}
	}}
	if w.generation == nil {
		request.Create = new(definition(w.name))
	}
	return request
}
