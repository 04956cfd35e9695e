package journal

import (
	"reflect"
	"testing"
)

// readsBack checks that whatever decode accepts is the same once it is encoded and decoded again.
func readsBack[T any](t *testing.T, data []byte, decode func([]byte) (T, bool), encode func(T) []byte) {
	t.Helper()
	if first, ok := decode(data); ok {
		if again, ok := decode(encode(first)); !ok || !reflect.DeepEqual(again, first) {
			t.Errorf("%+v reads back as %+v", first, again)
		}
	}
}

func FuzzSmallRecords(f *testing.F) {
	f.Add(head{format: FormatVersion, counters: counters{1, 1 << 50, 2, 3, 5}, digest: 1 << 63}.encode())
	f.Add(Marked{Counter: 1, Digest: 2, Preceded: 7, Outcome: Outcome{First: 3, Skipped: 6}}.encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		readsBack(t, data, decodeHead, head.encode)
		readsBack(t, data, decodeMarked, Marked.encode)
		readsBack(t, data, func(key []byte) ([3]uint64, bool) {
			number, generation, first, ok := decodeRunKey(key)
			return [3]uint64{number, generation, first}, ok
		}, func(k [3]uint64) []byte { return runKey(k[0], k[1], k[2]) })
	})
}
