package schema

// Each name in this file has moved, and stays only until its callers have followed.

// SameKeys is [SameKeys].
func (d Definition) SameKeys(stored Definition) error { return SameKeys(d, stored) }
