package journal

import (
	"slices"
	"testing"

	"github.com/leatdb/leat/journal/disk"
)

// mixed returns a store whose streams a, b and c each got a row in each of 50 transactions.
func mixed(t *testing.T) *fixture {
	f := openFixture(t, t.TempDir())
	for _, name := range []string{"a", "b", "c"} {
		f.create(name)
	}
	for i := range int32(50) {
		f.apply(f.commit("a", 0, line{"k", i, nil}), f.commit("b", 0, line{"k", i, nil}), f.commit("c", 0, line{"k", i, nil}))
	}
	return f
}

func (f *fixture) sealAndSweep(name string) {
	r := f.relation(name)
	chore, _ := r.TailChore(DefaultSizes(), r.Head())
	var op Op
	for job := r.Begin(chore, DefaultSizes()); op == nil; {
		op = must(job.Step())
	}
	f.apply(op)
	f.sweep()
}

func (f *fixture) sweep() {
	for f.Sweeping() {
		f.apply()
	}
}

// logged returns the first sequence number of each of a generation's runs on the disk.
func (f *fixture) logged(generation uint64) (firsts []uint64) {
	for _, record := range f.records() {
		if _, of, first, _ := decodeRunKey(record.key); record.bucket == disk.Log && of == generation {
			firsts = append(firsts, first)
		}
	}
	return firsts
}

func TestSmallRunsAreSweptOldestFirstOnceTheyOutweighTheTails(t *testing.T) {
	f := mixed(t)
	a, b := f.relation("a").Generation(), f.relation("b").Generation()
	if f.sealAndSweep("a"); len(f.logged(a)) != 50 {
		t.Fatalf("runs among live ones were swept, all but %v", f.logged(a))
	}
	f.sealAndSweep("b")
	for _, left := range [][]uint64{f.logged(a), f.logged(b)} {
		if len(left) < 25 || len(left) > 28 || left[0] != uint64(51-len(left)) {
			t.Errorf("the runs left are %v, want about the later half", left)
		}
	}
}

func TestLingeringRunsGo(t *testing.T) {
	for name, then := range map[string]func(*fixture){
		"when all are asked for": func(f *fixture) { f.SweepAll() },
		"after a reopen":         (*fixture).reopen,
		"with their relation":    func(f *fixture) { f.apply(&Drop{Generation: f.relation("a").Generation()}) },
	} {
		t.Run(name, func(t *testing.T) {
			f := mixed(t)
			a := f.relation("a").Generation()
			f.sealAndSweep("a")
			then(f)
			if f.sweep(); len(f.logged(a)) > 0 {
				t.Errorf("the runs %v are left", f.logged(a))
			}
			if f.reopen(); len(scanned(f.relation("b"), ScanSpec{})) != 50 {
				t.Error("a neighbour lost rows")
			}
		})
	}
}

func TestALargeRunIsSweptAtOnce(t *testing.T) {
	f := mixed(t)
	f.apply(f.commit("a", 0, slices.Repeat([]line{{"k", 0, nil}}, 1000)...))
	f.sealAndSweep("a")
	if left := f.logged(f.relation("a").Generation()); len(left) != 50 || slices.Contains(left, 51) {
		t.Errorf("the runs left are %v, want the 50 small ones", left)
	}
}
