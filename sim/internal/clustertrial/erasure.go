package clustertrial

import (
	"fmt"
	"slices"

	"github.com/leatdb/leat/messages"
)

// people is a stream whose rows are erased, one at a time.
var people = messages.Target{Name: "people"}

// secretRow has random text, so that no compression hides it from a search of a disk.
type secretRow struct {
	Person int64
	Text   string
}

// secret is a row that is known to have been stored.
type secret struct {
	secretRow
	asked, erased bool
}

func (t *trial) storeOrErase() {
	c := t.freeClient()
	kept := slices.DeleteFunc(slices.Clone(t.secrets), func(s *secret) bool { return s.erased })
	switch {
	case c == nil:
	case len(kept) > 0 && t.oneIn(2):
		t.erase(c, pick(t, kept...))
	default:
		r := secretRow{int64(t.sent), fmt.Sprintf("%016x", t.Rand.Uint64())}
		request := &messages.Append{Relation: people, Rows: messages.Structs([]secretRow{r})}
		t.ask(c, "write of "+r.Text, request, func(messages.Reply) {
			t.secrets = append(t.secrets, &secret{secretRow: r})
		})
	}
}

// erase requires each member to have wiped the row by the time of the answer, unless the answer names that member.
func (t *trial) erase(c *client, s *secret) {
	s.asked = true
	request := &messages.Erase{Relation: people}
	request.Filters = []messages.Filter{{Column: "person", Operator: messages.Equal, Values: []any{s.Person}}}
	// One that was behind at any time since may have had its disk put back after it was wiped, or may not be a member.
	sound := t.nodesThat(func(n *node) bool { return n.wanted && !n.behind })
	losses := t.losses
	what := "erasure of " + s.Text
	t.send(c, what, request, nil, func(reply messages.Reply, err *messages.Error) {
		storageFailed := t.damaged || slices.ContainsFunc(t.nodes, (*node).hasMetFault)
		if err != nil {
			if err.Code != messages.ErrOutcomeUnknown || !storageFailed { // it says that files may have the rows
				t.checkFailure(c, what, err)
			}
			return
		}
		t.Trace.Count("path: erasure answered")
		s.erased = true
		pending := reply.(*messages.Done).Receipt.PendingNodes.List()
		for _, n := range sound {
			if slices.Contains(pending, n.Address) {
				t.Trace.Count("path: erasure pending at a node")
			} else if holder := n.Holder([]byte(s.Text)); holder != "" && n.wanted && !n.leaving && t.losses == losses {
				t.violate(erased, "%s is erased, and %s is not pending, yet has it in %s", s.Text, n.Address, holder)
			}
		}
	})
}

// hasMetFault reports whether one has struck the node, or its use of the archive.
func (n *node) hasMetFault() bool {
	return n.TotalFaults > 0 || n.Archive != nil && n.Archive.Faults > 0
}

func (t *trial) checkSecrets(c *client) {
	readRows(t, c, &messages.Scan{Relation: people}, func(rows []secretRow) {
		for _, s := range t.secrets {
			if there := slices.Contains(rows, s.secretRow); there && s.erased {
				t.violate(erased, "%s is erased, and %s reads it", s.Text, c.name)
			} else if !there && !s.asked {
				t.violate(durable, "%s was not erased, and %s does not read it", s.Text, c.name)
			}
		}
	})
}

// allErased reports whether the nodes that were pending have caught up too.
func (t *trial) allErased() bool { return t.describeUnerased() == "" }

// describeUnerased says where a node still has a secret that was erased, if any does.
func (t *trial) describeUnerased() string {
	for _, s := range t.secrets {
		if !s.erased {
			continue
		}
		for _, n := range t.wanted() {
			if holder := n.Holder([]byte(s.Text)); holder != "" {
				return fmt.Sprintf("%s is erased, and %s has it in %s\n", s.Text, n.Address, holder)
			}
		}
	}
	return ""
}
