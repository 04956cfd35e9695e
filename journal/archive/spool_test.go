package archive

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// spooled returns an entry of the first epoch that says which it is.
func spooled(number uint64) Spooled {
	return Spooled{
		Previous: Position{Entries: number - 1, Epoch: 1}, Position: Position{Entries: number, Epoch: 1},
		Files: []File{{Name: "name", Size: 1, Sum: 2}}, Entry: fmt.Append(nil, "entry ", number),
	}
}

func addAll(t *testing.T, s *Spool, entries ...Spooled) {
	t.Helper()
	for _, entry := range entries {
		if err := s.Add(entry); err != nil {
			t.Fatal(err)
		}
	}
}

// readAll returns what a spool gives, an entry at a time, up to a gap or the entry with a number.
func readAll(t *testing.T, s *Spool, through uint64) (entries []string) {
	t.Helper()
	for at := spooled(1).Previous; at.Entries < through; {
		read, err := s.Read(at, through, 1)
		if errors.Is(err, ErrGap) {
			break
		}
		if err != nil || len(read) != 1 {
			t.Fatalf("after entry %d there are %d, with the error %v", at.Entries, len(read), err)
		}
		entries, at = append(entries, string(read[0].Entry)), read[0].Position
	}
	return entries
}

func TestASpoolNeverGivesAnEntryThatWasNotApplied(t *testing.T) {
	for _, fileBytes := range []int{1, 200, 1 << 20} {
		folder := FolderIn(t.TempDir())
		s := OpenSpool(folder, 0, fileBytes)
		refused, inDoubt := spooled(2), spooled(4)
		refused.Entry, inDoubt.Entry = []byte("refused, and longer than the next"), []byte("in doubt")
		addAll(t, s, spooled(1), refused)
		s.TakeBack(2)
		addAll(t, s, spooled(2), spooled(3), inDoubt)
		s.Close()

		s = OpenSpool(folder, 3, fileBytes)
		addAll(t, s, spooled(4), spooled(5))
		if got := readAll(t, s, 4); !slices.Equal(got, []string{"entry 1", "entry 2", "entry 3", "entry 4"}) {
			t.Errorf("with files of %d bytes it gives %q", fileBytes, got)
		}
		if err := s.Trim(4); err != nil {
			t.Fatal(err)
		}
		if rest, err := s.Read(spooled(4).Position, 5, 1); err != nil || string(rest[0].Entry) != "entry 5" {
			t.Errorf("after a trim it gives %v, with the error %v", rest, err)
		}
		err := s.Trim(5)
		if left, _ := folder.List(); err != nil || len(left) > 0 {
			t.Errorf("once all is shipped it leaves %v, with the error %v", left, err)
		}
	}
}

func TestDamageToASpoolIsAGap(t *testing.T) {
	dir := t.TempDir()
	s := OpenSpool(FolderIn(dir), 0, 1<<20)
	addAll(t, s, spooled(1), spooled(2), spooled(3))
	s.Close()
	path := filepath.Join(dir, FolderName, s.files[0].name())
	whole, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for i := range whole {
		flipped := slices.Clone(whole)
		flipped[i] ^= 1
		for _, damaged := range [][]byte{flipped, whole[:i]} {
			if err := os.WriteFile(path, damaged, 0o600); err != nil {
				t.Fatal(err)
			}
			s.resumed = resumption{}
			want := []string{"entry 1", "entry 2"}[:3*i/len(whole)]
			if got := readAll(t, s, 3); !slices.Equal(got, want) {
				t.Fatalf("with damage at %d it gives %q, want %q", i, got, want)
			}
		}
	}
}
