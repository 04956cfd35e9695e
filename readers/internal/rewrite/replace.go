package rewrite

import "context"

// checkedReplace is replace(#1, #2, #3) after a check of what it adds. Calls of replace are often nested deeply,
// so a lambda names the arguments, where the check of any other function has copies of them.
const checkedReplace = `list_transform([{whole: #1, sought: #2, put: #3}], lambda _leat_call: replace(
	CASE WHEN _leat_allow_cost('replace', 'bytes',
		(strlen(_leat_call.whole) - strlen(replace(_leat_call.whole, _leat_call.sought, '')))
		* (strlen(_leat_call.put) / greatest(strlen(_leat_call.sought), 1) - 1)
	) THEN _leat_call.whole END, _leat_call.sought, _leat_call.put))[1]`

// mayLengthen reports whether a call of replace with some arguments may give more than it is given.
func (q *Query) mayLengthen(arguments []node) bool {
	if len(arguments) != 3 {
		return false // DuckDB refuses the call
	}
	sought, _ := q.textOf(arguments[1])
	put, isKnown := q.textOf(arguments[2])
	return !isKnown || len(put) > max(1, len(sought))
}

func (q *Query) checkReplace(ctx context.Context, call node) error {
	checked, err := q.expression(ctx, checkedReplace)
	if err != nil {
		return err
	}
	arguments := argumentsOf(call)
	visit(checked, func(n node) bool {
		if !isCallOf(n, "struct_pack") {
			return true
		}
		for i, field := range argumentsOf(n) {
			if arguments[i]["class"] == "PARAMETER" { // a field of a struct suggests no type
				arguments[i] = callOf("cast_to_type", arguments[i], constant("STRING", ""))
			}
			become(field, arguments[i])
		}
		return false
	})
	become(call, checked)
	return nil
}
