package live

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"strings"

	"github.com/leatdb/leat/actors/plan"
	"github.com/leatdb/leat/journal"
	"github.com/leatdb/leat/journal/timeline"
	"github.com/leatdb/leat/messages"
)

// cursorPrefix is what a live query's cursor says before its first source's own.
type cursorPrefix struct {
	query       uint64
	generations uint32 // a checksum of its sources'
	// shape changes with anything but a commit that changes the result: a stream's trim, a widening, a replaced
	// view, or another binding.
	shape   uint32
	binding timeline.Moment
}

// A cursor begins with its form. The older form has no binding, so its query is bound when it resumes.
const unboundCursor, boundCursor = "2", "3"

func prefixOf(shape plan.Shape, sources, views []*journal.Relation, binding timeline.Moment) cursorPrefix {
	var generations, others []byte
	for _, r := range sources {
		generations = binary.AppendUvarint(generations, r.Generation())
		if !r.HasRows() {
			others = binary.AppendUvarint(others, r.First())
		}
		if shape.Feed == nil || !shape.Feed.History {
			others = binary.AppendUvarint(others, uint64(r.VersionAt(binding).Number))
			others = appendWidenings(others, r, binding)
		}
	}
	others = appendDefinitions(others, views)
	return cursorPrefix{shape.Fingerprint, crc32.ChecksumIEEE(generations), crc32.ChecksumIEEE(others), binding}
}

// appendWidenings appends a byte for each time that one of a relation's bound columns has been widened since.
func appendWidenings(dst []byte, r *journal.Relation, binding timeline.Moment) []byte {
	for _, bound := range r.VersionAt(binding).Columns() {
		now := r.ColumnByID(bound.ID)
		dst = append(dst, make([]byte, now.Widenings()-bound.Widenings())...)
	}
	return dst
}

func (c cursorPrefix) wrap(inner messages.Cursor) messages.Cursor {
	form, raw := unboundCursor, binary.BigEndian.AppendUint64(nil, c.query)
	raw = binary.BigEndian.AppendUint32(raw, c.generations)
	raw = binary.BigEndian.AppendUint32(raw, c.shape)
	if c.binding != 0 {
		form, raw = boundCursor, binary.BigEndian.AppendUint64(raw, uint64(c.binding))
	}
	raw = binary.BigEndian.AppendUint32(raw, crc32.ChecksumIEEE(raw))
	return messages.Cursor(form+base64.RawURLEncoding.EncodeToString(raw)) + inner
}

// SourceCursor returns the cursor of a live query's first source that one of its own has in it, if any.
func SourceCursor(cursor messages.Cursor) messages.Cursor {
	_, inner, _ := unwrap(cursor) // the query refuses a bad one
	return inner
}

// unwrap undoes wrap. It checks the form and the checksum by wrapping again.
func unwrap(cursor messages.Cursor) (c cursorPrefix, inner messages.Cursor, err error) {
	length := len(cursorPrefix{}.wrap(""))
	if strings.HasPrefix(string(cursor), boundCursor) {
		length = len(cursorPrefix{binding: 1}.wrap(""))
	}
	if len(cursor) > length {
		if raw, err := base64.RawURLEncoding.DecodeString(string(cursor[1:length])); err == nil && len(raw) >= 20 {
			c.query, inner = binary.BigEndian.Uint64(raw), cursor[length:]
			c.generations, c.shape = binary.BigEndian.Uint32(raw[8:]), binary.BigEndian.Uint32(raw[12:])
			if len(raw) >= 28 {
				c.binding = timeline.Moment(binary.BigEndian.Uint64(raw[16:]))
			}
		}
	}
	if inner == "" || c.wrap(inner) != cursor {
		err = messages.ErrInvalid.Errorf(
			"%.100q is not a live query's cursor: pass one exactly as the query gave it", cursor)
	}
	return c, inner, err
}
