//go:build cgo

package sqlcolumns

import (
	"fmt"
	"strings"

	"github.com/leatdb/leat/messages"
	"github.com/leatdb/leat/messages/codec"
)

// Constant returns the SQL for one cell of a type. A user's text is in it only as hexadecimal.
func Constant(t messages.Type, cell []byte) string {
	switch {
	case cell == nil:
		return Cast("NULL", t)
	case t.Kind == messages.KindBlob, t.Kind == messages.KindBytes:
		return fmt.Sprintf("from_hex('%x')", cell)
	case len(t.Fields) == 0:
		return Cast(fmt.Sprintf("decode(from_hex('%x'))", t.Format(cell)), t)
	}
	var parts []string
	for i := 0; len(cell) > 0; i++ {
		var part []byte
		part, cell = codec.NextCell(cell)
		field := t.Fields[i%len(t.Fields)]
		value := Constant(field.Type, part)
		switch {
		case t.Kind == messages.KindStruct:
			parts = append(parts, messages.QuoteName(field.Name)+" := "+value)
		case t.Kind == messages.KindMap && i%2 == 1:
			parts[len(parts)-1] += ": " + value
		default:
			parts = append(parts, value)
		}
	}
	format := "[%s]"
	switch t.Kind {
	case messages.KindStruct:
		format = "struct_pack(%s)"
	case messages.KindMap:
		format = "MAP {%s}"
	}
	return Cast(fmt.Sprintf(format, strings.Join(parts, ", ")), t)
}
