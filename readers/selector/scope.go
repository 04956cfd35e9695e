package selector

import (
	"slices"

	"github.com/leatdb/leat/messages"
)

// ScopeKeys reads the keys of a token's scope as [Key] does, for the first of its relations that has a routing key.
func ScopeKeys(
	scope messages.Scope, texts []string, describe func(name string) (messages.Relation, error),
) (keys []messages.Key, err error) {
	keyed := messages.Definition{Key: []string{""}} // if none has one, the store says so
	for _, name := range slices.Concat(scope.Read, scope.Write) {
		relation, err := describe(name)
		if err != nil {
			return nil, err
		}
		if len(relation.RoutingKey()) > 0 {
			keyed = relation.Definition
			break
		}
	}
	for _, text := range texts {
		if text == "" { // as from a script's unset variable, and so perhaps shared by users who should share nothing
			return nil, messages.ErrInvalid.Errorf("a key is empty")
		}
		key, err := Key(keyed, text)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, nil
}
