package trial

import (
	"maps"
	"slices"

	"github.com/leatdb/leat/messages"
)

// claimHistory is a relation with a unique column, as its commits are replayed.
type claimHistory struct {
	*claims
	changes []claim         // by sequence number, from 1
	current map[int64]claim // by a table's primary key, or a stream's sequence number
}

// checkClaims replays each relation with a unique column, when all is quiet.
func (t *trial) checkClaims() {
	for _, c := range t.claims {
		if !c.created {
			continue
		}
		h, reader := &claimHistory{claims: c, current: map[int64]claim{}}, t.localWriter()
		reader.ask(func(id uint64) (messages.Request, *exchange) {
			what := "replay " + c.definition.Name
			take := func(step *messages.Commit) {
				switch step.Marker {
				case "":
					t.replayClaims(h, step)
				case messages.CaughtUp:
					t.checkClaimWrites(h)
					reader.cancel(id)
				}
			}
			ended := func(err *messages.Error) {
				if err != nil {
					t.checkFailure(what, err, nil)
				}
			}
			request := &messages.Subscribe{ID: id, Relation: c.target(), From: messages.Start{Beginning: true}}
			return request, &exchange{what: what, reply: eachStep(take, ended)}
		})
	}
	t.settle()
}

func (t *trial) replayClaims(h *claimHistory, step *messages.Commit) {
	for _, row := range decode[claim](t, step.Rows) {
		h.changes = append(h.changes, row)
		if h.definition.Kind != messages.Table {
			row.ID = int64(len(h.changes))
		}
		h.current[row.ID] = row
	}
	if step.More || !h.constrained || step.Last < h.since {
		return
	}
	seen := map[int64]bool{}
	for _, id := range slices.Sorted(maps.Keys(h.current)) {
		value := h.current[id].Value
		if value == nil {
			continue
		}
		if seen[*value] {
			t.violate(unique, "%s has two rows with %d at number %d", h.definition.Name, *value, step.Last)
		}
		seen[*value] = true
	}
}

// checkClaimWrites compares what writers were told with the whole history.
func (t *trial) checkClaimWrites(h *claimHistory) {
	for i, w := range h.writes {
		name := h.definition.Name
		stored := slices.ContainsFunc(h.changes, func(row claim) bool { return row.Write == i })
		switch {
		case w.stored && !stored:
			t.violate(durable, "write %d to %s is lost", i, name)
		case w.refused && stored:
			t.violate(honest, "write %d to %s is stored, though it was refused", i, name)
		case w.holder > 0 && !h.hasValueOf(w):
			t.violate(unique, "write %d to %s is refused for number %d, which has none of its values",
				i, name, w.holder)
		}
	}
}

func (h *claimHistory) hasValueOf(w *claimWrite) bool {
	if w.holder > uint64(len(h.changes)) {
		return false
	}
	held := h.changes[w.holder-1].Value
	wants := func(row claim) bool { return row.Value != nil && *row.Value == *held }
	return held != nil && slices.ContainsFunc(w.rows, wants)
}
