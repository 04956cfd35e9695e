package provider

import (
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/cluster"

	"github.com/leatdb/leat/messages"
)

// storedName returns a name that an actor has in every life, and panics if there is none.
func storedName(ctx actor.Context) string {
	id := ctx.Self().Id
	if !isGenerated(id, atomic.LoadUint64(&ctx.ActorSystem().ProcessRegistry.SequenceID)) {
		return id
	}
	if grain := grainOf(ctx); grain != nil {
		return "grain:" + url.PathEscape(grain.Kind) + "/" + grain.Identity
	}
	panic(messages.ErrInvalid.Errorf("the name %q has a number that Proto.Actor generated, so another life would not "+
		"find its events: start the actor and its ancestors with SpawnNamed, and end no name in $ and letters or "+
		"digits", id))
}

// grainOf returns nil for an actor that no cluster activated.
func grainOf(ctx actor.Context) (grain *cluster.ClusterIdentity) {
	// The cluster package has no way to ask that does not panic when the answer is no.
	defer func() { _ = recover() }()
	return cluster.GetClusterIdentity(ctx)
}

// Proto.Actor ends a generated name with $ and the next value of a counter, in these digits.
const counterDigits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ~+"

var counterSuffix = regexp.MustCompile(`\$([1-9a-zA-Z~+][0-9a-zA-Z~+]{0,9})(?:/|$)`)

// isGenerated reports whether an id, or an ancestor's within it, ends in a value that the counter has had.
func isGenerated(id string, counter uint64) bool {
	// A remote activator puts this before the name that it is given.
	id = strings.Replace(id, "activator/Remote$", "", 1)
	for _, match := range counterSuffix.FindAllStringSubmatch(id, -1) {
		var value uint64
		for _, digit := range match[1] {
			value = value*uint64(len(counterDigits)) + uint64(strings.IndexRune(counterDigits, digit))
		}
		if value <= counter {
			return true
		}
	}
	return false
}
