package actors

import (
	"errors"
	"slices"
	"strings"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
)

// A maintainer notes when it stops, and when it has caught up again, and tells the routers of all
// that its output feeds. Subscribers and live queries give a router the stall that they know of,
// which it compares both then and at each such change. So none can miss one.

// stallsChanged tells a router that its relation may have stalled or resumed.
type stallsChanged struct{}

// stallOf returns why a relation is not being kept up to date, or "" if it is.
func (w *crew) stallOf(generation uint64) string {
	state := w.store.journal.State()
	writers := state.Writers(generation)
	if len(writers) == 0 {
		return ""
	}
	writers = upstream(state, writers)
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, writer := range writers {
		if p := w.posts[writer]; p != nil && p.stall != "" {
			return p.stall
		}
	}
	return ""
}

// setStall notes why a maintainer has stopped or, with no reason, that it has caught up.
func (w *crew) setStall(maintainer uint64, reason string) {
	w.mu.Lock()
	p := w.posts[maintainer]
	changed := p != nil && p.stall != reason
	if changed {
		p.stall = reason
	}
	w.mu.Unlock()
	if changed {
		w.announceStalls(maintainer)
	}
}

// announceStalls tells the routers of a maintainer's output, and of all that is derived from that.
func (w *crew) announceStalls(maintainer uint64) {
	var outputs []uint64
	w.mu.Lock()
	if p := w.posts[maintainer]; p != nil {
		outputs = append(outputs, p.output)
	}
	w.mu.Unlock()
	state := w.store.journal.State()
	for i := 0; i < len(outputs); i++ {
		for _, generation := range state.Maintained() {
			if r := state.Relation(generation); slices.Contains(r.Derived.Sources, outputs[i]) {
				outputs = with(outputs, r.Output())
			}
		}
		w.store.relations.sendIfRunning(outputs[i], stallsChanged{}, func(h *handle) **ref { return &h.router })
	}
}

// declare notes that a call is bringing a transform its function, until the call is answered. The
// maintainer starts before it has the function, and that is no stall to tell anyone of.
func (w *crew) declare(c *call, name string) {
	name = messages.FoldName(name)
	w.mu.Lock()
	w.declaring = append(w.declaring, name)
	w.mu.Unlock()
	sink := c.sink
	c.sink = sinkFunc(func(reply messages.Reply) {
		defer sink.Deliver(reply, true)
		own, _ := w.store.journal.State().Lookup(messages.Target{Name: name})
		w.mu.Lock()
		i := slices.Index(w.declaring, name)
		w.declaring = slices.Delete(w.declaring, i, i+1)
		var left *ref // without its function, since the call failed
		if own != nil && w.posts[own.Generation()] != nil && w.posts[own.Generation()].function == nil {
			left = w.posts[own.Generation()].ref
		}
		w.mu.Unlock()
		if left != nil {
			left.send(attached{})
		}
	})
}

// expectsFunction reports whether a transform that lacked its function has it by now, or is about to.
func (w *crew) expectsFunction(transform uint64) bool {
	own := w.store.journal.State().Relation(transform)
	w.mu.Lock()
	defer w.mu.Unlock()
	return own == nil || w.posts[transform].function != nil || slices.Contains(w.declaring, messages.FoldName(own.Name))
}

// toldStall is the reason for the stall that a consumer has been told of, or "" if it knows of none.
type toldStall string

// update returns the marker, if one is needed, that tells the consumer of a reason or that there is
// none. at is a step with the consumer's position.
func (t *toldStall) update(reason string, at messages.Commit) []messages.Commit {
	if reason == string(*t) {
		return nil
	}
	*t = toldStall(reason)
	step := messages.Commit{Marker: messages.Stalled, Reason: reason, Last: at.Last, Time: at.Time, Cursor: at.Cursor}
	if reason == "" {
		step.Marker = messages.Resumed
	}
	return []messages.Commit{step}
}

// sourceStalls returns, for each of a live query's sources, why it is behind at a cut's moment, or "".
func (a *live) sourceStalls(state *journal.State) []string {
	stalls := make([]string, len(a.sources))
	for i, source := range a.sources {
		stalls[i] = a.store.crew.stallOf(source.Generation())
		_, err := state.Find(messages.Target{Name: source.Name})
		if stalls[i] == "" && errors.Is(err, messages.ErrStalled) { // it has resumed since
			stalls[i] = stallReason(err)
		}
	}
	return stalls
}

func stallReason(err error) string {
	return strings.ToValidUTF8(messages.ErrStalled.Wrap(err).Message, "\uFFFD") // a function's error may be any bytes
}
