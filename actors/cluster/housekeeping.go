package cluster

import "github.com/leatdb/leat/journal"

// housekeeping takes what is dead out of the node's files. That is each node's own business, and no operation.
type housekeeping struct {
	wasteful bool // the records' file is mostly free pages

	toScrub, scrubbing []func(error)
}

// Scrub implements [actors.SharedLog].
func (t *tenure) Scrub(done func(error)) { t.node.tell(func(c *consensus) { c.scrub(done) }) }

// scrub takes every byte of the dead records, and of the entries that are applied, out of the records' file.
func (c *consensus) scrub(done func(error)) {
	if c.halted != nil {
		done(c.halted)
		return
	}
	c.toScrub = append(c.toScrub, done)
	c.beginScrub()
}

func (c *consensus) beginScrub() {
	if len(c.toScrub) == 0 || c.scrubbing != nil || c.writing != nil || !c.running() || c.installing {
		return
	}
	c.compact(c.record.Applied)
	c.urgent = true
	c.store()
	c.scrubbing, c.toScrub = c.toScrub, nil
	w := c.writing
	c.storer.Send(scrubStep{func(c *consensus, err error) {
		if c.writing == w && err == nil {
			err = errBehind
		}
		served := c.scrubbing
		c.scrubbing = nil
		for _, done := range served {
			done(err)
		}
	}})
}

func (c *consensus) failScrubs(cause error) {
	waiting := append(c.scrubbing, c.toScrub...)
	c.scrubbing, c.toScrub = nil, nil
	for _, done := range waiting {
		done(cause)
	}
}

func (c *consensus) tickHousekeeping() { c.beginScrub() }

func (c *consensus) noteApplied(journal.Applied) {}

func (c *consensus) noteInstalled() {}
