package entity

import (
	"maps"
	"slices"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/leatdb/leat/messages"
)

// laterColumns are those that relations made by earlier releases lack. They are added when the entities start.
var laterColumns = []string{"once_digest", "once_digests", "shape"}

// splitLacking splits a definition into the later columns that a stored relation lacks, and the rest.
func splitLacking(want, stored messages.Definition) (rest messages.Definition, lacking []messages.Column) {
	rest = want
	rest.Columns = nil
	for _, column := range want.Columns {
		sameName := func(c messages.Column) bool { return messages.FoldName(c.Name) == column.Name }
		if slices.Contains(laterColumns, column.Name) && !slices.ContainsFunc(stored.Columns, sameName) {
			lacking = append(lacking, column)
		} else {
			rest.Columns = append(rest.Columns, column)
		}
	}
	return rest, lacking
}

// declare creates or checks the next relation, unless that is in progress.
func (p *parent[S, C, E]) declare(ctx actor.Context) {
	if !p.declaring {
		p.declaring = true
		ctx.Request(p.store, &messages.Create{Definition: p.definitions[len(p.declared)], IfAbsent: true})
	}
}

func (p *parent[S, C, E]) described(ctx actor.Context, stored messages.Relation) {
	if !p.declaring || messages.FoldName(stored.Name) != messages.FoldName(p.definitions[len(p.declared)].Name) {
		return // The reply is to a request from before this actor restarted.
	}
	rest, lacking := splitLacking(p.definitions[len(p.declared)], stored.Definition)
	if err := rest.Fits(stored.Definition); err != nil {
		p.undeclared(ctx, err)
		return
	}
	target := messages.Target{Name: stored.Name, Generation: stored.Generation}
	if len(lacking) > 0 {
		add := messages.AddColumn{Column: lacking[0], IfAbsent: true}
		ctx.Request(p.store, &messages.Alter{Relation: target, Change: add})
		return
	}
	p.declaring = false
	p.declared = append(p.declared, target)
	if len(p.declared) < len(p.definitions) {
		p.declare(ctx)
		return
	}
	p.events = p.declared[0]
	if probing := p.slots[""]; probing != nil {
		delete(p.slots, "")
		p.answer(ctx, probing.held[0], new(Reply[S]))
	}
	for _, key := range slices.Sorted(maps.Keys(p.slots)) {
		p.dispatch(ctx, p.slots[key])
	}
}

// undeclared fails the requests that waited for the relations. The next one tries again.
func (p *parent[S, C, E]) undeclared(ctx actor.Context, cause error) {
	if !p.declaring {
		return
	}
	p.declaring = false
	// An unknown outcome is that of the declaration. No command has been tried.
	if coded := messages.ErrUnavailable.Wrap(cause); coded.Code == messages.ErrOutcomeUnknown {
		cause = messages.ErrUnavailable.Errorf("%q could not be created: %s", p.Stream, coded.Message)
	}
	p.failAll(ctx, cause)
}
