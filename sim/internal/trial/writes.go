package trial

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leatdb/leat/messages"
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
	extra      bool // it has values for the column "extra"
	invalid    bool // it has a bad row, or misuses a producer's counter, so it must be refused

	sender *client
	sent   int       // the trial's count of requests when it was first sent
	after  time.Time // the time of the latest commit known then
	// dropsBefore is how many drops of "extra" had been sent when it last was, or -1 if one was on its way.
	dropsBefore int
	unrefused   int  // how many of its sends have not been refused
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
		w.rows[i] = row{Key: pick(t, keys...), N: t.Rand.Int32N(60), Tag: int64(w.number*tagsPerWrite + i)}
		if t.oneIn(3) {
			w.rows[i].Pad = new(strings.Repeat("x", t.Rand.IntN(40)))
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
	w := t.newWrite(g, pick(t, 1, 1, 1, 2, 3, 8))
	w.terms.SkipExisting = len(g.Identity) > 0 && t.oneIn(5)
	return w
}

func (t *trial) append() {
	if g := t.stream(); g != nil {
		w := t.usualWrite(g)
		w.extra = g.hasExtra && t.oneIn(2)
		w.invalid = t.oneIn(40)
		if w.invalid {
			w.rows[len(w.rows)-1].Pad = new("\xff")
		}
		t.send(t.writer(), w)
	}
}

// appendGuarded sends writes that race on one condition.
func (t *trial) appendGuarded() {
	g := t.stream()
	if g == nil {
		return
	}
	byKey := !t.oneIn(3)
	key := pick(t, keys...)
	for range pick(t, 1, 1, 3) {
		w := t.usualWrite(g)
		w.rows[0].Key = key
		if byKey {
			for _, r := range w.rows[:min(len(w.rows), 2)] {
				w.guard(r.Key)
			}
		} else {
			w.terms.IfSeq = new(g.head + pick[uint64](t, 0, 0, 1))
		}
		t.send(t.writer(), w)
	}
}

// guard makes the write depend on a key's being at the last number that is known for it.
func (w *write) guard(key string) {
	condition := messages.KeySeq{Key: messages.Key{key}, Seq: w.generation.lastOf[key]}
	w.terms.IfKeys = append(w.terms.IfKeys, condition)
}

// wideRow is a row with the column "extra".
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
	w := t.newWrite(nil, pick(t, 1, 10, 60))
	w.name = pick(t, t.names...)
	w.ingest = true
	if t.oneIn(2) {
		w.generation = t.stream()
		if w.generation == nil {
			return
		}
		w.name = w.generation.Name
		w.extra = w.generation.hasExtra && t.oneIn(2)
		if t.oneIn(4) {
			w.guard(w.rows[0].Key)
		}
	}
	w.terms.SkipExisting = len(definition(w.name).Identity) > 0 && t.oneIn(3)
	w.invalid = t.oneIn(8)
	if w.invalid {
		w.rows[t.Rand.IntN(len(w.rows))].Pad = new("\xff")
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
	source := func(yield func(messages.Rows, error) bool) {
		for part := range slices.Chunk(w.rows, 7) {
			if !yield(w.encode(part), nil) {
				return
			}
		}
	}
	request := &messages.Ingest{ID: id, Relation: target, Terms: w.terms, Source: source}
	if w.generation == nil {
		request.Create = new(definition(w.name))
	}
	return request
}
