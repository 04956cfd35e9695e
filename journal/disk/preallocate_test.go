package disk

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestPreallocationZeroesOnlyWhatIsUnusedAndWithinTheFile(t *testing.T) {
	const page, ahead, size = 4 << 10, preallocatedBytes, 4 * preallocatedBytes
	file, err := os.Create(filepath.Join(t.TempDir(), "file"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	r := preallocator{file: file}
	for _, step := range []struct {
		name           string
		used, from, to int64
	}{
		{"a large transaction", ahead, 0, 0},
		{"none that grew", ahead, 0, 0},
		{"a small one", ahead + page, ahead + page, 2*ahead + page},
		{"another", ahead + 2*page, 0, 0},
		{"a large one, to near the zeros' end", 2*ahead - page, 0, 0},
		{"a small one there", 2 * ahead, 2*ahead + page, 3 * ahead},
		{"a large one past their end", size - 2*page, 0, 0},
		{"a small one at the file's end", size - page, size - page, size},
	} {
		want := bytes.Repeat([]byte{1}, size)
		if _, err := file.WriteAt(want, 0); err != nil {
			t.Fatal(err)
		}
		r.extend(step.used)
		clear(want[step.from:step.to])
		if got, err := os.ReadFile(file.Name()); err != nil || !bytes.Equal(got, want) {
			t.Errorf("after %s, %d bytes of %d are zeros, from %d: %v",
				step.name, bytes.Count(got, []byte{0}), len(got), bytes.IndexByte(got, 0), err)
		}
	}
}
