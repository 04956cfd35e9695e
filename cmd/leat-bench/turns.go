package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"strconv"
	"time"
)

// side is one way to do a case's work. A turn returns a figure in the comparison's unit.
type side struct {
	name string
	turn func() float64
}

type unit struct {
	name  string
	lower bool // a lower figure is better
}

var (
	rowsPerSecond       = unit{name: "rows/s"}
	deliveriesPerSecond = unit{name: "deliveries/s"}
	milliseconds        = unit{"ms", true}
)

// shortestTurn keeps quick work from being timed only on caches that the other side has just emptied.
const shortestTurn = 300 * time.Millisecond

// rate is a side that repeats some work, which returns how much it did.
func rate(name string, work func() int) side {
	return side{name, func() float64 {
		done, began := 0, time.Now()
		for done == 0 || time.Since(began) < shortestTurn {
			done += work()
		}
		return float64(done) / time.Since(began).Seconds()
	}}
}

// timing is a side that gives the mean time of a call.
func timing(name string, call func()) side {
	calls := rate(name, func() int {
		call()
		return 1
	})
	return side{name, func() float64 { return 1000 / calls.turn() }}
}

// compare has the sides take turns, after one each that is not counted, and reports the first
// against each other. A ratio is the median of the turns' own, so drift in the machine cancels out.
func (b *bench) compare(u unit, turns int, sides ...side) {
	sides = slices.DeleteFunc(sides, func(s side) bool { return s.turn == nil })
	if b.profile != "" {
		sides = sides[:1]
		file := must(os.Create(b.profile))
		defer file.Close()
		check(pprof.StartCPUProfile(file))
		defer pprof.StopCPUProfile()
	}
	figures := make([][]float64, len(sides))
	for turn := range cmp.Or(b.turns, turns) + 1 {
		for i, s := range sides {
			check(b.ctx.Err())
			if b.profile == "" {
				runtime.GC() // so that no side collects another's garbage
			}
			if figure := s.turn(); turn > 0 {
				figures[i] = append(figures[i], figure)
			}
		}
	}
	for i, s := range sides {
		b.report(u, s.name, figures[0], figures[i], i > 0)
	}
}

type spread struct {
	Median float64 `json:"median"`
	Low    float64 `json:"low"`
	High   float64 `json:"high"`
}

func spreadOf(figures []float64) spread {
	sorted, n := slices.Sorted(slices.Values(figures)), len(figures)
	return spread{round((sorted[(n-1)/2] + sorted[n/2]) / 2), round(sorted[0]), round(sorted[n-1])}
}

// round keeps three digits, which is more than any figure here deserves.
func round(x float64) float64 {
	return must(strconv.ParseFloat(strconv.FormatFloat(x, 'g', 3, 64), 64))
}

func (s spread) String() string {
	plain := func(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }
	return fmt.Sprintf("%s (%s to %s)", plain(s.Median), plain(s.Low), plain(s.High))
}

// comparison is a line of --json. A ratio above 1 is in Leat's favour.
type comparison struct {
	Case    string  `json:"case"`
	Against string  `json:"against"`
	Ratio   float64 `json:"ratio"`
	Low     float64 `json:"low"`
	High    float64 `json:"high"`
	Unit    string  `json:"unit"`
	Leat    spread  `json:"leat"`
	Other   spread  `json:"other"`
}

func (b *bench) report(u unit, name string, ours, theirs []float64, compared bool) {
	ratios := make([]float64, len(ours))
	for i := range ratios {
		ratios[i] = ours[i] / math.Max(theirs[i], math.SmallestNonzeroFloat32)
		if u.lower {
			ratios[i] = 1 / ratios[i]
		}
	}
	switch ratio := spreadOf(ratios); {
	case b.json && compared:
		line := comparison{b.name, name, ratio.Median, ratio.Low, ratio.High, u.name, spreadOf(ours), spreadOf(theirs)}
		check(json.NewEncoder(b.out).Encode(line))
	case b.json:
	case compared:
		fmt.Fprintf(b.out, "  %-20s %-50s ratio %v\n", name, spreadOf(theirs).String()+" "+u.name, ratio)
	default:
		fmt.Fprintf(b.out, "  %-20s %v %s\n", name, spreadOf(ours), u.name)
	}
}

// against reports one figure of Leat's beside another that is not timed, such as a budget.
func (b *bench) against(u unit, name string, ours, theirs float64) {
	b.report(u, "leat", []float64{ours}, []float64{ours}, false)
	b.report(u, name, []float64{ours}, []float64{theirs}, true)
}
