package leat

import (
	"context"

	"github.com/leatdb/leat/actors/blocking"
	"github.com/leatdb/leat/messages"
)

// EraseOption is an option of [DB.Erase]: [Key], [Where], [Cascade], [Only] or [PendingNodes].
type EraseOption interface{ ScanOption }

type notOfScans struct{}

func (notOfScans) applyToScan(*messages.Scan) error {
	return ErrInvalid.Errorf("a scan takes none of Cascade, Only and PendingNodes")
}

type onlyOption struct{ notOfScans }

// Only has an erasure leave the targets of transforms as they are.
func Only() EraseOption { return onlyOption{} }

type pendingOption struct {
	notOfScans
	into *[]string
}

// PendingNodes has an erasure in a cluster give the addresses of the nodes that have yet to do it. Each does so when it
// catches up.
func PendingNodes(into *[]string) EraseOption { return pendingOption{into: into} }

// Erase removes the rows of a stream or a table that [Key] and [Where] pick, with their whole history and all that
// views have made of them. It returns how many went, once no file of the store has them. Earlier backups still do.
// It needs no SQL, and is safe to repeat.
//
// If a transform has read the relation, the error is [ErrConflict] unless it is given [Cascade] or [Only].
func (db *DB) Erase(ctx context.Context, name string, options ...EraseOption) (uint64, error) {
	request, picked := &messages.Erase{Relation: messages.Target{Name: name}}, new(messages.Scan)
	var pending *[]string
	for _, option := range options {
		switch o := option.(type) {
		case pendingOption:
			pending = o.into
		case cascadeOption:
			request.Cascade = true
		case onlyOption:
			request.Only = true
		default:
			if err := option.applyToScan(picked); err != nil {
				return 0, err
			}
		}
	}
	if picked.From != (messages.Start{}) || picked.Through != 0 || picked.Columns != nil {
		return 0, ErrInvalid.Errorf("Erase takes only Key, Where, Cascade, Only and PendingNodes")
	}
	request.Selection = picked.Selection
	done, err := blocking.Await[messages.Done](ctx, db.to, request)
	if pending != nil {
		*pending = done.Receipt.PendingNodes.List()
	}
	return done.Receipt.Erased, err
}
