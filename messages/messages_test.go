package messages

import (
	"errors"
	"testing"
)

func TestABuilderKeepsToTheDefaultLimitsAndToGivenOnes(t *testing.T) {
	s, err := NewSchema(Column{Name: "a", Type: Type{Kind: KindBlob}})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		limits Limits
		size   int
		want   error
	}{
		{Limits{}, 1 << 20, nil},
		{Limits{}, 16 << 20, ErrTooLarge},
		{Limits{Row: 100}, 200, ErrTooLarge},
		{Limits{Commit: 100}, 200, ErrTooLarge},
	} {
		if _, err := Encode(s, c.limits, Structs([]Row{{"a": make([]byte, c.size)}})); !errors.Is(err, c.want) {
			t.Errorf("%d bytes under %+v: got %v, want %v", c.size, c.limits, err, c.want)
		}
	}
}

func TestACommitNumbersItsRows(t *testing.T) {
	for want, c := range map[uint64]Commit{
		0: {},
		6: {First: 5},
		9: {First: 5, Seqs: []uint64{5, 9}},
	} {
		if got := c.Seq(1); got != want {
			t.Errorf("the second row of %+v is %d, want %d", c, got, want)
		}
	}
}
