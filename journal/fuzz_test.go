package journal

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"

	"github.com/leatdb/leat/messages"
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
	f.Add(head{format: FormatVersion, moment: 1 << 50, generation: 2, run: 3, digest: 1 << 63}.encode())
	f.Add(epoch{id: 1 << 63, after: 7}.encode())
	f.Add(Marked{Counter: 1, Digest: 2, Outcome: Outcome{First: 3, Stamp: Stamp{4, 5}, Skipped: 6}}.encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		readsBack(t, data, decodeHead, head.encode)
		readsBack(t, data, decodeEpoch, epoch.encode)
		readsBack(t, data, decodeMarked, Marked.encode)
		readsBack(t, data, func(key []byte) ([3]uint64, bool) {
			number, generation, first, ok := decodeRunKey(key)
			return [3]uint64{number, generation, first}, ok
		}, func(k [3]uint64) []byte { return runKey(k[0], k[1], k[2]) })
	})
}

func lineShape() *shape {
	return must(newShape(2, newEntry(must(must(messages.DefinitionOf[line]("logs")).Checked()), 1)))
}

func FuzzCatalogEntry(f *testing.F) {
	f.Add(must(json.Marshal(lineShape().entry)))
	f.Add(must(json.Marshal(newEntry(catalogDefinition, 1))))
	f.Fuzz(func(t *testing.T, data []byte) {
		readsBack(t, data, func(value []byte) (string, bool) {
			s, err := decodeShape(2, value)
			if err != nil {
				return "", false
			}
			return string(must(json.Marshal(s.entry))), true
		}, func(stored string) []byte { return []byte(stored) })
	})
}

func FuzzRun(f *testing.F) {
	s := lineShape()
	rows := must(messages.Encode(s.Schema(), messages.Limits{}, messages.Structs([]line{{"a", 1, nil}, {"b", 2, new("x")}, {"", 3, nil}})))
	f.Add(uint64(5), (&Run{Version: s.Version(), Rows: rows, First: 5, Commits: []Stamp{{5, 10}, {7, 11}}}).appendTo(nil))
	f.Fuzz(func(t *testing.T, first uint64, data []byte) {
		run, err := decodeRun(s, 1, first, data)
		if err != nil {
			return
		}
		for row, decoded := range must(messages.Decode[line](run.Rows)) {
			if run.commitIndex(run.Seq(row)) == len(run.Commits) {
				t.Errorf("%+v, numbered %d, is in none of the commits %v", decoded, run.Seq(row), run.Commits)
			}
		}
		again, err := decodeRun(s, 1, first, run.appendTo(nil))
		if err != nil || !reflect.DeepEqual(again.Commits, run.Commits) || !bytes.Equal(again.Rows.Bytes(), run.Rows.Bytes()) {
			t.Errorf("%+v reads back as %+v, %v", run, again, err)
		}
	})
}

func FuzzCursor(f *testing.F) {
	f.Add(uint64(1), uint32(2), uint64(3), uint64(4), int64(5), string(position{epoch: 9}.cursor()))
	f.Add(^uint64(0), ^uint32(0), ^uint64(0), ^uint64(0), int64(-1), "1AAAA")
	f.Fuzz(func(t *testing.T, epoch uint64, name uint32, generation, last uint64, moment int64, text string) {
		want := position{epoch: epoch, name: name, generation: generation, Stamp: Stamp{last, Moment(moment)}}
		if got, err := parseCursor(want.cursor()); err != nil || got != want {
			t.Errorf("%+v reads back as %+v, %v", want, got, err)
		}
		for _, c := range []messages.Cursor{messages.Cursor(text), want.cursor() + messages.Cursor(text)} {
			if p, err := parseCursor(c); err != nil {
				wantCode(t, err, messages.ErrInvalid)
			} else if p.cursor() != c {
				t.Errorf("%q is taken for %q", c, p.cursor())
			}
		}
	})
}
