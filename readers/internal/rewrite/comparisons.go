package rewrite

import "slices"

// compareExactly makes an expression exact if it compares a value with text or a time that DuckDB would
// round or misread. Its parts have been rewritten.
func (w *walker) compareExactly(n node) error {
	if parts := w.splitComparison(n); parts != nil {
		return w.becomeComparisons(n, parts, elements[node](parts["children"]))
	}
	if spelled, comparisons := w.spellOut(n); spelled != nil {
		return w.becomeComparisons(n, spelled, comparisons)
	}
	checks, err := w.fractionChecks(n)
	if err != nil {
		return err
	}
	if x, form := w.exactForms(n); x != nil && !isUntyped(x) {
		onType, err := w.checksOnType(x, form)
		if err != nil {
			return err
		}
		checks = append(checks, onType...)
	}
	if checks == nil {
		return w.typeList(n)
	}
	written := aliased(n, "")
	if err := w.typeList(written); err != nil {
		return err
	}
	// A subquery runs even in a branch that is never taken, and its cast of the list would refuse to round.
	if candidates := unnestedIn(written); isCallOf(candidates, "cast_to_type") {
		var unused []any
		for _, check := range elements[node](checks) {
			unused = append(unused, when(child(check, "when_expr"), null()))
		}
		become(candidates, caseOf(unused, candidates))
	}
	become(n, caseOf(checks, written))
	w.edits++
	return nil
}

// becomeComparisons replaces an expression with another, and makes some comparisons inside that one exact.
func (w *walker) becomeComparisons(n, other node, comparisons []node) error {
	if err := w.allowCopies(1, other); err != nil {
		return err
	}
	for _, part := range comparisons {
		if err := w.compareExactly(part); err != nil {
			return err
		}
	}
	become(n, other)
	w.edits++
	return nil
}

// splitComparison returns a BETWEEN or an IN as plain comparisons, if a value in it needs that.
func (w *walker) splitComparison(n node) node {
	switch children := elements[node](n["children"]); n["type"] {
	case "COMPARE_BETWEEN":
		input, lower, upper := child(n, "input"), child(n, "lower"), child(n, "upper")
		all := []node{input, lower, upper}
		// A time is rounded down, which changes nothing at the upper end.
		if w.mayRound(input) || w.mayRound(lower) || slices.ContainsFunc(all, w.hasFraction) ||
			slices.ContainsFunc(all, w.holdsMisread) {
			return conjunction("AND", comparison("COMPARE_GREATERTHANOREQUALTO", input, lower),
				comparison("COMPARE_LESSTHANOREQUALTO", clone(input), upper))
		}
	case "COMPARE_IN":
		sought, candidates := children[0], children[1:]
		if w.mayRound(sought) && !slices.ContainsFunc(candidates, isUntyped) ||
			w.hasFraction(sought) && slices.ContainsFunc(candidates, w.givesType) ||
			slices.ContainsFunc(children, w.holdsMisread) {
			either := []node{constant("BOOLEAN", "false")}
			for _, candidate := range candidates {
				either = append(either, comparison("COMPARE_EQUAL", clone(sought), candidate))
			}
			return conjunction("OR", either...)
		}
	}
	return nil
}

// spellOut returns an expression that hides comparisons as one that shows them, and those comparisons.
// It returns nil if none of them could be inexact.
func (w *walker) spellOut(n node) (spelled node, comparisons []node) {
	if n["class"] == "COMPARISON" {
		return w.compareParts(text(n, "type"), child(n, "left"), child(n, "right"))
	}
	sides := argumentsOf(n)
	mayBeInexact := func(side node) bool { return w.hasFraction(side) || w.mayRound(side) || w.holdsMisread(side) }
	if !isCallOf(n, "nullif") || len(sides) != 2 || !slices.ContainsFunc(sides, mayBeInexact) {
		return nil, nil
	}
	equal := comparison("COMPARE_EQUAL", clone(sides[0]), sides[1])
	return choice(sides[0], when(equal, null())), []node{equal}
}
