package grow

import (
	"slices"
	"testing"
)

func TestTwoListsMadeFromOneDoNotDisturbEachOther(t *testing.T) {
	var base List[int]
	for i := range 5 { // which leaves room in the array
		base, _ = base.Append(i)
	}
	base = base.Last(4)
	first, firstForked := base.Append(10)
	second, secondForked := base.Append(20)
	if firstForked || !secondForked {
		t.Errorf("the lists are forked: %t and %t", firstForked, secondForked)
	}
	for last, list := range map[int]List[int]{10: first, 20: second} {
		if want := []int{1, 2, 3, 4, last}; !slices.Equal(list.Items(), want) {
			t.Errorf("got %v, want %v", list.Items(), want)
		}
	}
}
