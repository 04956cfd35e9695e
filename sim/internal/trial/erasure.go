package trial

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/leatdb/leat/actors/call"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/journal/op"
	"github.com/leatdb/leat/journal/read"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/rows"
)

// This file has the trials in which people are erased from a stream and two tables, while others are written.

// personal is a row of any of those.
type personal struct {
	Person string `leat:"person,primary"`
	N      int64  `leat:"n,primary"`
}

// person is one whose name is in no other's rows.
type person struct {
	name    string
	writing int  // writes that may still be stored
	written bool // one has been acknowledged
	sent    bool // an erasure has been asked for, and so no more is written
	erased  bool // and one has been answered
}

// register is one of the relations.
type register struct {
	definition messages.Definition
	stored     map[uint64]personal // by sequence number, the changes that were acknowledged
	trimmed    uint64              // those before this may be gone

	// A subscriber keeps a copy of the changes, across crashes.
	copy     map[uint64]personal
	cursor   messages.Cursor
	follower *client // nil while there is none
}

// people is the model of a trial about erasure.
type people struct {
	registers []*register
	all       []*person
	byName    map[string]*person
}

func (t *trial) chooseErasureActions() []action {
	table, err := messages.DefinitionOf[personal]("profiles")
	if err != nil {
		panic(err)
	}
	stream := messages.Definition{Name: "visits", Columns: table.Columns, Key: []string{"person"}}
	keyless := messages.Definition{Name: "notes", Kind: messages.Table, Columns: table.Columns}
	for _, d := range []messages.Definition{table, stream, keyless} {
		r := &register{definition: d, stored: map[uint64]personal{}, copy: map[uint64]personal{}}
		t.people.registers = append(t.people.registers, r)
	}
	t.actions = append(t.actions, slices.Repeat([]func(){t.writePersonal}, 30)...)
	t.actions = append(t.actions, t.erasePerson, t.erasePerson, t.erasePerson, t.copyRegister, t.scanRegister)
	return []action{
		{t.trimRegister, 2}, {t.sealRegister, 2}, {t.scanRegister, 4}, {t.wait, 4},
		{t.sometimes(t.close), 1}, {t.sometimes(t.Crash), 2},
	}
}

func (r *register) target() messages.Target { return messages.Target{Name: r.definition.Name} }

// relation returns it as it is stored, or nil.
func (r *register) relation(state *journal.State) *journal.Relation {
	relation, _ := state.Find(r.target())
	return relation
}

// someRegister returns one that exists or, having asked for one, nil.
func (t *trial) someRegister() *register {
	r := pick(t, t.people.registers...)
	if r.relation(t.Journal.State()) != nil {
		return r
	}
	t.askOfRegister("create", func(id uint64) messages.Request {
		return &messages.Create{ID: id, Definition: r.definition, IfAbsent: true}
	})
	return nil
}

// askOfRegister sends a request whose outcome does not matter.
func (t *trial) askOfRegister(what string, request func(id uint64) messages.Request) {
	t.localWriter().ask(func(id uint64) (messages.Request, *exchange) {
		return request(id), oneReply(what, ignoreReply, func(*messages.Error) {})
	})
}

func (t *trial) sealRegister() {
	if r := t.someRegister(); r != nil {
		t.askOfRegister("seal", func(id uint64) messages.Request {
			return &messages.Seal{ID: id, Relation: r.target()}
		})
	}
}

func (t *trial) trimRegister() {
	r := t.someRegister()
	if r == nil {
		return
	}
	trim := messages.Trim{Before: 1 + t.Rand.Uint64N(r.relation(t.Journal.State()).Head()+1)}
	r.trimmed = max(r.trimmed, trim.Before)
	t.askOfRegister("trim", func(id uint64) messages.Request {
		return &messages.Alter{ID: id, Relation: r.target(), Change: trim}
	})
}

// somePerson returns one who may still be written.
func (t *trial) somePerson() *person {
	const mostAtOnce = 8
	present := slices.DeleteFunc(slices.Clone(t.people.all), func(p *person) bool { return p.sent })
	if len(present) == mostAtOnce || len(present) > 0 && !t.oneIn(4) {
		return pick(t, present...)
	}
	p := &person{name: fmt.Sprintf("<%016x>", t.Rand.Uint64())}
	t.people.all, t.people.byName[p.name] = append(t.people.all, p), p
	return p
}

func (t *trial) writePersonal() {
	r := t.someRegister()
	if r == nil {
		return
	}
	var written []personal
	var terms messages.Terms
	if len(r.definition.PrimaryKey) > 0 {
		terms.Action = messages.UpsertRows
	}
	writer := t.localWriter()
	writer.ask(func(id uint64) (messages.Request, *exchange) {
		for range pick(t, 1, 1, 2, 12) {
			p := t.somePerson()
			p.writing++
			written = append(written, personal{p.name, t.Rand.Int64N(4)})
		}
		e := oneReply("write to "+r.definition.Name, func(reply messages.Reply) {
			for i, row := range written {
				r.stored[reply.(*messages.Appended).Receipt.First+uint64(i)] = row
				t.people.byName[row.Person].written = true
			}
		}, func(*messages.Error) {}) // other trials see that these have a cause
		e.finished = func() {
			for _, row := range written {
				t.people.byName[row.Person].writing--
			}
		}
		if t.oneIn(5) {
			source := func(yield func(messages.Rows, error) bool) { yield(messages.Structs(written), nil) }
			return &messages.Ingest{ID: id, Relation: r.target(), Source: source, Terms: terms}, e
		}
		return &messages.Append{ID: id, Relation: r.target(), Rows: messages.Structs(written), Terms: terms}, e
	})
}

func (t *trial) erasePerson() {
	due := slices.DeleteFunc(slices.Clone(t.people.all), func(p *person) bool {
		return p.erased || !p.written || p.writing > 0
	})
	if len(due) > 0 {
		t.erase(pick(t, due...))
	}
}

func (t *trial) erase(p *person) {
	var relations []*journal.Relation
	for _, r := range t.people.registers {
		if relation := r.relation(t.Journal.State()); relation != nil {
			relations = append(relations, relation)
		}
	}
	p.sent = true
	t.Trace.Logf("erase %s", p.name)
	faults, archiveFaults, process := t.ProcessFaults, t.archiveFaults(), t.Store
	find := func(state *journal.State) (*op.Erase, error) { return t.erasureOf(p, state) }
	t.Store.EraseRows(relations, find, call.OnLast(func(reply messages.Reply) {
		failed, isFailure := reply.(*messages.Failed)
		switch {
		case t.Down() || t.Store != process:
		case !isFailure:
			t.Trace.Count("path: person erased")
			p.erased = true
			t.checkNoTrace(p)
			t.checkNotArchived(p, false)
		case t.archiveFaults() > archiveFaults && failed.Err.Code == messages.ErrOutcomeUnknown:
		case faults == 0 && t.ProcessFaults == 0 && !t.Damaged && !t.closing && !t.WritesMayFail:
			t.violate(erased, "with no fault, erasing %s fails: %v", p.name, failed.Err)
		}
	}))
}

// erasureOf returns the operation that erases all that a state has of a person, or nil if that is nothing.
func (t *trial) erasureOf(p *person, state *journal.State) (*op.Erase, error) {
	erase := new(op.Erase)
	for _, r := range t.people.registers {
		relation := r.relation(state)
		if relation == nil {
			continue
		}
		found, err := numbersOf(p, relation)
		if err != nil {
			return nil, err
		}
		if !found.Empty() {
			part := op.Erasure{Generation: relation.Generation(), After: relation.Head(), Rows: found}
			erase.Parts = append(erase.Parts, part)
		}
	}
	if len(erase.Parts) == 0 {
		return nil, nil
	}
	return erase, nil
}

func numbersOf(p *person, r *journal.Relation) (timeline.Numbers, error) {
	var seqs []uint64
	note := func(encoded []byte, seq uint64) {
		if bytes.Contains(encoded, []byte(p.name)) {
			seqs = append(seqs, seq)
		}
	}
	if err := read.EachResidue(r.Extents(), note); err != nil {
		return timeline.Numbers{}, err
	}
	err := read.EachStored(r, 0, func(run *extent.Run) error {
		for row := range run.Rows.Len() {
			note(rows.Encoded(run.Rows, row), run.Seq(row))
		}
		return nil
	})
	if err != nil {
		return timeline.Numbers{}, err
	}
	return read.Histories(r, timeline.NumbersOf(seqs...))
}
