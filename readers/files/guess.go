package files

import (
	"bufio"
	"fmt"
	"io"
	"reflect"
	"sync"

	"github.com/leatdb/leat/messages"
)

// startBytes is the least of a text from which its columns are guessed.
const startBytes = 1 << 20

// Infer is a call of [Set.Infer].
type Infer func(*Set) (messages.Definition, error)

// InferAndStore calls infer on the set, and then store, which must write all of a set's rows or none.
// For large files it saves time by calling store while infer runs, with a guess from their starts.
// Unless the whole files give the very same, those rows end in an error, and store is called again.
func (s *Set) InferAndStore(infer Infer, store func(*Set, messages.Definition) error) error {
	inferAll := sync.OnceValues(func() (messages.Definition, error) { return infer(s) })
	if early, guess := s.guess(infer); early != nil {
		guessed := early.learned()
		early.isRight = sync.OnceValue(func() bool {
			definition, err := inferAll()
			return err == nil && reflect.DeepEqual(definition, guess) && reflect.DeepEqual(s.learned(), guessed)
		})
		s.reportTo(nil) // the progress to show is that of the rows being stored
		err := store(early, guess)
		if early.isRight() {
			s.files = early.files // for their remarks
			return err
		}
		s.reportTo(s.options.OnRead)
	}
	definition, err := inferAll()
	if err != nil {
		return err
	}
	return store(s, definition)
}

func (s *Set) reportTo(onRead func(int64)) {
	for _, f := range s.files {
		f.onRead = onRead
	}
}

// guess infers from the first lines of each text, and returns a second set that reads all rows that way.
// It returns nil if that would save little, if a rejected row would have to be taken back, or if
// the lines cannot be read alone, as those of a compressed file cannot.
func (s *Set) guess(infer Infer) (*Set, messages.Definition) {
	if s.Size() < 4*startBytes*int64(len(s.files)) || s.options.Reject != nil {
		return nil, messages.Definition{}
	}
	early := &Set{options: s.options}
	for _, whole := range s.files {
		f := *whole
		r, err := detect(&f, s.options)
		if err != nil {
			return nil, messages.Definition{}
		}
		if _, ok := r.(*textFile); ok {
			from := startBytes + f.size/64
			line, _ := bufio.NewReader(io.NewSectionReader(f.data, from, startBytes)).ReadBytes('\n')
			f.size = min(f.size, from+int64(len(line)))
			defer func() { f.size = whole.size }()
		}
		early.files, early.readers = append(early.files, &f), append(early.readers, r)
	}
	guess, err := infer(early)
	if err != nil {
		return nil, guess
	}
	return early, guess
}

// learned returns all that the surveys pass on to the loads, apart from the definition.
func (s *Set) learned() map[string]bool {
	facts := map[string]bool{}
	for i, r := range s.readers {
		if t, ok := r.(*textFile); ok {
			facts[fmt.Sprintln(i, t.header)] = true
			for _, e := range t.conventions.columns {
				facts[fmt.Sprintln(i, e.name, e.shown, e.text, e.codeLike)] = true
			}
		}
	}
	return facts
}
