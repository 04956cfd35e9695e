package rows

// Each name in this file has moved, and stays only until its callers have followed.

// EncodedRow is [Encoded].
func (b *Batch) EncodedRow(i int) []byte { return Encoded(b, i) }

// Pick is [Pick].
func (b *Batch) Pick(rows []int) *Batch { return Pick(b, rows) }
