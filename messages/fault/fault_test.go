package fault

import (
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestAnErrorMatchesItsCodeAndItsCause(t *testing.T) {
	err := ErrCorrupt.Errorf("reading: %w", io.EOF)
	if !errors.Is(err, ErrCorrupt) || !errors.Is(err, io.EOF) || errors.Is(err, ErrInvalid) {
		t.Errorf("%v matches the wrong errors", err)
	}
}

func TestWrapKeepsACodeThatIsThere(t *testing.T) {
	if got := ErrInvalid.Wrap(fmt.Errorf("outer: %w", ErrLocked.Errorf("busy"))).Code; got != ErrLocked {
		t.Errorf("got %s", got)
	}
	if got := ErrInvalid.Wrap(io.EOF).Code; got != ErrInvalid {
		t.Errorf("got %s", got)
	}
}

func TestPlacingAnErrorLeavesTheOriginalAlone(t *testing.T) {
	original := ErrTooLarge.Errorf("big")
	placed := Locate(Inside(original, "element %d", 2), 3, "a")
	if got := placed.Error(); got != `too_large: row 3, column "a": element 2: big` {
		t.Errorf("got %s", got)
	}
	if got := original.Error(); got != "too_large: big" {
		t.Errorf("the original became %s", got)
	}
}
