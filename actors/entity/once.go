package entity

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/leatdb/leat/messages"
)

// onceKept is how many of its latest named commands an entity keeps in memory and in its
// snapshot. It finds earlier ones in its stream, through an index.
const onceKept = 64

// namedCommand is a command with a Once that stored events.
type namedCommand struct {
	name   string
	digest string // empty if it was stored in the first storage format
}

// remember notes the command that caused an event.
func (p *position) remember(row eventRow) {
	n := len(p.named)
	if row.Once == nil || n > 0 && p.named[n-1].name == *row.Once {
		return
	}
	command := namedCommand{name: strings.Clone(*row.Once)}
	if row.OnceDigest != nil {
		command.digest = strings.Clone(*row.OnceDigest)
	}
	p.named = append(slices.Clip(p.named[max(n+1-onceKept, 0):]), command)
}

// checkName decides the job's command if its name is new at the entity's position, and
// otherwise answers it. If another holder has just used the name, the append's condition fails.
func (c *child[S, C, E]) checkName() {
	i := slices.IndexFunc(c.at.named, func(command namedCommand) bool { return command.name == c.job.Once })
	recent := i >= 0
	switch {
	case recent && c.at.named[i].digest != "":
		c.answerRepeat(c.at.named[i].digest)
	case !recent && len(c.at.named) < onceKept: // None has been dropped from memory yet.
		c.decide()
	case !c.indexed:
		c.createIndex()
	default:
		c.findNamed(func(events []storedEvent) {
			switch {
			case len(events) == 0 && !recent:
				c.decide()
			case len(events) == 0:
				c.refuseName("a command whose events are trimmed, so it cannot be compared with this one")
			case events[0].OnceDigest != nil:
				c.answerRepeat(*events[0].OnceDigest)
			default:
				c.compareByEvents(events)
			}
		})
	}
}

func (c *child[S, C, E]) answerRepeat(digest string) {
	if digest == c.digest {
		c.answerWithState(true)
	} else {
		c.refuseName("another command")
	}
}

func (c *child[S, C, E]) refuseName(usedFor string) {
	c.fail(messages.ErrConflict.Errorf("%q has used the Once name %q for %s: nothing was stored",
		c.key, c.job.Once, usedFor))
}

// createIndex is left until an entity needs the index, so that other streams do not pay for it.
// The job goes on whatever the reply is, since a lookup without the index is only slower.
func (c *child[S, C, E]) createIndex() {
	c.indexed = true
	request := &messages.CreateIndex{
		ID: c.nextID(), Name: c.Stream + "_once", Relation: c.events,
		Columns: []string{"entity", "once"}, IfAbsent: true,
	}
	c.ask(request, func(reply messages.Reply) {
		if failed, ok := reply.(*messages.Failed); ok {
			c.ctx.Logger().Warn("leat: the index of Once names was not created",
				"stream", c.Stream, "cause", failed.Err)
		}
	})
}

// findNamed finds the events of the last command with the job's name, up to the entity's position, and passes
// them to then.
func (c *child[S, C, E]) findNamed(then func([]storedEvent)) {
	scan := c.eventScan()
	scan.Keys = nil
	scan.Filters = []messages.Filter{
		{Column: "entity", Operator: messages.Equal, Values: []any{c.key}},
		{Column: "once", Operator: messages.Equal, Values: []any{c.job.Once}},
		{Column: "number", Operator: messages.LessOrEqual, Values: []any{c.at.number}},
	}
	var found []storedEvent
	c.scan(scan, func(page *messages.Batch) error {
		events, err := messages.Decode[storedEvent](page)
		for _, e := range events {
			if len(found) > 0 && e.Number != found[len(found)-1].Number+1 {
				found = nil // The first storage format can have one name for several commands.
			}
			found = append(found, e)
		}
		return err
	}, func(err error) {
		if err != nil {
			c.fail(err)
		} else {
			then(found)
		}
	})
}

// compareByEvents answers a repeat of a name that has no digest. The command is the same if it
// causes the stored events, given the state before them or, if that was trimmed, the latest.
func (c *child[S, C, E]) compareByEvents(stored []storedEvent) {
	compare := func(at position) {
		if c.causes(at, stored) {
			c.answerWithState(true)
		} else {
			c.refuseName("a command that caused other events than this one would")
		}
	}
	first := stored[0]
	if first.Number == 1 {
		compare(position{})
		return
	}
	scan := c.eventScan()
	scan.Through = first.Seq - 1
	c.foldScan(position{}, scan, func(before position, err error) {
		switch {
		case err == nil && before.number == first.Number-1:
			compare(before)
		case err == nil, errors.Is(err, errGap), errors.Is(err, messages.ErrTrimmed):
			compare(c.at)
		default:
			c.fail(err)
		}
	})
}

// causes reports whether the job's command causes some stored events at a position.
func (c *child[S, C, E]) causes(at position, stored []storedEvent) bool {
	events, _, err := c.decideAt(at)
	return err == nil && slices.EqualFunc(events, stored, func(event E, e storedEvent) bool {
		upgraded, err := c.Event(e.row(c.key).Record)
		if err != nil {
			return false
		}
		want, wantErr := c.record(upgraded)
		got, gotErr := c.record(event)
		return wantErr == nil && gotErr == nil && got.Type == want.Type && bytes.Equal(got.Payload, want.Payload)
	})
}
