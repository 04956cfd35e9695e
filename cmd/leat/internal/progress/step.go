package progress

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
)

// Unit is what a step counts.
type Unit int

// The units.
const (
	Time  Unit = iota // nothing is counted, and the line says how long the step has taken
	Bytes             // with the rate
	Rows              // with the rate
)

// step spells a part of the work. The bar only formats: the meter decides when to print.
type step struct {
	label string
	total int64
	began time.Time
	bar   *progressbar.ProgressBar
	last  int64
}

func newStep(label string, unit Unit, total int64) *step {
	s := &step{label: label, began: time.Now()}
	options := []progressbar.Option{
		progressbar.OptionSetWriter(io.Discard), progressbar.OptionSetWidth(12),
		progressbar.OptionSetTheme(progressbar.ThemeASCII),
		progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false),
		progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionSpinnerCustom([]string{""}),
		progressbar.OptionShowCount(), progressbar.OptionShowTotalBytes(total > 0),
	}
	switch unit {
	case Time:
		return s
	case Bytes:
		options = append(options, progressbar.OptionShowBytes(true))
	case Rows:
		options = append(options, progressbar.OptionShowIts(), progressbar.OptionSetItsString("rows"))
	}
	s.total = total
	if total <= 0 {
		total = -1
	}
	s.bar = progressbar.NewOptions64(total, options...)
	_ = s.bar.Add64(0) // starts its clock
	return s
}

func (s *step) line(done int64, now time.Time) string {
	taken := now.Sub(s.began)
	if s.total > 0 && done >= s.total { // what remains, such as the commit, cannot be counted
		return fmt.Sprintf("%s 100%%, finishing, %s", s.label, taken.Round(time.Second))
	}
	if s.bar == nil || done <= 0 {
		return fmt.Sprintf("%s, %s", s.label, taken.Round(time.Second))
	}
	_ = s.bar.Add64(done - s.last) // it refuses only a count past the total
	s.last = done
	counts := strings.Join(strings.Fields(s.bar.String()), " ")
	if s.total <= 0 {
		return fmt.Sprintf("%s %s %s", s.label, counts, taken.Round(time.Second))
	}
	left := time.Duration(taken.Seconds()*float64(s.total-done)/float64(done)+0.5) * time.Second
	return fmt.Sprintf("%s %s %s left", s.label, counts, max(left, time.Second))
}
