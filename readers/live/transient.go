package live

// withoutTransient takes out of a commit's changes each row that one of them adds and a later
// one removes. No query ever sees such a row. It reports whether there was any.
func withoutTransient(before, after [][]byte) (found bool) {
	added := map[string][]int{} // the changes that have added each row
	for i := range before {
		adders := added[string(before[i])]
		if before[i] != nil && len(adders) > 0 {
			adder := adders[len(adders)-1]
			added[string(before[i])] = adders[:len(adders)-1]
			// The two changes become one, in the place of the later.
			before[i] = before[adder]
			before[adder], after[adder] = nil, nil
			found = true
		}
		if after[i] != nil {
			added[string(after[i])] = append(added[string(after[i])], i)
		}
	}
	return found
}
