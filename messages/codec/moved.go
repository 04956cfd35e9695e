package codec

// Each name in this file has moved, and stays only until its callers have followed.

// Storable is [Storable].
func (t Type) Storable() Type { return Storable(t) }

// Operand is [Operand].
func (t Type) Operand(v any) (cell []byte, between bool, err error) { return Operand(t, v) }

// CheckKey is [CheckKey].
func (t Type) CheckKey(v any) error { return CheckKey(t, v) }

// ParseTicks is [ParseTicks].
func (k Kind) ParseTicks(text string) (int64, bool) { return ParseTicks(k, text) }
