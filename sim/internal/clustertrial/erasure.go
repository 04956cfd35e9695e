package clustertrial

import (
	"fmt"
	"slices"

	"github.com/leatdb/leat/messages"
)

// This file writes secrets, erases them, and searches the nodes' disks for their bytes.

var secrets = messages.Target{Name: "secrets"}

type secret struct{ Text string }

// erasures is the secrets that have been acknowledged, oldest first.
type erasures struct {
	kept, erased []string
}

func (t *trial) writeSecret() {
	c := t.freeClient()
	if c == nil {
		return
	}
	text := fmt.Sprintf("%016x", t.Rand.Uint64()) // compression leaves it as it is
	write := &messages.Append{Relation: secrets, Rows: messages.Structs([]secret{{text}})}
	t.ask(c, "secret", write, func(messages.Reply) { t.kept = append(t.kept, text) })
}

func (t *trial) eraseSecret() {
	c := t.freeClient()
	if c == nil || len(t.kept) == 0 {
		t.writeSecret()
		return
	}
	text := t.kept[0]
	t.kept = t.kept[1:]
	erase := &messages.Erase{Relation: secrets, Selection: messages.Selection{Keys: []messages.Key{{text}}}}
	t.ask(c, "erasure of "+text, erase, func(reply messages.Reply) {
		t.erased = append(t.erased, text)
		t.checkErased(text, reply.(*messages.Done).Receipt.PendingNodes.List())
	}, messages.ErrOutcomeUnknown)
}

// checkErased requires an erasure's answer to name each member that still has the rows.
func (t *trial) checkErased(text string, pending []string) {
	if len(pending) > 0 {
		t.Trace.Count("path: erasure reports a node")
	}
	for _, n := range t.wanted() {
		holder := n.Holder([]byte(text))
		// A disk that is put back has the rows again, and a node that is behind may not be a member yet.
		if holder != "" && !n.behind && !slices.Contains(pending, n.Address) {
			t.violate(erased, "%s is not among the pending %q, and %s has %s", n.Address, pending, holder, text)
		}
	}
}

// awaitErasures requires every member to have done them all in the end.
func (t *trial) awaitErasures() {
	t.await("no node has an erased row", func() bool {
		return !slices.ContainsFunc(t.wanted(), func(n *node) bool {
			return slices.ContainsFunc(t.erased, func(text string) bool { return n.Holder([]byte(text)) != "" })
		})
	})
}
