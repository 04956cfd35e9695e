package rewrite

import "strings"

// This file follows keys through lambdas and maps.

// callWithLambda returns the key that a function gives whose second argument is a lambda over its first.
func (t *keyTracer) callWithLambda(name string, arguments []node, at *keyScope) identity {
	element, lambda := t.each(arguments[:1], at)[0], arguments[1]
	others := t.each(arguments[2:], at)
	switch {
	case strings.HasSuffix(name, "filter"):
		t.lambda(lambda, at, element)
		return element
	case strings.HasSuffix(name, "reduce"):
		start := element
		if len(others) > 0 {
			start = others[0]
		}
		return anyKey(start, t.lambda(lambda, at, start, element))
	}
	return t.lambda(lambda, at, element)
}

// lambda checks a lambda, given the keys in its first parameters, and returns the key that it gives.
func (t *keyTracer) lambda(n node, at *keyScope, given ...identity) identity {
	var parameters keyTable
	for i, name := range parametersOf(n) {
		parameters.columns = append(parameters.columns, keyColumn{name: name})
		if i < len(given) {
			parameters.columns[i].key = given[i]
		}
	}
	return asOne(t.expression(child(n, "expr"), &keyScope{outer: at, tables: []keyTable{parameters}}))
}

// A map counts as a struct with these fields, which no query can name.
const (
	mapKeys   = "\x00keys"
	mapValues = "\x00values"
)

func mapOf(keys, values identity) identity {
	return identity{fields: map[string]identity{mapKeys: keys, mapValues: values}}
}

// lookUp checks what is looked for in a map, and returns the key that is found.
func (t *keyTracer) lookUp(in, sought identity) identity {
	t.compare([]identity{in.fields[mapKeys]}, []identity{sought})
	return in.fields[mapValues]
}

// callOnMaps returns the key that a function gives, if it is one that makes or reads a map.
func (t *keyTracer) callOnMaps(name string, arguments []identity) (_ identity, isOfMaps bool) {
	var given [3]identity
	copy(given[:], arguments)
	first := given[0]
	switch name {
	case "map":
		return mapOf(first, given[1]), true
	case "histogram":
		return mapOf(first, identity{}), true
	case "map_from_entries":
		return mapOf(anyKey(first.field("key"), first.field("k"), first.field("1")),
			anyKey(first.field("value"), first.field("v"), first.field("2"))), true
	case "map_entries":
		entry := map[string]identity{"key": first.fields[mapKeys], "value": first.fields[mapValues]}
		return identity{fields: entry}, true
	case "map_keys":
		return first.fields[mapKeys], true
	case "map_values":
		return first.fields[mapValues], true
	case "map_extract", "map_extract_value", "element_at":
		return t.lookUp(first, given[1]), true
	case "map_contains_value":
		t.compare([]identity{first.fields[mapValues]}, given[1:])
		return identity{}, true
	case "map_contains", "map_contains_entry":
		t.compare([]identity{t.lookUp(first, given[1])}, given[2:])
		return identity{}, true
	case "contains": // it takes a list too
		t.lookUp(first, given[1])
	}
	return identity{}, false
}
