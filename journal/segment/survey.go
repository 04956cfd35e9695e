package segment

import (
	"context"
	"errors"
	"math"

	"github.com/leatdb/leat/messages"
)

// Survey calls visit with each stripe that is whole, however damaged the others are. The stripe has the rows from
// first up to, but without, end. If the layout is stamped, seqs has each one's _leat_seq, which is 0 for a blank.
func (r *Reader) Survey(ctx context.Context, visit func(first, end int, seqs []uint64)) error {
	for row := 0; row < r.info.Rows; {
		if err := ctx.Err(); err != nil {
			return err
		}
		end, seqs, err := r.checkStripe(row)
		switch {
		case err == nil:
			visit(row, end, seqs)
		case !errors.Is(err, messages.ErrCorrupt):
			return err
		}
		if end <= row { // the directory is damaged
			break
		}
		row = end
	}
	return nil
}

// checkStripe reads all of the stripe that begins at a row. It returns its end, if that is known, even with an error.
func (r *Reader) checkStripe(first int) (end int, seqs []uint64, err error) {
	s, err := r.openStripe(first, true)
	if err != nil {
		return s.end, nil, err
	}
	defer s.release()
	for row := first; row < s.end; {
		batch, _, err := r.Read(row, s.end, math.MaxInt)
		if err != nil {
			return s.end, nil, err
		}
		row += batch.Len()
	}
	if !r.layout.Stamped {
		return s.end, nil, nil
	}
	ref := readRef(s.record, s.shape.seq)
	body, err := s.body(ref.body, ref.compressed)
	if err != nil {
		return s.end, nil, err
	}
	seqs = make([]uint64, s.end-first)
	readDeltas(seqs, body)
	return s.end, seqs, nil
}
