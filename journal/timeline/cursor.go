package timeline

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"strings"

	"github.com/leatdb/leat/journal/internal/fields"
	"github.com/leatdb/leat/messages"
)

// Position is what a cursor says.
type Position struct {
	Epoch      uint64
	Name       NameSum
	Generation uint64
	Stamp
}

// NameSum is a checksum of a relation's name. It tells another relation's cursor from an earlier generation's.
type NameSum uint32

const (
	cursorVersion  = '1'
	maxCursorBytes = 96
	checksumBytes  = 4
)

var (
	cursorText = base64.RawURLEncoding.Strict()
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// SumName returns the checksum of a name, in any case.
func SumName(name string) NameSum {
	return NameSum(crc32.Checksum([]byte(messages.FoldName(name)), castagnoli))
}

// Cursor returns the position as users see it.
func (p Position) Cursor() messages.Cursor {
	return messages.Cursor(p.appendText(make([]byte, 0, maxCursorBytes), make([]byte, 0, maxCursorBytes/2)))
}

func (p Position) appendText(text, scratch []byte) []byte {
	raw := binary.BigEndian.AppendUint64(scratch[:0], p.Epoch)
	raw = fields.Append(raw, uint64(p.Name), p.Generation, p.Last, uint64(p.Time))
	raw = binary.BigEndian.AppendUint32(raw, crc32.Checksum(raw, castagnoli))
	return cursorText.AppendEncode(append(text, cursorVersion), raw)
}

// ParseCursor returns the position that a cursor stands for.
func ParseCursor(c messages.Cursor) (Position, error) {
	if len(c) == 0 || len(c) > maxCursorBytes {
		return Position{}, errNoCursor(c)
	}
	raw, err := cursorText.DecodeString(string(c[1:]))
	if err != nil || len(raw) <= checksumBytes {
		return Position{}, errNoCursor(c)
	}
	r := fields.Reader{Rest: raw[:len(raw)-checksumBytes]}
	p := Position{Epoch: r.Fixed(), Name: NameSum(r.Uint()), Generation: r.Uint()}
	p.Stamp = Stamp{Last: r.Uint(), Time: Moment(r.Uint())}
	if p.Cursor() != c { // which checks the version and the checksum too
		return Position{}, errNoCursor(c)
	}
	return p, nil
}

func errNoCursor(c messages.Cursor) error {
	return messages.ErrInvalid.Errorf("%.100q is not a cursor: pass one exactly as a store gave it", c)
}

// Cursors makes the cursors of one generation of a relation.
type Cursors struct {
	Epochs     Epochs // at least those up to the relation's last commit
	Name       NameSum
	Generation uint64
}

// After returns the cursor that follows a commit.
func (c Cursors) After(commit Stamp) messages.Cursor { return c.position(commit).Cursor() }

func (c Cursors) position(commit Stamp) Position {
	return Position{Epoch: c.Epochs.at(commit.Time).ID, Name: c.Name, Generation: c.Generation, Stamp: commit}
}

// CursorBuffer makes many cursors with one allocation for every few dozen, which they then share.
type CursorBuffer struct {
	shared    strings.Builder
	text, raw [maxCursorBytes]byte
}

// After is [Cursors.After] for a caller that needs at most so many more cursors, this one included.
func (b *CursorBuffer) After(c Cursors, commit Stamp, remaining int) messages.Cursor {
	const mostShared = 32
	text := c.position(commit).appendText(b.text[:0], b.raw[:0])
	if b.shared.Cap()-b.shared.Len() < len(text) {
		b.shared.Reset()
		b.shared.Grow(min(remaining, mostShared) * len(text))
	}
	b.shared.Write(text)
	return messages.Cursor(b.shared.String()[b.shared.Len()-len(text):])
}
