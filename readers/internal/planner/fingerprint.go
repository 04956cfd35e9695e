//go:build cgo

package planner

import (
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/duck"
	"github.com/leatdb/leat/readers/statement"
)

// fingerprint ties a cursor to a query, and to the types and values of its parameters. Most Go values
// have a type by themselves. Others get one from where they stand in the query, and for those it uses
// bound, which is the parameters as DuckDB received them.
//
// Users store cursors, so what is hashed here must not change.
func fingerprint(s plan.Statement, query statement.Live, bound []duck.Typed) uint64 {
	var params []string
	var ownValues []string // each parameter as it reads with no help from the query
	allTyped := true
	for name, param := range statement.Parameters(s.Params) {
		t, cell, err := duck.Argument(param, messages.Type{})
		if err != nil {
			allTyped = false
			continue
		}
		value := fmt.Sprintf("%s %x", t, cell)
		params = append(params, fmt.Sprintf("%q %s", name, value))
		ownValues = append(ownValues, value)
	}
	slices.Sort(params)
	for position, argument := range bound {
		value := fmt.Sprintf("%s %x", argument.Type, argument.Cell)
		if !allTyped || hasSeveralReadings(argument.Type) && !slices.Contains(ownValues, value) {
			params = append(params, fmt.Sprint(position, " ", value))
		}
	}
	hash := fnv.New64a()
	fmt.Fprintf(hash, "%t %q %q", query.Historical, query.Query.Spelling(s.Text), params)
	return hash.Sum64()
}

// hasSeveralReadings reports whether two parameters that are equal by themselves may differ once they
// have this type. A text is either bytes or their base64, and one instant has a date in each zone.
func hasSeveralReadings(t messages.Type) bool {
	kinds := []messages.Kind{messages.KindBlob, messages.KindBytes, messages.KindJSON, messages.KindDate}
	return len(t.Fields) > 0 || slices.Contains(kinds, t.Kind)
}
