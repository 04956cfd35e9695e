package trial

import (
	"bytes"
	"maps"
	"slices"

	"github.com/leatdb/leat/journal/extent"
	"github.com/leatdb/leat/messages"
)

// This file checks that an erased person is in no read, copy or file, and that nobody else has lost a row.

func (t *trial) checkNoTrace(p *person) {
	if holder := t.Holder([]byte(p.name)); holder != "" {
		t.violate(erased, "%s is erased, and yet is in %s", p.name, holder)
	}
}

func (t *trial) decodePersonal(page *messages.Batch) []personal {
	decoded, err := messages.Decode[personal](page)
	if err != nil {
		t.violate(honest, "the rows cannot be decoded: %v", err)
	}
	return decoded
}

// erasedSoFar returns the names that no read which begins now may show.
func (t *trial) erasedSoFar() map[string]bool {
	names := map[string]bool{}
	for _, p := range t.people.all {
		names[p.name] = p.erased
	}
	return names
}

func (t *trial) scanRegister() {
	if r := t.someRegister(); r != nil {
		t.scanWhole(r)
	}
}

func (t *trial) scanWhole(r *register) {
	t.localWriter().ask(func(id uint64) (messages.Request, *exchange) {
		gone, stored, seen := t.erasedSoFar(), maps.Clone(r.stored), map[personal]bool{}
		check := func(reply messages.Reply) bool {
			switch reply := reply.(type) {
			case *messages.Page:
				for _, row := range t.decodePersonal(reply.Rows) {
					seen[row] = true
					if gone[row.Person] || t.people.byName[row.Person] == nil {
						t.violate(erased, "a scan of %s gives %v", r.definition.Name, row)
					}
				}
				return false
			case *messages.Done:
				for _, seq := range slices.Sorted(maps.Keys(stored)) {
					held := seq >= r.trimmed || r.definition.Kind == messages.Table
					if row := stored[seq]; held && !seen[row] && !t.people.byName[row.Person].sent {
						t.violate(durable, "a scan of %s lacks %v, number %d", r.definition.Name, row, seq)
					}
				}
			}
			return true
		}
		return &messages.Scan{ID: id, Relation: r.target()}, &exchange{what: "scan " + r.definition.Name, reply: check}
	})
}

func (t *trial) copyRegister() {
	if r := t.someRegister(); r != nil {
		t.keepCopy(r)
	}
}

// keepCopy has a subscriber go on with a register's copy, unless one is at it.
func (t *trial) keepCopy(r *register) {
	if slices.Contains(t.clients, r.follower) {
		return
	}
	r.follower = t.newClient()
	r.follower.ask(func(id uint64) (messages.Request, *exchange) {
		request := &messages.Subscribe{ID: id, Relation: r.target(), From: messages.Start{After: r.cursor}}
		if r.cursor == "" {
			clear(r.copy)
			request.From.Beginning = true
		}
		ended := func(err *messages.Error) {
			r.follower = nil
			if err != nil && err.Code == messages.ErrTrimmed {
				r.cursor = ""
			}
		}
		take := func(step *messages.Commit) { t.copyStep(r, step) }
		return request, &exchange{what: "copy " + r.definition.Name, lasting: true, reply: eachStep(take, ended)}
	})
}

func (t *trial) copyStep(r *register, step *messages.Commit) {
	for _, span := range step.Erased {
		t.Trace.Count("path: erased marker")
		for seq := span.First; seq <= span.Last; seq++ {
			delete(r.copy, seq)
		}
	}
	if step.Rows.Len() > 0 {
		for i, row := range t.decodePersonal(step.Rows) {
			r.copy[step.Seq(i)] = row
		}
	}
	if step.Cursor != "" {
		r.cursor = step.Cursor
	}
}

// checkErasures runs in a process that no fault has struck, once it has nothing left to do.
func (t *trial) checkErasures() {
	if t.people == nil || t.Failure() != nil {
		return
	}
	for _, p := range t.people.all {
		if left, err := t.erasureOf(p, t.Journal.State()); p.sent && left == nil && err == nil {
			t.checkNoTrace(p) // with no request, though a crash may have cut it short
			t.checkNotArchived(p, true)
		}
	}
	for _, p := range t.people.all {
		if p.sent && !p.erased {
			t.erase(p)
		}
	}
	t.settle()
	for _, p := range t.people.all {
		if p.sent && !p.erased {
			t.violate(liveness, "erasing %s does not end", p.name)
		}
	}
	for _, r := range t.people.registers {
		if relation := r.relation(t.Journal.State()); relation != nil {
			t.checkDecoded(relation.Extents())
			t.scanWhole(r)
			t.checkCopy(r)
		}
	}
}

// checkDecoded looks for erased people in a relation's files, where compression may hide their names.
func (t *trial) checkDecoded(set *extent.Set) {
	for _, s := range set.AllSegments() {
		err := s.Each(func(run *extent.Run) error {
			for _, p := range t.people.all {
				if p.erased && bytes.Contains(run.Rows.Bytes(), []byte(p.name)) {
					t.violate(erased, "%s is erased, and yet is a value in %s", p.name, s.File.Name)
				}
			}
			return nil
		})
		if err != nil {
			t.violate(durable, "%s cannot be read: %v", s.File.Name, err)
		}
	}
}

func (t *trial) checkCopy(r *register) {
	for range 2 { // the first may find its cursor trimmed
		t.keepCopy(r)
		t.settle()
	}
	if r.follower != nil {
		for id := range r.follower.pending { // it has one
			r.follower.cancel(id)
		}
		t.settle()
	}
	for _, seq := range slices.Sorted(maps.Keys(r.copy)) {
		// An erasure cannot name a change that a trim has freed.
		if p := t.people.byName[r.copy[seq].Person]; p == nil || p.erased && seq >= r.trimmed {
			t.violate(erased, "the copy of %s keeps %v, number %d", r.definition.Name, r.copy[seq], seq)
		}
	}
	for _, seq := range slices.Sorted(maps.Keys(r.stored)) {
		if row := r.stored[seq]; seq >= r.trimmed && r.copy[seq] != row && !t.people.byName[row.Person].sent {
			t.violate(seamless, "the copy of %s lacks %v, number %d", r.definition.Name, row, seq)
		}
	}
}
