package live

import (
	"encoding/binary"

	"github.com/leatdb/leat/actors/internal/deliver"
	"github.com/leatdb/leat/journal"
)

// A plan has the plain views that its query names as they were defined when it was made. So the query starts afresh
// when one is replaced, and ends when one is dropped.

// watchViews has the actor woken when one of the attempt's views changes.
func (q *query) watchViews() {
	q.viewWatcher.Watch(q.views, nil)
	if q.viewWatcher.Changed {
		q.self.Wake()
	}
}

// checkViews returns the error with which to go on if one of the attempt's views is no longer as it was planned on.
func (q *query) checkViews(state *journal.State) error {
	if err := checkExist(q.views, state); err != nil {
		return err
	}
	for _, view := range q.views {
		if state.Relation(view.Generation()).Version() != view.Version() {
			q.plannedOn = q.views // it may have other sources now
			return deliver.ErrRestart
		}
	}
	return nil
}

// appendDefinitions appends bytes that change whenever one of some views is replaced.
func appendDefinitions(dst []byte, views []*journal.Relation) []byte {
	for _, view := range views {
		dst = binary.AppendUvarint(dst, view.Generation())
		dst = binary.AppendUvarint(dst, uint64(view.Version().Number))
	}
	return dst
}
