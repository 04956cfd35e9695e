package archive

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"reflect"
	"slices"
	"testing"

	"github.com/leatdb/leat/messages"
)

func TestAnObjectIsReadWholeOrRefused(t *testing.T) {
	want := Link{Number: 1}.With([]Spooled{spooled(1), spooled(2)}, 3)
	object, _ := io.ReadAll(encode(want))
	if got, err := decode(bytes.NewReader(object), whole); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("it comes back as %+v, with the error %v", got, err)
	}
	for i := range object {
		flipped := slices.Clone(object)
		flipped[i] ^= 2
		for _, damaged := range [][]byte{flipped, object[:i]} {
			if _, err := decode(bytes.NewReader(damaged), whole); !errors.Is(err, errDamaged) {
				t.Fatalf("damage at %d gives the error %v", i, err)
			}
		}
	}
	later, _ := binary.Append(nil, binary.LittleEndian, preamble{magic, Format + 1, ^uint32(Format + 1)})
	if _, err := decode(bytes.NewReader(later), headerOnly); !errors.Is(err, messages.ErrUnsupported) {
		t.Errorf("a later format gives the error %v", err)
	}
}
