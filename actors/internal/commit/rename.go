package commit

import (
	"github.com/leatdb/leat/actors/internal/run"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// Rename gives a relation another name, in order among its writes, and answers with [messages.Described].
func (s *Streams) Rename(c *run.Call, target messages.Target, to messages.RenameTo) error {
	if err := CheckName(to.Name); err != nil {
		return err
	}
	s.define(c, to.Name, &renaming{target: target, alteration: alteration{env: s.env, change: to}})
	return nil
}

// renaming waits in the definer for its turn at the new name, and is then an exclusive change of the relation's stream.
type renaming struct {
	alteration
	target   messages.Target
	answered func()
}

func (c *renaming) begin(d *definer, n *naming) (waits bool, err error) {
	relation, err := d.Alterable(c.target)
	if err != nil {
		return false, err
	}
	if existing := d.existing(n); existing != nil && existing.Generation() != relation.Generation() {
		return false, ErrExists(existing)
	}
	c.answered = d.answerer(n)
	d.delegate(n, relation, c)
	return true, nil
}

func (c *renaming) decide(stored *journal.Relation, s *Submission) error {
	if err := checkStillNamed(stored, c.target.Name); err != nil {
		return err
	}
	return c.alteration.decide(stored, s)
}

func (c *renaming) answer(open *run.Call, s *Submission, err error) {
	c.alteration.answer(open, s, err)
	c.answered()
}

// checkStillNamed refuses a change to a name, if a renaming has taken that from the relation meanwhile.
func checkStillNamed(stored *journal.Relation, name string) error {
	if codec.SameName(stored.Name, name) {
		return nil
	}
	return messages.ErrNotFound.Errorf("the relation that was %q has been renamed to %q", name, stored.Name)
}
