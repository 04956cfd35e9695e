//go:build cgo

package readers

import (
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/leatdb/leat/actors"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/readers/internal/duck"
	"github.com/leatdb/leat/readers/statement"
)

// fingerprint ties a cursor to a query and to the types and values of its parameters. Most values
// have those by themselves. The rest get them from their places in the query, as bound gives them.
func fingerprint(s actors.Statement, query statement.Live, bound []duck.Typed) uint64 {
	var params, alone []string
	allTyped := true
	for name, param := range statement.Parameters(s.Params) {
		t, cell, err := duck.Argument(param, messages.Type{})
		if err != nil {
			allTyped = false
			continue
		}
		value := fmt.Sprintf("%s %x", t, cell)
		params, alone = append(params, fmt.Sprintf("%q %s", name, value)), append(alone, value)
	}
	slices.Sort(params)
	for place, argument := range bound {
		value := fmt.Sprintf("%s %x", argument.Type, argument.Cell)
		if !allTyped || hasSeveralReadings(argument.Type) && !slices.Contains(alone, value) {
			params = append(params, fmt.Sprint(place, " ", value))
		}
	}
	hash := fnv.New64a()
	fmt.Fprintf(hash, "%t %q %q", query.Historical, query.Query.Spelling(s.Text), params)
	return hash.Sum64()
}

// hasSeveralReadings reports whether values that are alike by themselves may differ as this type:
// a text is either bytes or their base64, and one instant has a date in each zone.
func hasSeveralReadings(t messages.Type) bool {
	kinds := []messages.Kind{messages.KindBlob, messages.KindBytes, messages.KindJSON, messages.KindDate}
	return len(t.Fields) > 0 || slices.Contains(kinds, t.Kind)
}
