package timeline

import (
	"errors"
	"testing"

	"github.com/leatdb/leat/messages"
)

func FuzzCursor(f *testing.F) {
	f.Add(uint64(1), uint32(2), uint64(3), uint64(4), int64(5), string(Position{Epoch: 9}.Cursor()))
	f.Add(^uint64(0), ^uint32(0), ^uint64(0), ^uint64(0), int64(-1), "1AAAA")
	f.Fuzz(func(t *testing.T, epoch uint64, name uint32, generation, last uint64, moment int64, text string) {
		want := Position{Epoch: epoch, Name: NameSum(name), Generation: generation, Stamp: Stamp{last, Moment(moment)}}
		if got, err := ParseCursor(want.Cursor()); err != nil || got != want {
			t.Errorf("%+v reads back as %+v, %v", want, got, err)
		}
		for _, c := range []messages.Cursor{messages.Cursor(text), want.Cursor() + messages.Cursor(text)} {
			p, err := ParseCursor(c)
			if err != nil && !errors.Is(err, messages.ErrInvalid) {
				t.Errorf("%q is refused with %v", c, err)
			}
			if err == nil && p.Cursor() != c {
				t.Errorf("%q is taken for %q", c, p.Cursor())
			}
		}
	})
}

func FuzzEpoch(f *testing.F) {
	f.Add(Epoch{ID: 1 << 63, After: 7}.Encode())
	f.Fuzz(func(t *testing.T, record []byte) {
		first, ok := DecodeEpoch(record)
		if again, _ := DecodeEpoch(first.Encode()); ok && again != first {
			t.Errorf("%+v reads back as %+v", first, again)
		}
	})
}

func TestACursorBelongsToTheEpochOfItsCommit(t *testing.T) {
	original := Epochs{{ID: 1}, {ID: 2, After: 100}}
	parted := Epochs{{ID: 1}, {ID: 3, After: 50}} // a copy that was made at moment 50
	var buffer CursorBuffer
	for moment, shared := range map[Moment]bool{50: true, 51: false, 100: false, 101: false} {
		cursors, commit := Cursors{Epochs: original}, Stamp{Last: 1, Time: moment}
		p, err := ParseCursor(cursors.After(commit))
		if err != nil || !original.Include(p) || parted.Include(p) != shared {
			t.Errorf("at moment %d the position is %+v, %v", moment, p, err)
		}
		if got := buffer.After(cursors, commit, 2); got != p.Cursor() {
			t.Errorf("a buffer gives the cursor %q for %q", got, p.Cursor())
		}
	}
}
