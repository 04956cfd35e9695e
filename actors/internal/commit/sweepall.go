package commit

// sweepAll asks that no dead record be left.
type sweepAll struct{ done func(error) }

// Scrub deletes every record that is dead by now. done, which must not block, is given the outcome.
func (c *Committer) Scrub(done func(error)) { c.actor.Send(sweepAll{done}) }

func (c *committer) sweepAll(asked sweepAll) {
	c.storage.Sweeper.MakeAllDue()
	for c.storage.Sweeper.SweepDue() {
		c.commit() // which takes the writes that are waiting too
	}
	asked.done(c.env.Journal.Stopped())
}
