//go:build cgo

package readers

import (
	"encoding/json"
	"fmt"

	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// checkConditions refuses a subscription's WHERE if its filters might pass other rows than it would in a query. What
// is wrong in any other way is left to the store.
func checkConditions(state *journal.State, r *messages.CreateSubscription) error {
	source, err := state.Find(r.Relation)
	if err != nil {
		return err
	}
	for _, f := range r.Filters {
		column, err := source.Column(f.Column)
		if err != nil {
			return hintColumn(err, state, r.Relation, f.Column)
		}
		for _, value := range f.Values {
			if !comparesExactly(column.Type, value) {
				return messages.ErrUnsupported.Errorf(
					"a subscription cannot compare the %s column %q with %.40q exactly",
					column.Type, column.Name, fmt.Sprint(value))
			}
		}
	}
	return nil
}

func comparesExactly(t messages.Type, value any) bool {
	_, isBool := value.(bool)
	_, isNumber := value.(json.Number)
	switch t.Kind {
	case messages.KindBoolean:
		return isBool
	case messages.KindInteger, messages.KindBigInt, messages.KindUBigInt, messages.KindHugeInt,
		messages.KindDecimal, messages.KindFloat, messages.KindDouble:
		return isNumber
	case messages.KindText, messages.KindUUID, messages.KindDate, messages.KindTime, messages.KindInterval,
		messages.KindTimestamp, messages.KindTimestampTZ, messages.KindTimestampNS:
		_, between, _ := codec.Operand(t, value)
		return !isBool && !isNumber && !between
	}
	return false
}
