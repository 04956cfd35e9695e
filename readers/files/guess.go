package files

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/leatdb/leat/messages"
)

// startBytes is the least of a text from which its columns are guessed.
const startBytes = 1 << 20

// findings is all that a survey passes on to a load, so equal findings give equal rows.
type findings struct {
	relation, definition messages.Definition // as it was asked for, and with its columns
	conventions          map[string]bool     // a line for each column of each text
}

// InferAndStore gives the result of [Set.Infer] to store, which must write all of [Set.Rows] or none.
//
// To read large texts once, it first calls store with a guess from their starts, and surveys each row as it
// is loaded. Unless that survey finds the very same, the rows end in an error, and store is called again.
func (s *Set) InferAndStore(
	ctx context.Context, relation messages.Definition, store func(messages.Definition) error,
) error {
	guess := s.guessFor(ctx, relation)
	var whole *findings
	var stored error
	if guess != nil {
		s.guess = guess
		if stored = store(guess.definition); stored == nil {
			return nil
		}
		s.reading.Lock()
		whole, s.guess = s.checked, nil
		s.reading.Unlock()
	}
	// A load that ended early has not shown whether the guess is to blame.
	if whole == nil {
		var err error
		if whole, err = s.survey(ctx, newSurvey(relation)); err != nil {
			return err
		}
	}
	if reflect.DeepEqual(whole, guess) {
		return stored
	}
	return store(whole.definition)
}

// guessFor returns nil if a guess would save little, or if a rejected row might have to be taken back.
func (s *Set) guessFor(ctx context.Context, relation messages.Definition) *findings {
	isColumnar := func(r reader) bool {
		_, ok := r.(*columnar)
		return ok
	}
	small := s.Size() < 4*startBytes*int64(len(s.files))
	if small || s.options.Reject != nil || slices.ContainsFunc(s.readers, isColumnar) {
		return nil
	}
	starts := newSurvey(relation)
	starts.partial = true
	guess, _ := s.survey(ctx, starts) // the survey of the whole reports any fault
	return guess
}

// checkGuess ends a load whose schema is a guess, given the survey of all its rows.
func (s *Set) checkGuess(found *survey) (err error) {
	if s.checked, err = s.conclude(found); err == nil && !reflect.DeepEqual(s.checked, s.guess) {
		return messages.ErrInvalid.Errorf("the start of the input is not like the rest")
	}
	return err
}

// conventions returns what the last survey of each text has learned of its columns.
func (s *Set) conventions() map[string]bool {
	facts := map[string]bool{}
	for i, r := range s.readers {
		if t, ok := r.(*textFile); ok {
			for _, e := range t.conventions.columns {
				facts[fmt.Sprintln(i, e.name, e.shown, e.text, e.codeLike)] = true
			}
		}
	}
	return facts
}
